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
	// usesDefaults says that the tables' defaults have been checked.
	usesDefaults bool
	warnings     []string
}

// edit makes the catalog safe to change, and returns it as it was.
func (tx *transaction) edit() *catalog {
	old := tx.catalog
	tx.catalog, tx.edited = old.clone(), true
	return old
}

func (tx *transaction) warn(text string) { tx.warnings = append(tx.warnings, text) }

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
	if o.stages.suspend() {
		o.alone = false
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
	if err := tx.conclude(ctx); err != nil {
		return err
	}
	o.stages.resume(o.state)
	return nil
}

// conclude commits. The caller holds the owner's lock.
func (tx *transaction) conclude(ctx context.Context) error {
	o := tx.owner
	for _, text := range tx.warnings { // now, since the reply may be lost
		if _, known := o.warnings[text]; !known {
			o.warnings[text] = false
		}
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

// connect makes sure of a connection, and that no other session of this owner's holds locks.
func (o *owner) connect(ctx context.Context) error {
	if o.conn == nil || o.conn.Broken() {
		conn, err := o.store.db.Connect(ctx, Writing)
		if err != nil {
			return err
		}
		if o.conn != nil {
			o.conn.Close()
			select { // the token has probably been lost too
			case o.wake <- struct{}{}:
			default:
			}
		}
		o.conn, o.alone = conn, false
	}
	if o.alone {
		return nil
	}
	o.stages.closeIdle()
	err := o.conn.Enlist(ctx, o.token, true)
	o.alone = err == nil
	return err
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
		tx := &transaction{session: c, state: o.state, owner: o}
		found, err := tx.guard(ctx)
		if err != nil {
			return nil, err
		}
		if found.revision == o.state.revision {
			tx.progress, o.state.progress = found, found
			return tx, nil
		}
		st, err := c.load(ctx)
		if err != nil {
			return nil, err
		}
		o.state = *st
	}
}

// guard locks and reads the campaign's row, and notes which tables are present.
func (tx *transaction) guard(ctx context.Context) (progress, error) {
	tables := tx.tableNames()
	list, args := tx.dialect.presenceSQL([]any{tx.name, tx.owner.uuid, tx.owner.epoch}, tx.mark(), tables)
	list = slices.Insert(list, 0, "last_batch", "last_seq", "revision")
	row, err := tx.ints(ctx, len(list), "SELECT "+strings.Join(list, ", ")+" FROM "+campaignsTable+guardSQL+tx.dialect.ForUpdate, args...)
	if err != nil {
		return progress{}, err
	}
	if row == nil {
		return progress{}, fmt.Errorf("%w %q in %s", store.ErrFenced, tx.name, tx.db)
	}
	tx.present = presences(tables, row[3:])
	return progress{lastBatch: row[0], lastSeq: row[1], revision: row[2]}, nil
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
