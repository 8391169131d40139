package sqlstore

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/farmrun/farmrun/internal/store"
)

// guardSQL finds the campaign's row only while the owner with this UUID and epoch has it.
const guardSQL = " WHERE name = $1 AND uuid = $2 AND epoch = $3"

var errEnded = errors.New("the campaign has been released or dropped")

const (
	warnCleaned = "some text held NUL or bytes that are not UTF-8, which are stored as U+FFFD; use a []byte field or a file to keep them exactly"
	warnRounded = "a column of floats holds whole numbers beyond 2^53, which may have been rounded; give them as text to keep every digit"
)

// A transaction is one change, made under the lock on the campaign's row. Its state is a
// copy, which becomes the owner's on commit. Whoever changes the catalog calls edit first.
type transaction struct {
	session
	state
	owner   *owner
	present map[string]presence
	edited  bool
	rewrote bool
}

// edit makes the catalog safe to change, and returns it as it was.
func (tx *transaction) edit() *catalog {
	old := tx.catalog
	tx.catalog, tx.edited = old.clone(), true
	return old
}

func (tx *transaction) warn(text string) {
	if _, known := tx.owner.warnings[text]; !known {
		tx.owner.warnings[text] = false
	}
}

// needTables returns an error if a table has been dropped or replaced.
func (tx *transaction) needTables() error {
	for _, table := range tx.tableNames() {
		if err := tx.explain(table, tx.present[table]); err != nil {
			return err
		}
	}
	return nil
}

// change runs fn in a guarded transaction.
func (o *owner) change(ctx context.Context, fn func(*transaction) error) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.ended {
		return errEnded
	}
	defer func() {
		if o.conn != nil {
			o.conn.Rollback()
		}
	}()
	idle := o.conn != nil && !o.conn.Broken()
	tx, err := o.begin(ctx)
	if err != nil && idle && o.conn.Broken() && ctx.Err() == nil {
		tx, err = o.begin(ctx) // the connection had died unseen, which says nothing of the server
	}
	if err != nil {
		return err
	}
	if err := fn(tx); err != nil {
		return err
	}
	if tx.rewrote {
		tx.Rewrites++
	}
	if tx.edited {
		tx.revision++
		tx.Queue("UPDATE "+campaignsTable+" SET catalog = $2, revision = $3 WHERE name = $1", tx.name, toJSON(tx.catalog), tx.revision)
	}
	sql, args := o.renewal()
	tx.Queue(sql, args...)
	if err := tx.Commit(ctx); err != nil {
		return err
	}
	o.state = tx.state
	return nil
}

func (o *owner) connect(ctx context.Context) error {
	if o.conn != nil && !o.conn.Broken() {
		return nil
	}
	conn, err := o.store.db.Connect(ctx, Writing)
	if err != nil {
		return err
	}
	if err := conn.Enlist(ctx, o.token); err != nil {
		conn.Close()
		return err
	}
	if o.conn != nil {
		o.conn.Close()
		select { // the token has probably been lost too
		case o.wake <- struct{}{}:
		default:
		}
	}
	o.conn = conn
	return nil
}

// begin locks the campaign's row, and learns from it whether a commit whose reply was lost
// went through.
func (o *owner) begin(ctx context.Context) (*transaction, error) {
	if err := o.connect(ctx); err != nil {
		return nil, err
	}
	c := session{o.conn, o.store}
	c.Queue(c.dialect.BeginWrite)
	for {
		tables := o.state.tableNames()
		list, args := c.dialect.presenceSQL([]any{c.name, o.uuid, o.epoch}, o.state.mark(), tables)
		list = slices.Insert(list, 0, "last_batch", "last_seq", "revision")
		row, err := c.ints(ctx, len(list), "SELECT "+strings.Join(list, ", ")+" FROM "+campaignsTable+guardSQL+c.dialect.ForUpdate, args...)
		if err != nil {
			return nil, err
		}
		if row == nil {
			return nil, fmt.Errorf("%w %q in %s", store.ErrFenced, c.name, c.db)
		}
		if row[2] == o.state.revision {
			o.state.lastBatch, o.state.lastSeq = row[0], row[1]
			return &transaction{session: c, state: o.state, owner: o, present: presences(tables, row[3:])}, nil
		}
		st, err := c.load(ctx)
		if err != nil {
			return nil, err
		}
		o.state = *st
	}
}

// repair makes again, empty, the tables that were dropped by hand, and checks the others.
func (tx *transaction) repair(ctx context.Context) error {
	for _, table := range tx.tableNames() {
		var err error
		switch tx.present[table] {
		case foreign:
			err = tx.explain(table, foreign)
		case ours:
			err = tx.verify(ctx, tx.catalog, table)
		case missing:
			if tx.edit(); table != tx.Failures {
				tx.Forgets++
				tx.rewrote = true
			}
			tx.warn(fmt.Sprintf("table %q had been dropped, so its tasks run again", table))
			err = tx.create(ctx, &tx.state, table)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
