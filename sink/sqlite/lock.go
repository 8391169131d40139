package sqlite

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/farmrun/farmrun/internal/store"
)

// lockPath names the file that a campaign's owner keeps locked. The system frees the lock when
// the owner dies, so tokens and eviction have no work to do here.
func (db *database) lockPath() string {
	path, err := filepath.EvalSymlinks(db.path)
	if err != nil {
		path = db.path
	}
	sum := sha256.Sum256([]byte(db.campaign))
	return fmt.Sprintf("%s-%x.lock", path, sum[:6])
}

// tryLock reports whether it got the lock.
func tryLock(f *os.File, how int) (bool, error) {
	switch err := syscall.Flock(int(f.Fd()), how|syscall.LOCK_NB); {
	case errors.Is(err, syscall.EWOULDBLOCK):
		return false, nil
	case err != nil:
		return false, noLocks(f.Name(), err)
	}
	return true, nil
}

func noLocks(path string, err error) error {
	return fmt.Errorf("cannot lock %s: %w; put the store on a file system that has locks (Lustre needs the mount option flock, "+
		"and NFS its lock service), or use PostgreSQL", path, err)
}

// checkLocks tries the kind of lock that SQLite takes, since SQLite reports a lack of them as a
// busy file or a bad disk. It uses a file of its own: closing any descriptor of the store's would
// drop the locks of this process's connections.
func (db *database) checkLocks() error {
	if db.hasLocks.Load() {
		return nil
	}
	f, err := os.CreateTemp(filepath.Dir(db.lockPath()), ".farmrun-lock-")
	if err != nil {
		return nil // a reader need not be able to write here
	}
	defer os.Remove(f.Name())
	defer f.Close()
	if err := syscall.FcntlFlock(f.Fd(), syscall.F_SETLK, &syscall.Flock_t{Type: syscall.F_WRLCK}); err != nil {
		return noLocks(db.path, err)
	}
	db.hasLocks.Store(true)
	return nil
}

func (c *conn) Hold(context.Context, int64) error {
	if c.lock != nil {
		return nil
	}
	f, err := os.OpenFile(c.db.lockPath(), os.O_RDWR|os.O_CREATE, 0o666)
	if err != nil {
		return classifyFileError(fmt.Errorf("cannot lock %s: %w; check that you may write to its folder", c.db, err))
	}
	locked, err := tryLock(f, syscall.LOCK_EX)
	if locked && stillNamed(f) { // an owner that was just leaving may have removed it
		c.lock = f
		return nil
	}
	_ = f.Close()
	if err != nil {
		return err
	}
	return store.ErrHeld
}

func stillNamed(f *os.File) bool {
	opened, err := f.Stat()
	return err == nil && leadsTo(f.Name(), opened)
}

// leadsTo reports whether the path still leads to the file.
func leadsTo(path string, file fs.FileInfo) bool {
	now, err := os.Stat(path)
	return err == nil && os.SameFile(file, now)
}

// Held takes a shared lock for an instant. A run that starts in that instant tries again.
func (c *conn) Held(context.Context, int64) (bool, error) {
	if c.lock != nil {
		return false, nil
	}
	f, err := os.Open(c.db.lockPath())
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	if err != nil {
		return false, classifyFileError(fmt.Errorf("cannot tell whether a run holds %s: %w", c.db, err))
	}
	defer f.Close()
	free, err := tryLock(f, syscall.LOCK_SH)
	return !free, err
}

func (c *conn) AddWriter(context.Context, int64, bool) error { return nil }
func (c *conn) Evict(context.Context, int64) error           { return nil }

func (c *conn) unlock() {
	if c.lock == nil {
		return
	}
	if stillNamed(c.lock) {
		_ = os.Remove(c.lock.Name()) // one that stays does no harm
	}
	_ = c.lock.Close()
	c.lock = nil
}
