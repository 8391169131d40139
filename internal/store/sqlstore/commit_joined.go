package sqlstore

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/farmrun/farmrun/internal/store"
)

var errNewColumns = errors.New("the batch changes the tables")

// commitJoined stores a member's batch without ever waiting for this process while it holds a lock.
// The rows go to temporary tables first. The guard, their move and the COMMIT then take one round trip.
// On any doubt but about the connection, the usual way finds the cause.
func (o *owner) commitJoined(ctx context.Context, b *store.Batch) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.ended {
		return errEnded
	}
	p, err := newPlan(o.state.catalog, o.store.dialect, o.store.name, b, map[int]string{})
	if err != nil || p.changed || o.state.format < format {
		return errors.Join(errNewColumns, err)
	}
	if err := o.connect(ctx); err != nil {
		return err
	}
	defer o.conn.Rollback()
	later := &deferredConn{session: session{o.conn, o.store.location}}
	later.Conn.Queue(later.dialect.BeginWrite)
	tx := &transaction{session: session{later, later.location}, state: o.state, member: o.lease.run}
	tx.lastSeq = 0 // the rows' numbers count from the campaign's last, which is known only under the lock
	l := loader{tx, p, allAtOnce}
	err = l.storeResults(ctx)
	if err == nil {
		err = l.storeRest(ctx, 0)
	}
	if err != nil {
		return err
	}
	c := later.session
	present, args := c.dialect.presenceSQL([]any{c.name, tx.uuid, tx.epoch, tx.revision}, tx.mark(), tx.tableNames())
	c.require(1, "SELECT 1 FROM "+campaignsTable+guardSQL+" AND revision = $4 AND "+strings.Join(present, " = 1 AND ")+" = 1 FOR UPDATE", args...)
	c.require(1, "SELECT 1 FROM "+leasesTable+memberSQL+" AND version < $4 FOR UPDATE", c.name, tx.token, tx.member, b.Number)
	for _, queue := range later.statements {
		queue()
	}
	o.receipts.note(tx.stored, tx.warnings)
	_, err = c.Exec(ctx, "COMMIT")
	return err
}

// A deferredConn loads rows into temporary tables, and keeps the statements that would change the real ones for later.
type deferredConn struct {
	session
	statements []func()
}

func (d *deferredConn) Queue(sql string, args ...any) {
	d.statements = append(d.statements, func() { d.Conn.Queue(sql, args...) })
}

func (d *deferredConn) Load(ctx context.Context, table string, fields []Field, next func() ([]Cell, error)) (int64, error) {
	declared := strings.Join(d.dialect.declareAll(fields), ", ")
	temporary := fmt.Sprintf("farmrun_batch_%016x", xxh3.HashString(declared))
	d.Conn.Queue("CREATE TEMPORARY TABLE IF NOT EXISTS " + temporary + " (" + declared + ") ON COMMIT DELETE ROWS")
	rows, err := d.Conn.Load(ctx, temporary, fields, next)
	values, args := make([]string, len(fields)), []any(nil)
	for i, f := range fields {
		values[i] = store.Quote(f.Name)
	}
	if i := slices.Index(fields, seqField); i >= 0 {
		values[i], args = "_seq + (SELECT last_seq FROM "+campaignsTable+" WHERE name = $1)", []any{d.name}
	}
	sql := "INSERT INTO " + store.Quote(table) + " (" + FieldList(fields) + ") SELECT " + strings.Join(values, ", ") + " FROM " + temporary + " RETURNING 1"
	d.statements = append(d.statements, func() { d.require(rows, sql, args...) })
	return rows, err
}
