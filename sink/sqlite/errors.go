package sqlite

import (
	"context"
	"errors"
	"fmt"
	"syscall"

	"modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"

	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/store/sqlstore"
)

// classify adds the place and the kind to an error of the driver.
func (db *database) classify(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	if ctx.Err() != nil {
		return sqlstore.Interrupted(ctx, db.String())
	}
	e, ok := errors.AsType[*sqlite.Error](err)
	err = fmt.Errorf("%s: %w", db, err)
	if !ok {
		return err
	}
	switch e.Code() & 0xff {
	case codes.SQLITE_BUSY, codes.SQLITE_LOCKED, codes.SQLITE_PROTOCOL:
		return sqlstore.WithKind(store.ErrAway, fmt.Errorf("%w; another program is using the file", err))
	case codes.SQLITE_FULL, codes.SQLITE_IOERR, codes.SQLITE_NOMEM:
		return sqlstore.WithKind(store.ErrAway, fmt.Errorf("%w; check the free space and your quota", err))
	case codes.SQLITE_CONSTRAINT, codes.SQLITE_TOOBIG, codes.SQLITE_MISMATCH:
		return sqlstore.WithKind(sqlstore.ErrRefused, err)
	case codes.SQLITE_NOTADB, codes.SQLITE_CORRUPT:
		return fmt.Errorf("%w; name another file, or restore this one from a backup", err)
	case codes.SQLITE_READONLY, codes.SQLITE_CANTOPEN, codes.SQLITE_PERM:
		return fmt.Errorf("%w; check that you may write to the file and to its folder", err)
	}
	return err
}

// classifyFileError marks the errors of the file system that may pass.
func classifyFileError(err error) error {
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) || errors.Is(err, syscall.EIO) {
		return sqlstore.WithKind(store.ErrAway, err)
	}
	return err
}
