package campaign

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/farmrun/farmrun/internal/config"
	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/task"
	"github.com/farmrun/farmrun/internal/task/command"
	"github.com/farmrun/farmrun/internal/task/python"
	"github.com/farmrun/farmrun/internal/task/resident"
	"github.com/farmrun/farmrun/internal/transport/mpi"
)

func (p *Plan) planResident() error {
	spec := &resident.Spec{Program: p.commandSpec(p.Resident), Params: p.passed()}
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
	p.Signatures = []store.Signature{{Function: residentFunction, Params: p.Sweep.Columns()}}
	c, err := command.New(spec.Program)
	if err != nil {
		return err
	}
	return p.dependOnScripts(c, "resident")
}

func (p *Plan) planPython() {
	passed := p.passed()
	if p.Upstream != nil {
		passed[len(passed)-1].Name = strings.ReplaceAll(p.Upstream.Stage, "-", "_")
	}
	p.Spec = &python.Spec{Interpreter: p.commandSpec(p.Interpreter), Module: p.Python.Module, Function: p.Python.Name, Params: passed, Inherited: p.optional(), Out: p.Out}
	p.HasFolders = true
	p.Signatures = []store.Signature{{Function: p.Python.Name, Params: p.Sweep.Columns(), Folders: true}}
}

// CheckPython imports a Python function as a slot will, to find its mistakes before any does. It
// returns the user's own files that the function imports.
func (p *Plan) CheckPython(ctx context.Context) (imports []string, err error) {
	spec, ok := p.Spec.(*python.Spec)
	if !ok {
		return nil, nil
	}
	slot := p.LocalSlot()
	defer slot.Folders.RemoveEmpty()
	imports, err = spec.Check(ctx, slot)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", p.Place("python"), err)
	}
	return imports, nil
}

// LocalSlot returns a slot in this process, apart from any run.
func (p *Plan) LocalSlot() *task.SlotInfo {
	layout := Folders(p.Config, "")
	return &task.SlotInfo{
		Seed: p.Seed, Rank: 1, Folders: &layout, Functions: p.Program.Functions, Env: mpi.CleanEnv(os.Environ()),
		Track:      func(int, []string) {},
		SharedPath: p.sharedPath,
		Shared: func(name string, _ int) ([]byte, error) {
			path, err := p.sharedPath(name)
			if err != nil {
				return nil, err
			}
			return os.ReadFile(path)
		},
	}
}

func (p *Plan) sharedPath(name string) (string, error) {
	i := slices.IndexFunc(p.Shared, func(s config.Shared) bool { return s.Name == name })
	if i < 0 {
		return "", fmt.Errorf("the config has no shared file %q, and outside a run a driver shares nothing", name)
	}
	return p.Shared[i].Path, nil
}
