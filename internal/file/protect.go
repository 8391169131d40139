package file

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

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
