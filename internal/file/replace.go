package file

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"
	"golang.org/x/sys/unix"
)

// Replace replaces path with what fill writes. It keeps the permissions of an existing file,
// and leaves nothing behind after an error.
func Replace(path string, fill func(io.Writer) error) error {
	path = Resolve(path)
	return replaceVia(filepath.Join(filepath.Dir(path), ".farmrun-"+rand.Text()[:10]+".tmp"), path, fill)
}

// State replaces a small file that has one writer. Its temporary name is fixed, so that
// kills leave at most one such file.
func State(path string, data []byte) error {
	return replaceVia(path+".tmp", path, func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
}

func replaceVia(temp, path string, fill func(io.Writer) error) error {
	f, err := os.Create(temp)
	if err != nil {
		return err
	}
	if old, err := os.Stat(path); err == nil {
		_ = f.Chmod(old.Mode().Perm()) // some file systems have no permissions
	}
	err = fill(f)
	if err == nil {
		err = f.Sync()
	}
	err = cmp.Or(err, f.Close())
	if err == nil {
		err = Rename(temp, path)
	}
	if err != nil {
		_ = os.Remove(temp)
	}
	return err
}

// Rename renames a file within its folder, durably where the file system can sync a folder.
func Rename(from, to string) error {
	if err := os.Rename(from, to); err != nil {
		return err
	}
	if dir, err := os.Open(filepath.Dir(to)); err == nil {
		_ = dir.Sync()
		_ = dir.Close()
	}
	return nil
}

// Resolve returns the absolute place that path leads to through symbolic links, whether or
// not anything is there yet. Replacing that place keeps the user's links.
func Resolve(path string) string {
	abs, err := filepath.Abs(path)
	if err != nil {
		return path
	}
	return resolve(abs, maxLinks)
}

// maxLinks ends a loop of links; it is Linux's own limit.
const maxLinks = 40

func resolve(path string, links int) string {
	resolved, err := filepath.EvalSymlinks(path)
	if err == nil {
		return resolved
	}
	if !errors.Is(err, fs.ErrNotExist) || links == 0 {
		return path
	}
	dir := resolve(filepath.Dir(path), links)
	target, err := os.Readlink(path)
	if err != nil {
		return filepath.Join(dir, filepath.Base(path))
	}
	if !filepath.IsAbs(target) {
		target = filepath.Join(dir, target)
	}
	return resolve(target, links-1)
}

// clobbers reports whether writing to target would damage a protected file. Empty
// paths protect nothing.
func clobbers(target string, protected []string) bool {
	target = Resolve(target)
	info, _ := os.Stat(target)
	for _, path := range protected {
		if path == "" {
			continue
		}
		other, _ := os.Stat(path)
		suffix, near := strings.CutPrefix(target, Resolve(path))
		// SQLite keeps committed rows, and its owner's lock, in files beside the database.
		if os.SameFile(info, other) || near && slices.Contains([]string{"", "-wal", "-shm", "-journal", ".lock"}, suffix) {
			return true
		}
	}
	return false
}

// CheckTarget refuses a name for a new file that would damage a protected one, or whose folder is
// missing.
func CheckTarget(target string, protected []string) error {
	if clobbers(target, protected) {
		return errors.New("the campaign needs that file; choose another name")
	}
	dir := filepath.Dir(target)
	if _, err := os.Stat(dir); errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("there is no folder %s; create it first", dir)
	}
	return nil
}

// CheckFolder reports why no file can be made at path, even if its missing folders are made first.
func CheckFolder(path string) error {
	dir := filepath.Dir(path)
	for _, err := os.Stat(dir); errors.Is(err, fs.ErrNotExist); _, err = os.Stat(dir) {
		dir = filepath.Dir(dir)
	}
	if err := unix.Access(dir, unix.W_OK); err != nil {
		return fmt.Errorf("cannot write in %s: %w", dir, err)
	}
	return nil
}

// SafeName returns name itself where a file can have it, with room for a suffix. Otherwise it
// returns a similar one with a hash, so that different names stay different.
func SafeName(name string) string {
	const longest = 200
	safe := strings.NewReplacer("/", "_", "\x00", "_").Replace(name)
	safe = strings.ToValidUTF8(safe[:min(len(safe), longest)], "")
	if safe == name {
		return name
	}
	return fmt.Sprintf("%s-%016x", safe, xxh3.HashString(name))
}
