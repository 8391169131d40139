package file

import (
	"os"
	"slices"
	"strings"
)

// Clobbers reports whether writing to target would damage a protected file. Empty
// paths protect nothing.
func Clobbers(target string, protected []string) bool {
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
