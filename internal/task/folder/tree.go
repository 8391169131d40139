package folder

import (
	"cmp"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// ScratchName returns a fresh name for a private folder in tmpdir, which may be "" or start from dir.
func ScratchName(dir, tmpdir string) string {
	tmpdir = cmp.Or(tmpdir, "/tmp")
	if !filepath.IsAbs(tmpdir) {
		tmpdir = filepath.Join(dir, tmpdir)
	}
	return filepath.Join(tmpdir, "farmrun-scratch-"+rand.Text()[:16])
}

// Remove removes each path that is not "" with all that it holds.
func Remove(paths ...string) (err error) {
	for _, path := range paths {
		if failed := removeTree(path); !errors.Is(failed, syscall.ENOTDIR) {
			err = errors.Join(err, failed)
		}
	}
	return err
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
