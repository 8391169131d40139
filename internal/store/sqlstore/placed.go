package sqlstore

import (
	"context"
	"encoding/binary"
	"errors"
	"slices"
	"strconv"

	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/value"
)

// The stored positions are those of the last run's sweep. A reader may write nothing, so under
// another sweep it works the positions out as it reads, and fetches rows by Dialect.RowKey.

const (
	placedAtOnce  = 1 << 19 // rows; each such part may cost a walk through the sweep
	fetchedAtOnce = 1 << 12
)

func (s *campaignStore) Under(sweep store.Sweep) store.Store {
	return &campaignStore{location: s.location, reader: s.reader, sweep: sweep}
}

// otherSweep returns the store's sweep, or nil where the stored positions hold for it.
func (s *campaignStore) otherSweep(st *state) store.Sweep {
	if s.sweep == nil || st.Definition.Driven || s.sweep.Fingerprint(st.Definition) == st.Sweep {
		return nil
	}
	return s.sweep
}

// A rowSet is the rows of one table that a WHERE clause, if any, selects.
type rowSet struct {
	table, where string
	args         []any
}

// place calls each with the position in the sweep of every row, and its value of key, which is a bigint in SQL.
func (v *snapshot) place(ctx context.Context, sweep store.Sweep, rows rowSet, key string, each func(p store.Place, key int64) error) error {
	var places []store.Place
	var keys []int64
	flush := func() error {
		err := sweep.Place(ctx, v.describe(v.name), places)
		for i := 0; i < len(places) && err == nil; i++ {
			err = each(places[i], keys[i])
		}
		places, keys = places[:0], keys[:0]
		return err
	}
	sql := "SELECT _id, _position, " + key + " FROM " + store.Quote(rows.table) + rows.where
	err := v.Scan(ctx, sql, rows.args, []value.Type{ID, value.Int, value.Int}, func(c []Cell) error {
		places, keys = append(places, store.Place{ID: value.ID(c[0].Data), Position: position(&c[1])}), append(keys, c[2].Int)
		if len(places) < placedAtOnce {
			return nil
		}
		return flush()
	})
	if err != nil {
		return err
	}
	return flush()
}

// countRows returns how many rows of a table are inside the sweep, and how many it has.
func (v *snapshot) countRows(ctx context.Context, sweep store.Sweep, table string) (inside, all int64, err error) {
	if sweep == nil {
		got, err := v.ints(ctx, 2, "SELECT count(_position), count(*) FROM "+store.Quote(table))
		if err != nil {
			return 0, 0, err
		}
		return got[0], got[1], nil
	}
	err = v.place(ctx, sweep, rowSet{table: table}, "CAST(0 AS bigint)", func(p store.Place, _ int64) error {
		all++
		if p.Position != store.NoPosition {
			inside++
		}
		return nil
	})
	return inside, all, err
}

// scanPlaced scans the rows inside the sweep in its order, and then, if asked, the others by
// identity. The fields must include _position, whose cell gets the position in the sweep. It
// returns how many rows it has left out.
func (v *snapshot) scanPlaced(ctx context.Context, sweep store.Sweep, rows rowSet, outside bool, fields []Field, each func([]Cell) error) (leftOut int64, err error) {
	const firstOutside = 1 << 63
	sorter := keySorter{runLength: placedAtOnce}
	defer func() { err = errors.Join(err, sorter.close()) }()
	err = v.place(ctx, sweep, rows, v.dialect.RowKey, func(p store.Place, key int64) error {
		switch {
		case p.Position != store.NoPosition:
			return sorter.add(sortKey{uint64(p.Position), key})
		case outside:
			return sorter.add(sortKey{firstOutside | binary.BigEndian.Uint64(p.ID[:])>>1, key})
		}
		leftOut++
		return nil
	})
	if err != nil {
		return 0, err
	}
	v.queueIf(v.dialect.PreferRanges)
	sql, at := v.dialect.ByKeys(FieldList(fields), store.Quote(rows.table)), slices.Index(fields, metaFields[metaPosition])
	return leftOut, sorter.each(fetchedAtOnce, func(keys []sortKey) error {
		list := []byte{'['}
		for _, k := range keys {
			list = append(strconv.AppendInt(list, k.row, 10), ',')
		}
		list[len(list)-1] = ']'
		return v.Scan(ctx, sql, []any{string(list)}, FieldTypes(fields), func(c []Cell) error {
			c[at] = Cell{Null: keys[0].order >= firstOutside, Int: int64(keys[0].order)}
			keys = keys[1:]
			return each(c)
		})
	})
}
