package sqlite

import (
	"cmp"
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"syscall"
	"time"

	"modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"

	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/store/sqlstore"
	"github.com/farmrun/farmrun/internal/value"
)

type conn struct {
	db     *database
	raw    rawConn // nil once closed
	file   fs.FileInfo
	lock   *os.File
	queue  []statement
	insert preparedInsert
	// immutable says that SQLite takes the file for one that nobody writes.
	immutable bool
}

type statement struct {
	sql  string
	args []any
}

func (c *conn) Queue(sql string, args ...any) { c.queue = append(c.queue, statement{sql, args}) }

// flush runs the queue, and returns how many rows its last statement changed.
func (c *conn) flush(ctx context.Context) (changed int64, err error) {
	queue := c.queue
	c.queue = nil
	if c.raw == nil {
		return 0, fmt.Errorf("%s: the connection is closed", c.db)
	}
	for _, s := range queue {
		result, err := c.raw.ExecContext(ctx, s.sql, bindAll(s.args))
		if err != nil {
			return 0, c.db.classify(ctx, err)
		}
		changed, _ = result.RowsAffected() // this driver always knows
	}
	return changed, nil
}

func (c *conn) Exec(ctx context.Context, sql string, args ...any) (int64, error) {
	c.Queue(sql, args...)
	return c.flush(ctx)
}

func (c *conn) query(ctx context.Context, sql string, args []any, row func(names []string, values []driver.Value) error) error {
	if _, err := c.flush(ctx); err != nil {
		return err
	}
	rows, err := c.raw.QueryContext(ctx, sql, bindAll(args))
	if err != nil {
		return c.db.classify(ctx, err)
	}
	defer rows.Close()
	names := rows.Columns()
	values := make([]driver.Value, len(names))
	for n := 0; ; n++ {
		if n%1024 == 0 && ctx.Err() != nil {
			return sqlstore.Interrupted(ctx, c.db.String())
		}
		if err := rows.Next(values); errors.Is(err, io.EOF) {
			return c.checkUnchanged()
		} else if err != nil {
			return cmp.Or(c.checkUnchanged(), c.db.classify(ctx, err))
		}
		if err := row(names, values); err != nil {
			return err
		}
	}
}

func (c *conn) Scan(ctx context.Context, sql string, args []any, types []value.Type, row func([]sqlstore.Cell) error) error {
	cells, buffers := make([]sqlstore.Cell, len(types)), make([][]byte, len(types))
	return c.query(ctx, sql, args, func(names []string, values []driver.Value) error {
		for i, v := range values {
			if !decode(&cells[i], &buffers[i], types[i], v) {
				return fmt.Errorf("%s: column %q holds %.40q, which is not of type %s; correct or delete that row", c.db, names[i], fmt.Sprint(v), types[i])
			}
		}
		return row(cells)
	})
}

func (c *conn) Select(ctx context.Context, sql string, args []any, row func([]any) error) error {
	var out []any
	return c.query(ctx, sql, args, func(_ []string, values []driver.Value) error {
		out = out[:0]
		for _, v := range values {
			out = append(out, v)
		}
		return row(out)
	})
}

func (c *conn) Commit(ctx context.Context) error {
	// SQLite would go on writing to a deleted file, and every result would be lost.
	if now, err := os.Stat(c.db.path); errors.Is(err, fs.ErrNotExist) || err == nil && !os.SameFile(c.file, now) {
		return fmt.Errorf("%s was removed or replaced during the run; put it back, or run again to start anew", c.db)
	}
	_, err := c.Exec(ctx, "COMMIT")
	return err
}

func (c *conn) Rollback() {
	c.queue = nil
	_, _ = c.Exec(context.Background(), "ROLLBACK") // it fails only when no transaction is open
}

// IndexSeq has nothing to do: _seq is the key by which SQLite keeps the rows.
func (c *conn) IndexSeq(context.Context, string) error { return nil }

// Ping declines an immutable connection, which would not see a run that has started since.
func (c *conn) Ping(context.Context) bool { return !c.immutable && leadsTo(c.db.path, c.file) }
func (c *conn) Broken() bool              { return c.raw == nil }

func (c *conn) Close() {
	if c.raw != nil {
		c.insert.close()
		c.Rollback()
		c.checkpoint()
		_ = c.raw.Close() // what was committed is on the disk already
		c.raw = nil
	}
	c.unlock()
}

// checkpoint copies the write-ahead log into the file, so that the file alone is whole. SQLite
// does that only for a connection that finds itself the last, which two that close at once do not.
// The campaign's owner waits a while for reads of an earlier state and for other checkpoints. A
// longer read copies the rest as it closes. What cannot be copied stays safe in the log.
func (c *conn) checkpoint() {
	for deadline := time.Now().Add(writeLockWait); ; time.Sleep(lockPoll) {
		whole := false
		err := c.Select(context.Background(), "PRAGMA wal_checkpoint", nil, func(row []any) error {
			busy, logged, copied := row[0], row[1], row[2]
			whole = busy == int64(0) && copied == logged
			return nil
		})
		if whole || err != nil || c.lock == nil || time.Now().After(deadline) {
			return
		}
	}
}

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
