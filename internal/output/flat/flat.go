// Package flat encodes stored rows as CSV, JSON Lines or Parquet, for exports and sinks alike.
package flat

import (
	"time"

	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/value"
)

// The formats, under the names that users give them.
const (
	CSV     = "csv"
	JSONL   = "jsonl"
	Parquet = "parquet"
)

// Options choose the columns that follow a table's own, and how values are written.
type Options struct {
	Failed bool // the rows are failures
	Meta   bool // add the bookkeeping columns
	Keys   bool // add what tells a repeated row from a new one
	Raw    bool // leave formulas in CSV unguarded
	// Signed lists the Uint columns, by index, that hold a negative number. Parquet has no
	// integer type for them.
	Signed []int
}

// An extra is a column that comes from a row's bookkeeping.
type extra struct {
	value.Column
	add func(dst []byte, r *store.Row) []byte
}

func whole(name string, get func(*store.Row) int64) extra {
	return extra{value.Column{Name: name, Type: value.Int},
		func(dst []byte, r *store.Row) []byte { return value.AppendInt(dst, get(r)) }}
}

func text(name string, get func(*store.Row) string) extra {
	return extra{value.Column{Name: name, Type: value.Text},
		func(dst []byte, r *store.Row) []byte { return value.AppendText(dst, get(r)) }}
}

func extras(t *store.Table, o Options) (all []extra) {
	id := extra{value.Column{Name: "_id", Type: value.Text}, appendID}
	seq := whole("_seq", func(r *store.Row) int64 { return r.Seq })
	replicate := whole("_replicate", func(r *store.Row) int64 { return r.Replicate })
	if o.Failed {
		all = append(all,
			text("_kind", func(r *store.Row) string { return string(r.Failure.Kind) }),
			text("_error", func(r *store.Row) string { return r.Failure.Error }),
			text("_stderr", func(r *store.Row) string { return r.Failure.Stderr }))
	}
	if o.Meta || o.Keys {
		if all = append(all, id); o.Failed {
			all = append(all, text("_host", func(r *store.Row) string { return r.Failure.Host }))
		} else {
			all = append(all, seq)
		}
	}
	if o.Meta {
		all = append(all,
			extra{value.Column{Name: "_position", Type: value.Int}, appendPosition},
			replicate,
			whole("_run", func(r *store.Row) int64 { return r.Run }),
			whole("_rank", func(r *store.Row) int64 { return int64(r.Rank) }),
			whole("_attempts", func(r *store.Row) int64 { return int64(r.Attempts) }),
			extra{value.Column{Name: "_started", Type: value.Time}, appendStarted},
			extra{value.Column{Name: "_seconds", Type: value.Float}, appendSeconds})
	}
	if o.Keys && t.Driven {
		all = append(all, text("_table", func(*store.Row) string { return t.Name }))
	}
	if len(all)+len(t.Columns) == 0 { // neither CSV nor Parquet can hold a row with no column
		all = append(all, replicate)
	}
	return all
}

func appendID(dst []byte, r *store.Row) []byte {
	var room [36]byte
	return value.AppendTextBytes(dst, r.ID.AppendString(room[:0]))
}

func appendPosition(dst []byte, r *store.Row) []byte {
	if r.Position == store.NoPosition {
		return value.AppendNull(dst)
	}
	return value.AppendInt(dst, r.Position)
}

func appendStarted(dst []byte, r *store.Row) []byte {
	return value.AppendTime(dst, time.UnixMicro(r.Started).UTC())
}

func appendSeconds(dst []byte, r *store.Row) []byte { return value.AppendFloat(dst, r.Seconds) }

// A layout is the columns of a file: the table's, then the extras.
type layout struct {
	columns []value.Column
	extras  []extra
	cells   []value.Value
	room    []byte
}

func newLayout(t *store.Table, o Options) *layout {
	l := &layout{extras: extras(t, o)}
	for _, c := range t.Columns {
		l.columns = append(l.columns, c.Column)
	}
	for _, e := range l.extras {
		l.columns = append(l.columns, e.Column)
	}
	return l
}

// spread returns one cell for each column. They last until the next call.
func (l *layout) spread(r *store.Row) []value.Value {
	if len(l.extras) == 0 {
		return r.Cells
	}
	l.cells, l.room = append(l.cells[:0], r.Cells...), l.room[:0]
	for _, e := range l.extras {
		start := len(l.room)
		l.room = e.add(l.room, r)
		l.cells = append(l.cells, l.room[start:])
	}
	return l.cells
}

// distinctNames returns the columns' names for a format that cannot repeat one. Bookkeeping
// columns and parameters keep theirs, and a result gives way.
func (l *layout) distinctNames() []string {
	names := make([]string, len(l.columns))
	used, seen := map[string]bool{}, map[string]bool{}
	for i, c := range l.columns {
		clean, _ := value.CleanText([]byte(c.Name))
		names[i] = string(clean)
		used[names[i]] = true
	}
	for _, e := range l.extras {
		seen[e.Name] = true
	}
	for i, name := range names[:len(names)-len(l.extras)] {
		if seen[name] {
			for used[names[i]] {
				names[i] += "_result"
			}
			used[names[i]] = true
		}
		seen[name] = true
	}
	return names
}
