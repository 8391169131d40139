package sqlstore

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/value"
)

// A selection is what a scan wants, beyond its filter.
type selection struct {
	where          string
	order          string
	cells          bool
	encoded        bool
	noMeta         bool
	seq            bool
	timing, stderr bool
	only           func(*store.Column) bool
	// window, if set, orders the rows in place of the database.
	window *window
	// placed, if set, scans in place of a query with the order.
	placed func(rows rowSet, fields []Field, each func([]Cell) error) error
}

// needs reports whether the shape's ith field must be fetched.
func (want selection) needs(s *shape, i int) bool {
	switch {
	case i >= s.first:
		return want.cells && (want.only == nil || want.only(&s.Columns[s.columns[i-s.first]].Column))
	case i == metaID || i == metaReplicate || i == metaAttempts:
		return !want.noMeta
	case i < metaEnd || i == s.from:
		return !want.noMeta || want.timing || i == metaPosition
	case i == s.stderr:
		return want.stderr
	case s.failures && i < metaEnd+len(failureFields):
		return !want.noMeta || want.stderr
	case s.usage != 0 && i >= s.usage:
		return !want.noMeta
	case s.fields[i] == seqField:
		return !want.noMeta || want.seq
	}
	return s.fields[i] != encodedField || want.encoded
}

func (s *campaignStore) Read(ctx context.Context, q store.Query, begin func(*store.Table) error, row func(*store.Row) error) error {
	if q.BySeq && !q.Failures && len(s.allOwners()) > 0 {
		// An index only saves time, so its errors are left to the read.
		_ = s.reader.connected(ctx, func(c session) error { return s.indexer.update(ctx, c, q.Function) })
	}
	var out stream
	return s.reader.stream(ctx, &out, func(v *snapshot) error {
		t, err := v.lookup(q.Function)
		if err != nil {
			return err
		}
		shape := v.shape(t, q.Failures)
		if err := s.presenceError(shape.table, v.present[shape.table]); err != nil {
			return err
		}
		if err := v.checkConditions(q.Where); err != nil {
			return err
		}
		f, err := newFilter(shape, q.Where)
		if err != nil {
			return err
		}
		if begin != nil {
			table := v.describeTable(t, q.Failures)
			if err := once(&out, tableKey, begin)(&table); err != nil {
				return err
			}
		}
		sweep := s.otherSweep(v.state)
		scan := func(part selection) error {
			part.cells, part.encoded = !q.Encoded && !q.NoCells, q.Encoded && t.Driven && !q.Failures
			part.noMeta, part.seq = q.NoMeta, q.Seq || q.BySeq
			part.timing, part.stderr, part.only = q.Timing, q.Stderr, q.Only
			return v.scanRows(ctx, shape, f, part, once(&out, rowKey, row))
		}
		switch {
		case q.BySeq:
			return v.scanBySeq(q, scan)
		case q.AnyOrder && q.Outside:
			return scan(selection{})
		case sweep != nil:
			return scan(v.placedSelection(ctx, q, sweep))
		case q.AnyOrder:
			return scan(selection{where: "_position IS NOT NULL"})
		}
		return v.scanByPosition(ctx, q, shape, scan)
	})
}

func (v *snapshot) scanBySeq(q store.Query, scan func(selection) error) error {
	if q.Failures || q.After >= min(q.Through, v.lastSeq) {
		return nil
	}
	v.queueIf(v.dialect.PreferRanges)
	return scan(selection{where: fmt.Sprintf("_seq > %d AND _seq <= %d", q.After, q.Through), order: "_seq"})
}

func (v *snapshot) placedSelection(ctx context.Context, q store.Query, sweep store.Sweep) selection {
	return selection{placed: func(rows rowSet, fields []Field, each func([]Cell) error) error {
		leftOut, err := v.scanPlaced(ctx, sweep, rows, q.Outside, fields, each)
		if q.LeftOut != nil {
			*q.LeftOut = leftOut
		}
		return err
	}}
}

func (v *snapshot) scanByPosition(ctx context.Context, q store.Query, s *shape, scan func(selection) error) (err error) {
	var w *window
	unplaced := []int64{0}
	if !q.Failures && len(q.Where) == 0 {
		w, unplaced[0], err = v.openWindow(ctx, s)
	} else if q.LeftOut != nil {
		where, args := s.scope([]string{"_position IS NULL"}, nil)
		unplaced, err = v.ints(ctx, 1, "SELECT count(*) FROM "+store.Quote(s.table)+where, args...)
	}
	v.queueIf(v.dialect.PreferSort)
	rest := selection{where: "_position IS NOT NULL", order: "_position"}
	if w != nil {
		for _, where := range w.passes {
			if err := scan(selection{where: where, window: w}); err != nil {
				return err
			}
		}
		rest.where = fmt.Sprint("_position >= ", w.next)
	}
	if err == nil && (w == nil || w.next < w.end) {
		err = scan(rest)
	}
	switch {
	case err != nil:
	case q.Outside:
		return scan(selection{where: "_position IS NULL", order: "_id"})
	case q.LeftOut != nil:
		*q.LeftOut = unplaced[0]
	}
	return err
}

// indexEvery is how many results may be committed between two calls of IndexSeq, and so the
// most rows beyond its range that a read by sequence number looks at.
const indexEvery = 50_000

// A seqIndexer indexes _seq in the owner's process, and only in tables that are read by it, so
// that a run without sinks pays nothing.
type seqIndexer struct {
	mu      sync.Mutex
	indexed map[string]int64 // for each table, the last sequence number that IndexSeq has seen
}

