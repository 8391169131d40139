package sqlite

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"syscall"
	"time"

	lib "modernc.org/sqlite/lib"

	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/store/sqlstore"
	"github.com/farmrun/farmrun/internal/value"
)

type conn struct {
	db     *database
	raw    *handle // nil once closed
	file   fs.FileInfo
	lock   *os.File
	queue  []queued
	insert preparedInsert
	// immutable says that SQLite takes the file for one that nobody writes.
	immutable bool
}

type queued struct {
	sql  string
	args []any
}

func (c *conn) Queue(sql string, args ...any) { c.queue = append(c.queue, queued{sql, args}) }

// flush runs the queue, and returns how many rows its last statement changed.
func (c *conn) flush(ctx context.Context) (changed int64, err error) {
	queue := c.queue
	c.queue = nil
	if c.raw == nil {
		return 0, fmt.Errorf("%s: the connection is closed", c.db)
	}
	for _, s := range queue {
		if err := c.run(ctx, s.sql, s.args, func(*statement) error { return nil }); err != nil {
			return 0, err
		}
	}
	return c.raw.changes(), nil
}

// run calls row at each row of a statement.
func (c *conn) run(ctx context.Context, sql string, args []any, row func(*statement) error) error {
	defer c.raw.interruptWith(ctx)()
	s, err := c.raw.prepare(sql)
	defer s.close()
	err = cmp.Or(err, ctx.Err())
	if err == nil {
		err = s.bind(argumentsOf(args))
	}
	for more := true; more && err == nil; {
		more, err = s.step()
		if more {
			if err := row(s); err != nil {
				return err
			}
		}
	}
	return cmp.Or(c.checkUnchanged(), c.db.classify(ctx, err))
}

func (c *conn) Exec(ctx context.Context, sql string, args ...any) (int64, error) {
	c.Queue(sql, args...)
	return c.flush(ctx)
}

func (c *conn) query(ctx context.Context, sql string, args []any, row func(*statement) error) error {
	if _, err := c.flush(ctx); err != nil {
		return err
	}
	return c.run(ctx, sql, args, row)
}

func (c *conn) Scan(ctx context.Context, sql string, args []any, types []value.Type, row func([]sqlstore.Cell) error) error {
	cells, buffers := make([]sqlstore.Cell, len(types)), make([][]byte, len(types))
	var v stored
	return c.query(ctx, sql, args, func(s *statement) error {
		for i, t := range types {
			s.read(i, &v)
			if !decode(&cells[i], &buffers[i], t, &v) {
				return fmt.Errorf("%s: column %q holds %.40q, which is not of type %s; correct or delete that row", c.db, s.name(i), fmt.Sprint(v.plain()), t)
			}
		}
		return row(cells)
	})
}

func (c *conn) Select(ctx context.Context, sql string, args []any, row func([]any) error) error {
	var out []any
	var v stored
	return c.query(ctx, sql, args, func(s *statement) error {
		out = out[:0]
		for i := range s.columns() {
			s.read(i, &v)
			out = append(out, v.plain())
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
		c.raw.close()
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
	e, ok := errors.AsType[*libraryError](err)
	err = fmt.Errorf("%s: %w", db, err)
	if !ok {
		return err
	}
	switch e.code {
	case lib.SQLITE_BUSY, lib.SQLITE_LOCKED, lib.SQLITE_PROTOCOL:
		return sqlstore.WithKind(store.ErrAway, fmt.Errorf("%w; another program is using the file", err))
	case lib.SQLITE_FULL, lib.SQLITE_IOERR, lib.SQLITE_NOMEM:
		return sqlstore.WithKind(store.ErrAway, fmt.Errorf("%w; check the free space and your quota", err))
	case lib.SQLITE_CONSTRAINT, lib.SQLITE_TOOBIG, lib.SQLITE_MISMATCH:
		return sqlstore.WithKind(sqlstore.ErrRefused, err)
	case lib.SQLITE_NOTADB, lib.SQLITE_CORRUPT:
		return fmt.Errorf("%w; name another file, or restore this one from a backup", err)
	case lib.SQLITE_READONLY, lib.SQLITE_CANTOPEN, lib.SQLITE_PERM:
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
