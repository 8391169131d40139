package spool

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"github.com/zeebo/xxh3"

	"github.com/farmrun/farmrun/internal/file"
)

// A folder holds the segments of all campaigns with one name. A segment is called
// OWNER-NUMBER-RANDOM: the owner stands for the UUID, so that even a file with a torn header
// is known to be ours or not, and the random part keeps a stale master off its successor's files.
type folder struct {
	path  string
	owner string
}

func folderOf(dir, campaign, uuid string) folder {
	return folder{filepath.Join(dir, file.SafeName(campaign)+".spool"), fmt.Sprintf("%016x-", xxh3.HashString(uuid))}
}

// list returns the owner's segments, oldest first, and how many other files there are.
func (f folder) list() (names []string, others int, err error) {
	entries, err := os.ReadDir(f.path)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil, 0, nil
	}
	for _, e := range entries {
		if strings.HasPrefix(e.Name(), f.owner) {
			names = append(names, e.Name())
		} else if !strings.HasPrefix(e.Name(), ".") {
			others++
		}
	}
	return names, others, err
}

// create makes a segment that sorts after all that are there.
func (f folder) create() (*os.File, error) {
	names, _, err := f.list()
	if err != nil {
		return nil, err
	}
	var last uint64
	for _, name := range names {
		digits, _, _ := strings.Cut(name[len(f.owner):], "-")
		if n, err := strconv.ParseUint(digits, 10, 63); err == nil {
			last = max(last, n)
		}
	}
	path := filepath.Join(f.path, fmt.Sprintf("%s%012d-%s", f.owner, last+1, rand.Text()[:8]))
	for tries := 1; ; tries++ { // another campaign may remove the empty folder in between
		var file *os.File
		err = os.MkdirAll(f.path, 0o777)
		if err == nil {
			file, err = os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o666)
		}
		if !errors.Is(err, fs.ErrNotExist) || tries == 3 {
			return file, err
		}
	}
}

// sync makes a new segment's name durable, and those of the two folders above it. Some
// network file systems cannot sync a folder, and need not.
func (f folder) sync() {
	dir := filepath.Dir(f.path)
	for _, path := range []string{f.path, dir, filepath.Dir(dir)} {
		if d, err := os.Open(path); err == nil {
			_ = d.Sync()
			_ = d.Close()
		}
	}
}

// prune removes the folder and its parent, where they are empty.
func (f folder) prune() {
	_ = syscall.Rmdir(f.path)
	_ = syscall.Rmdir(filepath.Dir(f.path))
}

func removeFile(path string) error {
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