func (x *seqIndexer) update(ctx context.Context, c session, function string) error {
	st, err := c.load(ctx)
	if err != nil {
		return err
	}
	t, err := st.lookup(function)
	if err != nil {
		return err
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	if st.lastSeq < x.indexed[t.Name]+indexEvery {
		return nil
	}
	x.indexed[t.Name] = st.lastSeq
	if found, err := c.presence(ctx, st.mark(), t.Name); err != nil || found[t.Name] != ours {
		return err
	}
	return c.IndexSeq(ctx, t.Name)
}

// scope returns a WHERE clause for these conditions and, among failures, for the function.
func (s *shape) scope(conditions []string, args []any) (string, []any) {
	conditions, args = slices.Clone(conditions), slices.Clone(args)
	switch {
	case s.failures && s.Driven:
		args = append(args, cleanName(s.Function))
		conditions = append(conditions, fmt.Sprint("_function = $", len(args)))
	case s.failures:
		conditions = append(conditions, "_function IS NULL")
	case len(conditions) == 0:
		return "", args
	}
	return " WHERE " + strings.Join(conditions, " AND "), args
}

func (c session) scanRows(ctx context.Context, s *shape, f *filter, want selection, each func(*store.Row) error) error {
	if f.never {
		return nil
	}
	var fields []Field
	var places []int
	for i, field := range s.fields {
		if want.needs(s, i) || f.reads(i) {
			fields, places = append(fields, field), append(places, i)
		}
	}
	conditions := f.sql
	if want.where != "" {
		conditions = append(slices.Clone(conditions), want.where)
	}
	where, args := s.scope(conditions, f.args)
	sql := "SELECT " + FieldList(fields) + " FROM " + store.Quote(s.table) + where
	switch {
	case want.order == "":
	case want.order != seqField.Name && c.dialect.Sorted != nil:
		sql = c.dialect.Sorted(FieldList(fields), store.Quote(s.table), where, want.order)
	default:
		sql += " ORDER BY " + want.order
	}
	d, cells := decoder{shape: s, want: want}, slices.Repeat([]Cell{null}, len(s.fields))
	give := func(fetched []Cell) error {
		for i, place := range places {
			cells[place] = fetched[i]
		}
		if s.nans != 0 && !cells[s.nans].Null {
			if err := s.restoreNaNs(cells); err != nil {
				d.row.Position = position(&cells[metaPosition])
				return d.damaged(s.fields[s.nans], err)
			}
		}
		if s.emptyShapes != 0 && !cells[s.emptyShapes].Null {
			if err := s.restoreShapes(cells); err != nil {
				d.row.Position = position(&cells[metaPosition])
				return d.damaged(s.fields[s.emptyShapes], err)
			}
		}
		if ok, err := f.passes(cells); err != nil || !ok {
			return err
		}
		if err := d.decode(cells); err != nil {
			return err
		}
		return each(&d.row)
	}
	if want.placed != nil {
		return want.placed(rowSet{s.table, where, args}, fields, give)
	}
	if want.window != nil {
		at := slices.Index(places, metaPosition)
		return c.Scan(ctx, sql, args, FieldTypes(fields), func(row []Cell) error { return want.window.add(row[at].Int, row, give) })
	}
	return c.Scan(ctx, sql, args, FieldTypes(fields), give)
}

// A decoder makes Rows of cells.
type decoder struct {
	shape   *shape
	want    selection
	row     store.Row
	scratch []byte
}

func (d *decoder) decode(c []Cell) error {
	s, r := d.shape, &d.row
	r.Position = position(&c[metaPosition])
	if !d.want.noMeta || d.want.timing {
		r.Run, r.Rank = c[metaRun].Int, int32(c[metaRank].Int)
		r.Started, r.Seconds = c[metaStarted].Int, c[metaSeconds].Float
		r.From = 0
		if s.from != 0 && !c[s.from].Null {
			r.From = c[s.from].Int
		}
	}
	if !d.want.noMeta {
		r.ID, r.Replicate, r.Attempts = value.ID(c[metaID].Data), c[metaReplicate].Int, int32(c[metaAttempts].Int)
		r.Usage = store.Usage{}
		if s.usage != 0 && !c[s.usage].Null {
			r.Usage = store.Usage{Memory: c[s.usage].Int, CPUSeconds: c[s.usage+1].Float}
		}
	}
	if s.stderr != 0 {
		r.Usage.Stderr = string(c[s.stderr].Data)
	}
	if own := c[metaEnd:]; s.failures {
		r.Failure = event.Failure{Kind: event.FailureKind(own[0].Data), Error: string(own[1].Data), Stderr: string(own[2].Data), Host: string(own[3].Data)}
		if s.out != 0 && !c[s.out].Null {
			r.Failure.Out = string(c[s.out].Data)
		}
	} else {
		r.Seq = own[0].Int
	}
	var err error
	if d.want.encoded {
		r.Encoded, _, err = value.Next(c[metaEnd+1].Data)
		if err != nil {
			return d.damaged(encodedField, err)
		}
	}
	if !d.want.cells {
		return nil
	}
	if s.signs != 0 && !c[s.signs].Null {
		s.restoreSigns(c)
	}
	r.Cells, d.scratch = r.Cells[:0], d.scratch[:0]
	for i := s.first; i < len(c); i++ {
		start := len(d.scratch)
		d.scratch, err = c[i].appendValue(d.scratch, s.fields[i].Type)
		if err != nil {
			return d.damaged(s.fields[i], err)
		}
		r.Cells = append(r.Cells, d.scratch[start:len(d.scratch):len(d.scratch)])
	}
	return nil
}

func (d *decoder) damaged(f Field, err error) error {
	return fmt.Errorf("column %q of table %q cannot be read at _position %d: %w; correct or delete that row", f.Name, d.shape.table, d.row.Position, err)
}
