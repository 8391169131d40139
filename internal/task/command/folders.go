package command

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/farmrun/farmrun/internal/task"
	"github.com/farmrun/farmrun/internal/task/folder"
)

// The values of Spec.Workdir, beside the config's folder.
const (
	inOut     = "out"
	inScratch = "scratch"
)

// A Template is a file that each task gets in its folder, with its placeholders filled.
type Template struct {
	Name string
	Text []byte
	Mode fs.FileMode
}

// An Input is a file or a folder that each task gets a link to.
type Input struct{ Name, Path string }

// folders are those of one attempt. The ones that its command does not use are "".
type folders struct {
	scratch     string // {_scratch}
	checkpoint  string // {_checkpoint}
	unpublished string // {_out}
	rows        string // the file of a gathered stage's
	launcher    string // for the files of {_mpirun}
	place       string // where {_out} is published
}

// planFolder works out what each attempt's folders need.
func (c *Command) planFolder() (err error) {
	s := &c.spec
	for _, t := range s.Templates {
		scan, _ := newScanner(*s) // as New has
		scan.template = t.Name
		scanned := scan.scan(string(t.Text))
		if i := slices.IndexFunc(scanned.placeholders, func(ph placeholder) bool { return ph.flag != "" }); i >= 0 {
			return fmt.Errorf("%s in the template %s stands for a program's arguments; leave out :flag", scanned.placeholders[i].typed, t.Name)
		}
		c.templates = append(c.templates, scanned)
		c.warnings = append(c.warnings, scan.warnings...)
	}
	for _, e := range s.Extract {
		pattern, err := regexp.Compile("(?m)" + e.Pattern)
		if err != nil {
			return err
		}
		c.patterns = append(c.patterns, pattern)
	}
	all := plan{args: slices.Concat(c.plan.args, c.templates)}
	hasFiles := len(s.Templates)+len(s.Inputs) > 0 || slices.ContainsFunc(s.Extract, func(e Extract) bool { return e.File != "" })
	if hasFiles && s.Workdir != inOut && s.Workdir != inScratch && !c.plan.uses(fromOut) {
		return errors.New("templates, inputs and the files of extract are in the task's folder, which the command never goes to; set `workdir: out`, or name {_out}")
	}
	c.usesOut = all.uses(fromOut) || s.Workdir == inOut || s.Logs || s.Out != ""
	c.usesScratch, c.usesCheckpoint = all.uses(fromScratch) || s.Workdir == inScratch, all.uses(fromCheckpoint)
	c.usesRows = all.uses(fromRows)
	c.places, err = NewPlaces(s.Out, s.Params)
	return err
}

// provides reports whether a path in the command's working folder is that of a template or an input, or lies in one.
func (s *Spec) provides(path string) bool {
	for name := filepath.Clean(path); s.moves() && filepath.IsLocal(name) && name != "."; name = filepath.Dir(name) {
		if slices.ContainsFunc(s.Templates, func(t Template) bool { return t.Name == name }) ||
			slices.ContainsFunc(s.Inputs, func(in Input) bool { return in.Name == name }) {
			return true
		}
	}
	return false
}

// moves reports whether the command runs elsewhere than in the config's folder.
func (s *Spec) moves() bool { return s.Workdir == inOut || s.Workdir == inScratch }

// taskFolder returns where the templates and inputs are, and where a command that moves runs.
func (c *Command) taskFolder(a *attempt) string {
	if c.spec.Workdir == inScratch {
		return a.folders.scratch
	}
	return a.folders.unpublished
}

// makeFolders fails with a task.SetupError, unless the task's parameters are at fault.
func (c *Command) makeFolders(a *attempt) (err error) {
	f := &a.folders
	if c.launches(a) {
		f.launcher = makeLauncherFolder()
	}
	if c.usesScratch {
		f.scratch, err = c.makeScratch()
	}
	if err == nil && c.usesCheckpoint {
		f.checkpoint, err = a.Checkpoint()
	}
	if err == nil && c.usesRows {
		err = c.writeRows(a)
	}
	if err == nil && c.usesOut {
		err = c.makeOut(a)
	}
	if err != nil {
		return err
	}
	if err := c.fillFolder(a); err != nil {
		return &task.SetupError{Err: fmt.Errorf("cannot fill the task's folder: %w; it must have room, and take symbolic links", err)}
	}
	return nil
}

func (c *Command) makeOut(a *attempt) (err error) {
	f := &a.folders
	f.place, err = c.places.Of(a.Context, a.list)
	if err != nil {
		return task.Permanent(err)
	}
	f.unpublished = a.Folders.Unpublished(a.Rank, a.ID)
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

func (c *Command) fillFolder(a *attempt) (err error) {
	path := func(name string) string {
		path := filepath.Join(c.taskFolder(a), name)
		if name != filepath.Base(name) {
			_ = os.MkdirAll(filepath.Dir(path), 0o777) // making the file tells
		}
		return path
	}
	for i, t := range c.spec.Templates {
		err = errors.Join(err, os.WriteFile(path(t.Name), []byte(a.fillText(c.templates[i], nil)), t.Mode|0o200))
	}
	for _, in := range c.spec.Inputs {
		err = errors.Join(err, os.Symlink(in.Path, path(in.Name)))
	}
	return err
}

func (f *folders) leftovers() (paths []string) {
	for _, path := range [...]string{f.scratch, f.unpublished, f.rows, f.launcher} {
		if path != "" {
			paths = append(paths, path)
		}
	}
	return paths
}

// keepOut leaves a successful attempt's {_out} to the master.
func (a *attempt) keepOut() error {
	if a.folders.unpublished == "" {
		return nil
	}
	err := a.Folders.Keep(a.Rank, a.ID)
	if err == nil {
		a.folders.unpublished = ""
	}
	return err
}

// keepFailed returns the place where a failed attempt's files are kept, or "".
func (c *Command) keepFailed(a *attempt) string {
	if a.Stopped() || !c.usesOut && c.spec.Workdir != inScratch {
		return ""
	}
	if c.spec.Workdir == inScratch && a.folders.scratch != "" {
		folder.Rescue(a.folders.scratch, a.Folders.Unpublished(a.Rank, a.ID))
	}
	return a.Folders.KeepFailed(a.Rank, a.ID)
}

// openLogs makes the process copy its streams to files in {_out}.
func (a *attempt) openLogs() (closeAll func() error, err error) {
	var files []*os.File
	closeAll = func() (err error) {
		for _, f := range files {
			err = errors.Join(err, f.Close())
		}
		return err
	}
	for i, name := range [...]string{"stdout.log", "stderr.log"} {
		f, err := os.Create(filepath.Join(a.folders.unpublished, name))
		if err != nil {
			return nil, &task.SetupError{Err: errors.Join(fmt.Errorf("cannot make the task's logs: %w", err), closeAll())}
		}
		files, a.process.copies[i] = append(files, f), append(a.process.copies[i], f)
	}
	return closeAll, nil
}
