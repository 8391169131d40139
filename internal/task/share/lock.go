package share

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

const (
	lockFile = "lock"
	// unlockedAge is how old a folder with no lock file must be to count as left behind, and
	// not as being made.
	unlockedAge = time.Hour
)

// createLocked makes dir and locks it until the file is closed or the process ends.
func createLocked(dir string) (*os.File, error) {
	if err := os.Mkdir(dir, 0o700); err != nil {
		return nil, err
	}
	// The file gets its name only once it is locked, or another run could remove it in between.
	path := filepath.Join(dir, lockFile)
	lock, err := os.OpenFile(path+".new", os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	// Where the file system has no locks, no other run gets one either, and the folder is safe.
	_ = tryLock(lock)
	if err := os.Rename(path+".new", path); err != nil {
		return nil, errors.Join(err, lock.Close(), os.RemoveAll(dir))
	}
	return lock, nil
}

func tryLock(f *os.File) error { return syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) }

// removeLeftovers removes the folders beside dir, and dir itself, whose runs are dead. It leaves
// those of other hosts alone, as a shared file system may not show their locks. A failure costs
// only disk space.
func removeLeftovers(dir string) {
	parent, base := filepath.Split(filepath.Clean(dir))
	if !strings.HasPrefix(base, dirPrefix) {
		return
	}
	thisHost := base[:strings.LastIndexByte(base, '-')+1]
	entries, _ := os.ReadDir(filepath.Clean(parent))
	for _, e := range entries {
		if !e.IsDir() || !strings.HasPrefix(e.Name(), thisHost) {
			continue
		}
		info, err := e.Info()
		if err != nil {
			continue
		}
		if stat, ok := info.Sys().(*syscall.Stat_t); ok && int(stat.Uid) == os.Geteuid() {
			removeIfDead(filepath.Join(parent, e.Name()), e.Name() == base || time.Since(info.ModTime()) > unlockedAge)
		}
	}
}

func removeIfDead(dir string, evenWithoutLock bool) {
	lock, err := os.OpenFile(filepath.Join(dir, lockFile), os.O_RDWR, 0)
	dead := evenWithoutLock && errors.Is(err, os.ErrNotExist)
	if err == nil {
		dead = tryLock(lock) == nil
		lock.Close()
	}
	if dead {
		_ = os.RemoveAll(dir)
	}
}
