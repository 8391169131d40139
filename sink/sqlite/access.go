package sqlite

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/farmrun/farmrun/internal/file"
	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/store/sqlstore"
)

// longestName is that of a file, on all common file systems.
const longestName = 255

func (db *database) CheckWritable() error {
	if over := len(filepath.Base(db.lockPath())) - longestName; over > 0 {
		return fmt.Errorf("the name of %s leaves no room for the files beside it; make it %d bytes shorter", db, over)
	}
	err := unix.Access(db.path, unix.W_OK)
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		err = file.CheckFolder(file.Resolve(db.path))
	}
	if err != nil {
		return fmt.Errorf("cannot write to %s: %w; check that you may write to the file and to its folder", db, err)
	}
	return nil
}

// inUse reports whether a run or a journal shows that the file alone may not be whole.
func (db *database) inUse() bool {
	path := file.Resolve(db.path)
	return slices.ContainsFunc([]string{db.lockPath(), path + "-wal", path + "-journal"}, func(beside string) bool {
		_, err := os.Lstat(beside)
		return !errors.Is(err, fs.ErrNotExist)
	})
}

// checkUnchanged stands in for the locks that an immutable connection does not take.
func (c *conn) checkUnchanged() error {
	if !c.immutable {
		return nil
	}
	now, err := os.Stat(c.db.path)
	if err != nil || now.Size() != c.file.Size() || !now.ModTime().Equal(c.file.ModTime()) {
		return sqlstore.WithKind(store.ErrAway, fmt.Errorf("%s was changed while it was read; try again", c.db))
	}
	return nil
}
