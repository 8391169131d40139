package campaign

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/farmrun/farmrun/internal/config"
	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/task"
	"github.com/farmrun/farmrun/internal/task/python"
	"github.com/farmrun/farmrun/internal/task/resident"
	"github.com/farmrun/farmrun/internal/transport/mpi"
)

func (p *Plan) planResident() error {
	spec := &resident.Spec{Program: p.commandSpec(p.Resident), Params: p.Sweep.Columns()}
	withParams := spec.Program // so that a parameter's placeholder is found, and refused
	withParams.Params = p.Names
	cmd, err := withParams.Program(p.LocalSlot())
	if err == nil && filepath.IsLocal(cmd.Path) {
		_, err = exec.LookPath(filepath.Join(p.Dir, cmd.Path))
	}
	if err != nil {
		return fmt.Errorf("%s: %w", p.Place("resident"), err)
	}
	p.Spec = spec
	p.Signatures = []store.Signature{{Function: residentFunction, Params: spec.Params}}
	return nil
}

func (p *Plan) planPython() {
	p.Spec = &python.Spec{Interpreter: p.commandSpec(p.Interpreter), Module: p.Python.Module, Function: p.Python.Name, Params: p.Sweep.Columns()}
	p.HasFolders = true
	p.Signatures = []store.Signature{{Function: p.Python.Name, Params: p.Sweep.Columns()}}
}

// CheckPython imports a Python function as a slot will, to find its mistakes before any does.
func (p *Plan) CheckPython(ctx context.Context) error {
	if _, ok := p.Spec.(*python.Spec); !ok {
		return nil
	}
	slot := p.LocalSlot()
	defer slot.Folders.RemoveEmpty()
	runner, err := p.Spec.Open(slot)
	if err == nil {
		err = runner.(task.Starter).Start(ctx)
		_ = runner.Close()
	}
	if err != nil {
		return fmt.Errorf("%s: %w", p.Place("python"), err)
	}
	return nil
}

// LocalSlot returns a slot in this process, apart from any run.
func (p *Plan) LocalSlot() *task.SlotInfo {
	layout := Folders(p.Config, "")
	return &task.SlotInfo{
		Seed: p.Seed, Rank: 1, Folders: &layout, Functions: p.Program.Functions, Env: mpi.CleanEnv(os.Environ()),
		Track: func(int, []string) {},
		SharedPath: func(name string) (string, error) {
			i := slices.IndexFunc(p.Shared, func(s config.Shared) bool { return s.Name == name })
			return p.Shared[i].Path, nil
		},
	}
}
