package sqlstore

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/farmrun/farmrun/internal/store"
)

// guardSQL finds the campaign's row only while the owner with this UUID and epoch has it.
const guardSQL = " WHERE name = $1 AND uuid = $2 AND epoch = $3"

const warnCleaned = "some text held NUL or bytes that are not UTF-8, which are spelt out, as in \\xb0; use a []byte field or a file to keep them exactly"

// A transaction is one change, made under the lock on the campaign's row. Its state is a
// copy, which becomes the owner's on commit. Whoever changes the catalog calls edit first.
type transaction struct {
	session
	state
	member     int64 // the run, if it is joined
	present    map[string]presence
	edited     bool        // the catalog
	rewrote    bool        // stored rows
	stored     batchCounts // zero unless it stores a batch
	warnings   []string
	committing bool // its COMMIT may have been sent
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
		if err := tx.presenceError(table, tx.present[table]); err != nil {
			return err
		}
	}
	return nil
}

// guard locks and reads the campaign's row, and notes which tables are present. It fails with
// store.ErrFenced if a later run has taken the campaign.
func (tx *transaction) guard(ctx context.Context) (counters, error) {
	tables := tx.tableNames()
	list, args := tx.dialect.presenceSQL([]any{tx.name, tx.uuid, tx.epoch}, tx.mark(), tables)
	list = slices.Insert(list, 0, "last_batch", "last_seq", "revision")
	row, err := tx.ints(ctx, len(list), "SELECT "+strings.Join(list, ", ")+" FROM "+campaignsTable+guardSQL+tx.dialect.ForUpdate, args...)
	if err != nil {
		return counters{}, err
	}
	if row == nil {
		return counters{}, fmt.Errorf("%w %q in %s", store.ErrFenced, tx.name, tx.db)
	}
	tx.present = presences(tables, row[3:])
	found := counters{lastBatch: row[0], lastSeq: row[1], revision: row[2]}
	if tx.member == 0 {
		return found, nil
	}
	row, err = tx.ints(ctx, 1, "SELECT version FROM "+leasesTable+memberSQL+tx.dialect.ForUpdate, tx.name, tx.token, tx.member)
	if err != nil || row == nil {
		return counters{}, cmp.Or(err, store.ErrExpelled)
	}
	found.lastBatch = row[0]
	return found, nil
}

// commit saves the catalog if it was edited, and commits.
func (tx *transaction) commit(ctx context.Context) error {
	if tx.rewrote {
		tx.Rewrites++
	}
	if tx.edited {
		tx.revision++
		tx.Queue("UPDATE "+campaignsTable+" SET catalog = $2, revision = $3 WHERE name = $1", tx.name, tx.dialect.spell(toJSON(tx.catalog)), tx.revision)
	}
	tx.committing = true
	return tx.Commit(ctx)
}

// repair makes again, empty, the tables that were dropped by hand, and checks the others.
func (tx *transaction) repair(ctx context.Context) error {
	for _, table := range tx.tableNames() {
		var err error
		switch tx.present[table] {
		case foreign:
			err = tx.presenceError(table, foreign)
		case ours:
			err = tx.verify(ctx, tx.catalog, table)
		case missing:
			tx.edit()
			if table != tx.Failures {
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
