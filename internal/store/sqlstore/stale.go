package sqlstore

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/value"
)

// A staleTable keeps the rows that have left one table of results. It outlives that table, whose
// columns may differ each time, so it has a column for each name and type that there has been.
type staleTable struct {
	Name    string        `json:"name"`
	Columns []staleColumn `json:"columns"`
}

type staleColumn struct {
	From string     `json:"from"` // its name among the results
	SQL  string     `json:"sql"`
	Type value.Type `json:"type"`
}

func (o *owner) MoveStale(ctx context.Context, rows store.StaleRows) (moved int64, err error) {
	err = o.change(ctx, func(tx *transaction) error {
		moved = 0
		if err := tx.needTables(); err != nil {
			return err
		}
		if err := tx.upgrade(ctx); err != nil {
			return err
		}
		tx.edit()
		tx.Forgets++
		tx.rewrote = true
		move := func(where string) error {
			for _, t := range tx.Tables {
				n, err := tx.moveStale(ctx, t.Name, where)
				moved += n
				if err != nil {
					return err
				}
			}
			return nil
		}
		if err := move(fmt.Sprint("_seq > ", rows.After)); err != nil {
			return err
		}
		return tx.withMoves(ctx, func(yield func(value.ID, int64) bool) {
			for _, id := range rows.IDs {
				if !yield(id, 0) {
					return
				}
			}
		}, func(temporary string) error {
			chosen := "_id IN (SELECT id FROM " + temporary + ")"
			tx.Queue("DELETE FROM " + store.Quote(tx.Failures) + " WHERE " + chosen)
			return move(chosen)
		})
	})
	return moved, err
}

func (tx *transaction) moveStale(ctx context.Context, table, where string) (int64, error) {
	if has, err := tx.hasRows(ctx, table, where); err != nil || !has {
		return 0, err
	}
	from := tx.fields(table)
	name, to, err := tx.prepareStale(ctx, table, from)
	if err != nil {
		return 0, err
	}
	rows := " FROM " + store.Quote(table) + " WHERE " + where
	tx.Queue("INSERT INTO " + store.Quote(name) + " (" + FieldList(to) + ") SELECT " + FieldList(from) + rows)
	return tx.Exec(ctx, "DELETE"+rows)
}

// prepareStale makes or extends the stale table of a table with these fields, and returns the place of each there.
func (tx *transaction) prepareStale(ctx context.Context, table string, from []Field) (name string, to []Field, err error) {
	stale, known := tx.Stale[table]
	if !known {
		stale.Name = tx.dialect.tableName(tx.catalog, table, "_stale")
	}
	found, err := tx.presence(ctx, tx.mark(), stale.Name)
	if err != nil {
		return "", nil, err
	}
	if found[stale.Name] != ours { // its user may drop it at any time
		stale.Columns = nil
	}
	names, before := tx.dialect.namespace(), len(stale.Columns)
	for _, col := range stale.Columns {
		names.take(col.SQL)
	}
	var added []Field
	for _, f := range from {
		i := slices.IndexFunc(stale.Columns, func(col staleColumn) bool { return col.From == f.Name && col.Type == f.Type })
		if i < 0 {
			i = len(stale.Columns)
			stale.Columns = append(slices.Clip(stale.Columns), staleColumn{f.Name, names.distinct(f.Name, ""), f.Type})
			added = append(added, Field{stale.Columns[i].SQL, f.Type})
		}
		to = append(to, Field{stale.Columns[i].SQL, f.Type})
	}
	all := map[string]staleTable{}
	maps.Copy(all, tx.Stale)
	all[table], tx.Stale = stale, all
	if before > 0 {
		return stale.Name, to, tx.alter(ctx, stale.Name, nil, added)
	}
	tx.queueIf(tx.dialect.LockCreate)
	if err := tx.checkFree(ctx, tx.mark(), stale.Name); err != nil {
		return "", nil, err
	}
	return stale.Name, to, tx.execAll(ctx, tx.dialect.Create(stale.Name, tx.dialect.declareAll(added), metaFields[metaID], tx.mark()))
}

func (tx *transaction) dropStale(ctx context.Context) error {
	for _, stale := range tx.Stale {
		found, err := tx.presence(ctx, tx.mark(), stale.Name)
		if err != nil {
			return err
		}
		if found[stale.Name] == ours {
			tx.Queue("DROP TABLE " + store.Quote(stale.Name))
		}
	}
	return nil
}
