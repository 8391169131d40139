package postgres

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/farmrun/farmrun/internal/store/sqlstore"
	"github.com/farmrun/farmrun/internal/value"
)

// closeTimeout bounds a rollback, a ping and the end of a session.
const closeTimeout = 2 * time.Second

// A conn sends queued statements together with the next one, to save round trips.
type conn struct {
	db        *database
	pg        *pgconn.PgConn
	watchdog  watchdog
	queue     *pgconn.Batch
	queued    int
	abandoned bool
}

func (c *conn) Queue(sql string, args ...any) { c.add(sql, args, pgtype.TextFormatCode) }

func (c *conn) add(sql string, args []any, resultFormat int16) {
	values, oids, formats := encodeArguments(args)
	if c.queue == nil {
		c.queue = &pgconn.Batch{}
	}
	c.queue.ExecParams(sql, values, oids, formats, []int16{resultFormat})
	c.queued++
}

// flush runs the queue, and hands the result of its last statement to read.
func (c *conn) flush(ctx context.Context, read func(*pgconn.ResultReader) error) (tag pgconn.CommandTag, err error) {
	batch, n := c.queue, c.queued
	c.queue, c.queued = nil, 0
	if n == 0 {
		return tag, nil
	}
	c.watchdog.busy.Store(true)
	defer c.watchdog.busy.Store(false)
	results := c.pg.ExecBatch(ctx, batch)
	for i := 1; results.NextResult(); i++ {
		if i == n && read != nil {
			if err := read(results.ResultReader()); err != nil {
				c.abandon() // quicker than reading the rest
				_ = results.Close()
				return tag, err
			}
		}
		tag, _ = results.ResultReader().Close() // results.Close gives the error again
	}
	return tag, c.classify(ctx, results.Close())
}

func (c *conn) Exec(ctx context.Context, sql string, args ...any) (int64, error) {
	c.Queue(sql, args...)
	tag, err := c.flush(ctx, nil)
	return tag.RowsAffected(), err
}

func (c *conn) Scan(ctx context.Context, sql string, args []any, types []value.Type, row func([]sqlstore.Cell) error) error {
	c.add(sql, args, pgtype.BinaryFormatCode)
	_, err := c.flush(ctx, func(r *pgconn.ResultReader) error {
		fields := r.FieldDescriptions()
		cells, columns := make([]sqlstore.Cell, len(types)), typesOf(types)
		for i, f := range fields {
			if f.TableOID != 0 && f.DataTypeOID != columns[i].oid {
				return fmt.Errorf("%s: column %q is no longer of type %s", c.db, f.Name, dialect.Types[types[i]])
			}
		}
		for r.NextRow() {
			for i, raw := range r.Values() {
				if columns[i].decode(&cells[i], raw) != nil || cells[i].IsFloat && types[i] != value.Number {
					return fmt.Errorf("%s: column %q holds a value that is not of type %s; correct or delete that row", c.db, fields[i].Name, types[i])
				}
			}
			if err := row(cells); err != nil {
				return err
			}
		}
		return nil
	})
	return err
}

func (c *conn) Select(ctx context.Context, sql string, args []any, row func([]any) error) error {
	c.Queue(sql, args...)
	_, err := c.flush(ctx, func(r *pgconn.ResultReader) error {
		fields := r.FieldDescriptions()
		values := make([]any, len(fields))
		for r.NextRow() {
			for i, raw := range r.Values() {
				values[i] = decodeText(fields[i].DataTypeOID, raw)
			}
			if err := row(values); err != nil {
				return err
			}
		}
		return nil
	})
	return err
}

func (c *conn) Commit(ctx context.Context) error {
	if _, err := c.flush(ctx, nil); err != nil {
		return err
	}
	c.watchdog.busy.Store(true)
	defer c.watchdog.busy.Store(false)
	results, err := c.pg.Exec(ctx, "COMMIT").ReadAll()
	if err == nil && results[0].CommandTag.String() != "COMMIT" {
		return fmt.Errorf("%s: the transaction was rolled back", c.db)
	}
	return c.classify(ctx, err)
}

func (c *conn) Rollback() {
	c.queue, c.queued = nil, 0
	if c.Broken() || c.pg.TxStatus() == 'I' {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	if c.pg.Exec(ctx, "ROLLBACK").Close() != nil {
		c.abandon()
	}
}

func (c *conn) Ping(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, closeTimeout)
	defer cancel()
	return c.pg.Ping(ctx) == nil
}

func (c *conn) Broken() bool { return c.abandoned || c.pg.IsClosed() || c.watchdog.gaveUp.Load() }

// abandon closes the socket, which also ends any wait of pgx's to end the session politely.
func (c *conn) abandon() {
	c.abandoned = true
	_ = c.pg.Conn().Close()
}

func (c *conn) Close() {
	c.watchdog.stop()
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	_ = c.pg.Close(ctx) // the server rolls back whatever is open, however the session ends
	c.abandon()
}
