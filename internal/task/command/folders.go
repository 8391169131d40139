package command

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/farmrun/farmrun/internal/file"
	"github.com/farmrun/farmrun/internal/task"
	"github.com/farmrun/farmrun/internal/value"
)

// unfinishedFolder lies beside the finished folders, since a rename is atomic only within a file system.
const unfinishedFolder = ".unfinished"

// OutFolder returns the folder that holds the files of all of a campaign's tasks.
func OutFolder(dir, campaign string) string {
	return filepath.Join(dir, file.SafeName(campaign)+".out")
}

// folders are those of one attempt. The ones that its command does not use are "".
type folders struct {
	scratch    string // {_scratch}
	unfinished string // {_out}
	stored     string // where {_out} is published, relative to the config's folder
}

func (s *Spec) storedFolder(id value.ID) string {
	name := id.String()
	return filepath.Join(OutFolder("", s.Campaign), name[:2], name)
}

// unpublishedFolder is one attempt's alone, since a rank runs a task once at a time.
func (s *Spec) unpublishedFolder(token string, rank int, id value.ID) string {
	return filepath.Join(OutFolder(s.Dir, s.Campaign), unfinishedFolder, fmt.Sprintf("%s-%d-%.12s", id, rank, token))
}

// makeFolders fails with a task.SetupError: no folder depends on the task's parameters.
func (c *Command) makeFolders(f *folders, t *task.Context) (err error) {
	if c.plan.uses(fromScratch) {
		f.scratch, err = c.makeScratch()
	}
	if err != nil || !c.plan.uses(fromOut) {
		return err
	}
	f.stored, f.unfinished = c.spec.storedFolder(t.ID), c.spec.unpublishedFolder(t.Token, t.Rank, t.ID)
	// One may be there from an attempt whose result the master has dropped.
	if err := errors.Join(removeTree(f.unfinished), os.MkdirAll(f.unfinished, 0o777)); err != nil {
		return &task.SetupError{Err: fmt.Errorf("cannot make {_out}: %w; the config's folder must be writable, and have room", err)}
	}
	return nil
}

func (c *Command) makeScratch() (string, error) {
	dir, err := os.MkdirTemp(c.system.absolute(cmp.Or(c.system.getenv("TMPDIR"), "/tmp")), "farmrun-scratch-")
	if err != nil {
		return "", &task.SetupError{Err: fmt.Errorf("cannot make {_scratch}: %w; set TMPDIR to a folder on this host", err)}
	}
	return dir, nil
}

func (f *folders) leftovers() (paths []string) {
	for _, path := range [...]string{f.scratch, f.unfinished} {
		if path != "" {
			paths = append(paths, path)
		}
	}
	return paths
}

func removeTrees(paths []string) (err error) {
	for _, path := range paths {
		err = errors.Join(err, removeTree(path))
	}
	return err
}

// keepOut leaves a successful attempt's {_out} to the master, in a state in which it can be moved.
func (f *folders) keepOut() error {
	if f.unfinished == "" {
		return nil
	}
	info, err := os.Lstat(f.unfinished)
	if err == nil && !info.IsDir() {
		err = errors.New("it is no longer a folder")
	}
	if err == nil && info.Mode()&0o200 == 0 {
		err = os.Chmod(f.unfinished, info.Mode()|0o200)
	}
	if err == nil {
		err = syncTree(f.unfinished)
	}
	if err != nil {
		return fmt.Errorf("cannot keep {_out}: %w", err)
	}
	f.unfinished = ""
	return nil
}

// Publish moves an attempt's {_out} to its lasting place. What is there has lost its result, to a
// kill or to forget. It is renamed before it is removed, so that no half-removed folder is in view.
func (s *Spec) Publish(token string, rank int, id value.ID) error {
	if !s.UsesOut {
		return nil
	}
	from, to := s.unpublishedFolder(token, rank, id), filepath.Join(s.Dir, s.storedFolder(id))
	_, err := os.Lstat(from)
	if err == nil {
		earlier := from + "-earlier"
		_ = os.Rename(to, earlier) // mostly there is none
		err = errors.Join(os.MkdirAll(filepath.Dir(to), 0o777), os.Rename(from, to))
		_ = removeTree(earlier) // RemoveUnfinished tries again
	}
	if err != nil {
		return fmt.Errorf("cannot keep the {_out} that rank %d wrote: %w; every host must see the same config's folder, with room in it", rank, err)
	}
	return nil
}

// syncTree puts the files on the disk before a stored result can point to them.
func syncTree(root string) error {
	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if path == root || err != nil || !entry.Type().IsRegular() {
			if errors.Is(err, fs.ErrPermission) {
				return nil
			}
			return err
		}
		if file, _ := os.Open(path); file != nil {
			err = errors.Join(file.Sync(), file.Close())
			if errors.Is(err, syscall.EINVAL) || errors.Is(err, errors.ErrUnsupported) {
				return nil
			}
		}
		return err
	})
}

// removeTree also removes folders that a command has made read-only.
func removeTree(root string) error {
	if os.RemoveAll(root) == nil {
		return nil
	}
	_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	return os.RemoveAll(root)
}

// RemoveUnfinished removes the folders of all attempts that were not published.
func (s *Spec) RemoveUnfinished() error {
	out := OutFolder(s.Dir, s.Campaign)
	if err := removeTree(filepath.Join(out, unfinishedFolder)); err != nil && !errors.Is(err, syscall.ENOTDIR) {
		return err
	}
	_ = syscall.Rmdir(out) // if nothing was ever published
	return nil
}
