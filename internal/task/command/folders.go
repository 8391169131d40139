package command

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"github.com/farmrun/farmrun/internal/file"
	"github.com/farmrun/farmrun/internal/value"
)

// unfinishedFolder lies beside the finished folders, since a rename is atomic only within a file system.
// The folders in it are called RANDOM-PID-HOST, after the process that owns them.
const unfinishedFolder = ".unfinished"

// OutFolder returns the folder that holds the files of all of a campaign's tasks.
func OutFolder(dir, campaign string) string {
	return filepath.Join(dir, file.SafeName(campaign)+".out")
}

// folders are those of one attempt. The ones that its command does not use are "".
type folders struct {
	scratch    string      // {_scratch}
	unfinished string      // {_out}
	final      string      // where {_out} goes when the attempt succeeds
	stored     string      // final, relative to the config's folder
	earlier    fs.FileInfo // what was at final when the attempt began, or nil
}

func (c *Command) makeFolders(f *folders, id value.ID) (err error) {
	if c.plan.uses(fromScratch) {
		parent := c.system.absolute(cmp.Or(c.system.getenv("TMPDIR"), "/tmp"))
		f.scratch, err = os.MkdirTemp(parent, "farmrun-scratch-")
		if err != nil {
			return fmt.Errorf("cannot make {_scratch}: %w; set TMPDIR to a folder on this host", err)
		}
	}
	if !c.plan.uses(fromOut) {
		return nil
	}
	name := id.String()
	f.stored = filepath.Join(OutFolder("", c.spec.Campaign), name[:2], name)
	f.final = filepath.Join(c.spec.Dir, f.stored)
	f.earlier, _ = os.Lstat(f.final)
	f.unfinished = unfinishedName(filepath.Join(OutFolder(c.spec.Dir, c.spec.Campaign), unfinishedFolder))
	if err := os.MkdirAll(f.unfinished, 0o777); err != nil {
		return fmt.Errorf("cannot make {_out}: %w", err)
	}
	return nil
}

func unfinishedName(parent string) string {
	host, _ := os.Hostname()
	return filepath.Join(parent, fmt.Sprintf("%s-%d-%s", rand.Text()[:12], os.Getpid(), file.SafeName(host)))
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

// publish moves the attempt's files to their final place. A folder that was there before
// the attempt began has lost its result, to a kill or to forget, and is replaced. One that
// has appeared since is that of another attempt at the same task, whose result is ahead of ours, and stays.
func (f *folders) publish() error {
	if f.unfinished == "" {
		return nil
	}
	err := errors.Join(syncTree(f.unfinished), os.MkdirAll(filepath.Dir(f.final), 0o777))
	if err == nil {
		err = f.removeEarlier()
	}
	if err == nil {
		err = os.Rename(f.unfinished, f.final)
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("cannot keep {_out}: %w", err)
	}
	if info, err := os.Stat(f.final); err == nil && !info.IsDir() || errors.Is(err, syscall.ENOTDIR) {
		return fmt.Errorf("cannot keep {_out}: %s is not a folder", f.final)
	}
	return nil
}

// removeEarlier renames before it removes, so that no half-removed folder is ever in view.
func (f *folders) removeEarlier() error {
	now, _ := os.Lstat(f.final)
	if now == nil || f.earlier == nil || !os.SameFile(now, f.earlier) || !now.ModTime().Equal(f.earlier.ModTime()) {
		return nil
	}
	aside := unfinishedName(filepath.Dir(f.unfinished))
	if err := os.Rename(f.final, aside); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	_ = removeTree(aside)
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

// RemoveUnfinished removes the unfinished folders of dead attempts. It takes those of other hosts
// for dead, so the campaign's owner calls it before its first attempt and after its last.
func (s *Spec) RemoveUnfinished() error {
	parent := filepath.Join(OutFolder(s.Dir, s.Campaign), unfinishedFolder)
	entries, err := os.ReadDir(parent)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil
	}
	for _, e := range entries {
		if !ownerIsAlive(e.Name()) {
			err = errors.Join(err, removeTree(filepath.Join(parent, e.Name())))
		}
	}
	_ = syscall.Rmdir(parent)
	_ = syscall.Rmdir(filepath.Dir(parent))
	return err
}

func ownerIsAlive(name string) bool {
	_, owner, _ := strings.Cut(name, "-")
	digits, ownerHost, _ := strings.Cut(owner, "-")
	pid, _ := strconv.Atoi(digits)
	host, _ := os.Hostname()
	return pid > 0 && ownerHost == file.SafeName(host) && syscall.Kill(pid, 0) == nil
}
