package store

import (
	"context"
	"errors"

	"github.com/farmrun/farmrun/internal/value"
)

// A Page is results of one table in commit order, on their way to a sink. Nothing changes it
// once it is delivered.
type Page struct {
	Table   *Table
	Results []Result
}

// A Result is a stored row that owns its bytes.
type Result struct {
	Meta
	Seq, Run int64
	Cells    []byte // one value for each column, one after another
}

// Fill makes row the result, reusing its list of cells.
func (r *Result) Fill(row *Row) *Row {
	row.Meta, row.Seq, row.Run, row.Cells = r.Meta, r.Seq, r.Run, row.Cells[:0]
	for rest := r.Cells; len(rest) > 0; {
		var cell value.Value
		cell, rest, _ = value.Next(rest)
		row.Cells = append(row.Cells, cell)
	}
	return row
}

// A SinkEntry is a sink's entry in the config, with the campaign that it follows.
type SinkEntry struct {
	Dir      string
	Stage    string // if the entry serves several
	Campaign *Campaign
	Decode   func(v any) error
	Notice   func(string)
}

// An Opaque holds a value that users cannot reach. The public types sink.Batch and sink.Spec are
// defined as Opaques, and so have none of its methods: farmrun converts to fill and to read them.
type Opaque[T any] struct{ inside T }

// The types that sink.Batch and sink.Spec convert to and from.
type (
	OpaquePage  = Opaque[Page]
	OpaqueEntry = Opaque[SinkEntry]
)

// Hide returns an Opaque that holds v.
func Hide[T any](v T) Opaque[T] { return Opaque[T]{v} }

// Get returns what Hide was given.
func (o Opaque[T]) Get() T { return o.inside }

// ErrRewind is a sink.Resumer's way to ask for earlier results again. It is not a fault.
var ErrRewind = errors.New("the file must be written again")

// A Publisher is a built-in sink that mirrors the store, and shows results only when it is told to.
type Publisher interface {
	// Align makes the sink match the campaign. LastSeq must be asked again afterwards.
	Align(c *Campaign) error
	// Publish says that every result through seq was written. Unless final is set, the
	// sink may put off showing them.
	Publish(seq int64, final bool) error
}

// A Confirmer is a built-in sink whose results are safe only once Confirm has returned nil. After
// any error, all that was written since the last confirmation must be written again.
type Confirmer interface {
	Confirm(ctx context.Context) error
}
