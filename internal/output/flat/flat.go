// Package flat encodes stored rows as CSV, JSON Lines or Parquet, for exports and sinks alike.
package flat

import (
	"io"
	"time"

	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/value"
)

// The formats, under the names that users give them.
const (
	CSV     = "csv"
	JSONL   = "jsonl"
	Parquet = "parquet"
	// Columns is for farmrun.load in Python, and is no promise to users.
	Columns = "columns"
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
	// NoHeader is for CSV lines that continue a file.
	NoHeader bool
	// MaxWrite is the most bytes of whole lines in one write, apart from a single longer line.
	MaxWrite int
}

// A Writer writes the rows of one table. Its output is complete after Close.
type Writer interface {
	Write(*store.Row) error
	Close() error
}

// NewWriter starts a file in one of the formats.
func NewWriter(w io.Writer, format string, t *store.Table, o Options) Writer {
	switch format {
	case Parquet:
		return newParquetWriter(w, t, o)
	case Columns:
		return newColumnWriter(w, t, o)
	}
	return newLineWriter(w, format, t, o)
}

// An extra is a column that comes from a row's bookkeeping.
type extra struct {
	value.Column
	add func(dst []byte, r *store.Row) []byte
}

func intColumn(name string, get func(*store.Row) int64) extra {
	return extra{value.Column{Name: name, Type: value.Int},
		func(dst []byte, r *store.Row) []byte { return value.AppendInt(dst, get(r)) }}
}

func textColumn(name string, get func(*store.Row) string) extra {
	return extra{value.Column{Name: name, Type: value.Text},
		func(dst []byte, r *store.Row) []byte { return value.AppendText(dst, get(r)) }}
}

func extras(t *store.Table, o Options) (all []extra) {
	id := extra{value.Column{Name: "_id", Type: value.Text}, appendID}
	seq := intColumn("_seq", func(r *store.Row) int64 { return r.Seq })
	replicate := intColumn("_replicate", func(r *store.Row) int64 { return r.Replicate })
	if o.Failed {
		all = append(all,
			textColumn("_kind", func(r *store.Row) string { return string(r.Failure.Kind) }),
			textColumn("_error", func(r *store.Row) string { return r.Failure.Error }),
			textColumn("_stderr", func(r *store.Row) string { return r.Failure.Stderr }))
	}
	if o.Meta || o.Keys {
		all = append(all, id)
		if o.Failed {
			all = append(all, textColumn("_host", func(r *store.Row) string { return r.Failure.Host }))
		} else {
			all = append(all, seq)
		}
	}
	if o.Meta {
		all = append(all,
			extra{value.Column{Name: "_position", Type: value.Int}, appendPosition},
			replicate,
			intColumn("_run", func(r *store.Row) int64 { return r.Run }),
			intColumn("_rank", func(r *store.Row) int64 { return int64(r.Rank) }),
			intColumn("_attempts", func(r *store.Row) int64 { return int64(r.Attempts) }),
			extra{value.Column{Name: "_started", Type: value.Time}, appendStarted},
			extra{value.Column{Name: "_seconds", Type: value.Float}, appendSeconds})
	}
	if o.Meta && t.Measured {
		all = append(all,
			extra{value.Column{Name: store.MemoryColumn, Type: value.Int}, appendMemory},
			extra{value.Column{Name: store.CPUColumn, Type: value.Float}, appendCPUSeconds})
	}
	if o.Keys && (t.Driven || t.Stage) {
		all = append(all, textColumn("_table", func(*store.Row) string { return t.Name }))
	}
	if len(all)+len(t.Columns) == 0 { // neither CSV nor Parquet can hold a row with no column
		all = append(all, replicate)
	}
	return all
}

func appendID(dst []byte, r *store.Row) []byte {
	var scratch [36]byte
	return value.AppendTextBytes(dst, r.ID.AppendString(scratch[:0]))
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

func appendMemory(dst []byte, r *store.Row) []byte {
	if r.Usage.Memory == 0 {
		return value.AppendNull(dst)
	}
	return value.AppendInt(dst, r.Usage.Memory)
}

func appendCPUSeconds(dst []byte, r *store.Row) []byte {
	if r.Usage.Memory == 0 {
		return value.AppendNull(dst)
	}
	return value.AppendFloat(dst, r.Usage.CPUSeconds)
}

// A layout is the columns of a file: the table's, then the extras.
type layout struct {
	columns []value.Column
	extras  []extra
	cells   []value.Value
	scratch []byte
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

// cellsOf returns one cell for each column. They last until the next call.
func (l *layout) cellsOf(r *store.Row) []value.Value {
	if len(l.extras) == 0 {
		return r.Cells
	}
	l.cells, l.scratch = append(l.cells[:0], r.Cells...), l.scratch[:0]
	for _, e := range l.extras {
		start := len(l.scratch)
		l.scratch = e.add(l.scratch, r)
		l.cells = append(l.cells, l.scratch[start:])
	}
	return l.cells
}

// Keys returns the keys under which JSON Lines has a table's columns.
func Keys(t *store.Table) []string { return newLayout(t, Options{}).distinctNames()[:len(t.Columns)] }

// distinctNames returns the columns' names for a format that cannot repeat one. Bookkeeping
// columns and parameters keep theirs, and a result gets a suffix.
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
