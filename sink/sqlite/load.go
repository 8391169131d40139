package sqlite

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/store/sqlstore"
	"github.com/farmrun/farmrun/internal/value"
)

// An INSERT ends at whichever of these it reaches first.
const (
	insertValues = 1000
	insertBytes  = 4 << 20
)

// A preparedInsert is the last statement that Load used.
type preparedInsert struct {
	*statement
	head string
	rows int
}

func (c *conn) Load(ctx context.Context, table string, fields []sqlstore.Field, next func() ([]sqlstore.Cell, error)) (kept int64, err error) {
	if _, err := c.flush(ctx); err != nil {
		return 0, err
	}
	head := "INSERT INTO " + store.Quote(table) + " (" + sqlstore.FieldList(fields) + ") VALUES "
	var args arguments
	for {
		cells, err := next()
		if err != nil {
			return 0, err
		}
		for i := range cells {
			args.addCell(&cells[i], fields[i].Type)
		}
		if len(args.list) > 0 && (cells == nil || len(args.list) >= insertValues || len(args.data) >= insertBytes) {
			if err := c.insertRows(ctx, head, len(fields), &args); err != nil {
				return 0, c.db.classify(ctx, err)
			}
			kept += c.raw.changes()
			args.reset()
		}
		if cells == nil {
			return kept, nil
		}
	}
}

func (c *conn) insertRows(ctx context.Context, head string, width int, args *arguments) error {
	if rows := len(args.list) / width; c.insert.head != head || c.insert.rows != rows {
		row := "(" + strings.Repeat("?,", width-1) + "?)"
		s, err := c.raw.prepare(head + strings.Repeat(row+",", rows-1) + row)
		if err != nil {
			return err
		}
		c.insert.close()
		c.insert = preparedInsert{s, head, rows}
	}
	if err := ctx.Err(); err != nil { // the statement is short, and needs no interrupting
		return err
	}
	return c.insert.run(args)
}

// Retype puts a new column in the old one's place, since SQLite cannot change a type. The
// user's indexes on the table are made again.
func (c *conn) Retype(ctx context.Context, table, column string, from, to value.Type) error {
	var creates []string
	err := c.Select(ctx, `SELECT name, sql FROM sqlite_master WHERE type = 'index' AND tbl_name = $1 AND sql NOT NULL`, []any{table}, func(row []any) error {
		c.Queue("DROP INDEX " + store.Quote(fmt.Sprint(row[0])))
		creates = append(creates, fmt.Sprint(row[1]))
		return nil
	})
	if err != nil {
		return err
	}
	table, column = store.Quote(table), store.Quote(column)
	c.Queue("ALTER TABLE " + table + " ADD COLUMN " + widerColumn + " " + dialect.Types[to])
	if from != value.Unknown {
		if err := c.convert(ctx, table, column, from, to); err != nil {
			return err
		}
	}
	// With this setting SQLite does not check the user's views, which lack their column for a moment.
	c.Queue("PRAGMA writable_schema = ON")
	c.Queue("ALTER TABLE " + table + " DROP COLUMN " + column)
	c.Queue("ALTER TABLE " + table + " RENAME COLUMN " + widerColumn + " TO " + column)
	for _, sql := range creates {
		c.Queue(sql)
	}
	_, err = c.flush(ctx)
	_, reset := c.Exec(context.WithoutCancel(ctx), "PRAGMA writable_schema = OFF")
	return cmp.Or(err, reset)
}

// widerColumn is longer than any name that a user's column can have.
const widerColumn = "farmrun_column_that_takes_the_values_of_another_while_its_type_is_widened"

func (c *conn) convert(ctx context.Context, table, column string, from, to value.Type) error {
	if _, err := c.flush(ctx); err != nil {
		return err
	}
	update, err := c.raw.prepare("UPDATE " + table + " SET " + widerColumn + " = ? WHERE rowid = ?")
	if err != nil {
		return c.db.classify(ctx, err)
	}
	defer update.close()
	// Changing the row that a query by rowid stands on is safe.
	sql := "SELECT rowid, " + column + " FROM " + table + " WHERE " + column + " NOT NULL ORDER BY rowid"
	return c.Scan(ctx, sql, nil, []value.Type{value.Int, from}, func(cells []sqlstore.Cell) error {
		cell, err := sqlstore.Convert(cells[1], from, to)
		if err == nil {
			err = update.run(argumentsOf([]any{cell.Argument(to), cells[0].Int}))
		}
		return c.db.classify(ctx, err)
	})
}
