package sqlstore

import (
	"context"
	"iter"
	"maps"
	"strings"

	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/value"
)

func position(c *Cell) int64 {
	if c.Null {
		return store.NoPosition
	}
	return c.Int
}

func (o *owner) Known(ctx context.Context, each func(store.Known)) error {
	var out stream
	give := once(&out, knownKey, func(k store.Known) error {
		each(k)
		return nil
	})
	scan := func(v *snapshot) error { return out.try(v.revision, func() error { return v.scanKnown(ctx, give) }) }
	if o.lease.joined { // others must go on committing
		return o.view(ctx, scan)
	}
	return o.change(ctx, func(tx *transaction) error { return scan(&snapshot{tx.session, &tx.state, tx.present}) })
}

func (v *snapshot) scanKnown(ctx context.Context, each func(store.Known) error) error {
	for _, table := range v.ownTables(v.present) {
		failed, fields := table == v.Failures, []Field{metaFields[metaID], metaFields[metaPosition]}
		if failed {
			fields = append(fields, metaFields[metaRun])
		}
		err := v.Scan(ctx, "SELECT "+FieldList(fields)+" FROM "+store.Quote(table), nil, FieldTypes(fields), func(c []Cell) error {
			k := store.Known{ID: value.ID(c[0].Data), Position: position(&c[1]), Failed: failed}
			if failed {
				k.Run = c[2].Int
			}
			return each(k)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

type move struct {
	id value.ID
	to int64
}

// movesTable is a temporary table of moves, for a statement to join with.
const movesTable = "farmrun_moves"

// withMoves fills movesTable, calls use with its name if it has any rows, and drops it.
func (tx *transaction) withMoves(ctx context.Context, moves iter.Seq2[value.ID, int64], use func(temporary string) error) error {
	const perLoad = 1 << 16
	fields := []Field{{"id", ID}, {"place", value.Int}}
	temporary := tx.dialect.Temporary + "." + movesTable
	cells := make([]Cell, len(fields))
	var chunk []move
	created := false
	flush := func() error {
		if !created {
			tx.Queue("CREATE TEMPORARY TABLE " + movesTable + " (" + strings.Join(tx.dialect.declareAll(fields), ", ") + ")")
			created = true
		}
		rest := chunk
		chunk = chunk[:0]
		_, err := tx.Load(ctx, movesTable, fields, func() ([]Cell, error) {
			if len(rest) == 0 {
				return nil, nil
			}
			cells[0].Data, cells[1] = rest[0].id[:], Cell{Null: rest[0].to == store.NoPosition, Int: rest[0].to}
			rest = rest[1:]
			return cells, nil
		})
		return err
	}
	for id, to := range moves {
		chunk = append(chunk, move{id, to})
		if len(chunk) == perLoad {
			if err := flush(); err != nil {
				return err
			}
		}
	}
	if !created && len(chunk) == 0 {
		return nil
	}
	if err := flush(); err != nil {
		return err
	}
	tx.Queue("ANALYZE " + temporary)
	if err := use(temporary); err != nil {
		return err
	}
	tx.Queue("DROP TABLE " + temporary)
	return nil
}

func (o *owner) Renumber(ctx context.Context, sweep string, total int64, moves iter.Seq2[value.ID, int64]) error {
	return o.change(ctx, func(tx *transaction) error {
		tx.edit()
		tx.Sweep, tx.Total = sweep, total
		if moves == nil {
			return nil
		}
		return tx.withMoves(ctx, moves, func(temporary string) error {
			for _, table := range tx.ownTables(tx.present) {
				tx.Queue("UPDATE " + store.Quote(table) + " AS t SET _position = m.place FROM " + temporary + " AS m WHERE t._id = m.id")
			}
			return nil
		})
	})
}

func (o *owner) Forget(ctx context.Context, where []store.Condition) (results, failures int64, err error) {
	err = o.change(ctx, func(tx *transaction) error {
		results, failures = 0, 0
		if err := tx.checkConditions(where); err != nil {
			return err
		}
		for _, s := range tx.shapes() {
			if tx.present[s.table] != ours {
				continue
			}
			n, err := tx.forget(ctx, s, where)
			if err != nil {
				return err
			}
			if s.failures {
				failures += n
			} else {
				results += n
			}
		}
		if results+failures > 0 {
			tx.edit()
			tx.Forgets++
			tx.rewrote = true
		}
		return nil
	})
	if err != nil {
		return 0, 0, err
	}
	return results, failures, nil
}

func (tx *transaction) forget(ctx context.Context, s *shape, where []store.Condition) (removed int64, err error) {
	f, err := newFilter(s, where)
	if err != nil || f.never {
		return 0, err
	}
	if len(f.tests) == 0 {
		clause, args := s.scope(f.sql, f.args)
		return tx.Exec(ctx, "DELETE FROM "+store.Quote(s.table)+clause, args...)
	}
	ids := map[value.ID]int64{} // as moves, whose positions do not matter
	err = tx.scanRows(ctx, s, f, selection{}, func(r *store.Row) error {
		ids[r.ID] = 0
		return nil
	})
	if err != nil {
		return 0, err
	}
	err = tx.withMoves(ctx, maps.All(ids), func(temporary string) (err error) {
		removed, err = tx.Exec(ctx, "DELETE FROM "+store.Quote(s.table)+" WHERE _id IN (SELECT id FROM "+temporary+")")
		return err
	})
	return removed, err
}

func (tx *transaction) dropTables() {
	for _, table := range tx.ownTables(tx.present) {
		tx.Queue("DROP TABLE " + store.Quote(table))
	}
}
