package command

import (
	"errors"
	"fmt"
	"os"

	"github.com/farmrun/farmrun/internal/task"
	"github.com/farmrun/farmrun/internal/task/folder"
)

// folders are those of one attempt. The ones that its command does not use are "".
type folders struct {
	scratch     string // {_scratch}
	checkpoint  string // {_checkpoint}
	unpublished string // {_out}
	place       string // where {_out} is published
}

// makeFolders fails with a task.SetupError: no folder depends on the task's parameters.
func (c *Command) makeFolders(f *folders, t *task.Context) (err error) {
	if c.plan.uses(fromScratch) {
		f.scratch, err = c.makeScratch()
	}
	if err == nil && c.plan.uses(fromCheckpoint) {
		f.checkpoint, err = t.Checkpoint()
	}
	if err != nil || !c.plan.uses(fromOut) {
		return err
	}
	f.place, f.unpublished = t.Folders.Place(t.ID), t.Folders.Unpublished(t.Rank, t.ID)
	// One may be there from an attempt whose result the master has dropped.
	if err := errors.Join(folder.Remove(f.unpublished), os.MkdirAll(f.unpublished, 0o777)); err != nil {
		return &task.SetupError{Err: fmt.Errorf("cannot make {_out}: %w; the config's folder must be writable, and have room", err)}
	}
	return nil
}

func (c *Command) makeScratch() (string, error) {
	dir := folder.ScratchName(c.spec.Dir, c.system.getenv("TMPDIR"))
	if err := os.Mkdir(dir, 0o700); err != nil {
		return "", &task.SetupError{Err: fmt.Errorf("cannot make {_scratch}: %w; set TMPDIR to a folder on this host", err)}
	}
	return dir, nil
}

func (f *folders) leftovers() (paths []string) {
	for _, path := range [...]string{f.scratch, f.unpublished} {
		if path != "" {
			paths = append(paths, path)
		}
	}
	return paths
}

// keepOut leaves a successful attempt's {_out} to the master.
func (f *folders) keepOut() error {
	if f.unpublished == "" {
		return nil
	}
	err := folder.Keep(f.unpublished)
	if err == nil {
		f.unpublished = ""
	}
	return err
}
