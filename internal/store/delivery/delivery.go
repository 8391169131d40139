// Package delivery is the inside of sink.Batch and sink.Spec, and what the built-in sinks
// offer beyond sink.Sink. It lets farmrun fill those types while their API shows none of this.
package delivery

import (
	"context"
	"errors"

	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/value"
)

// Package sink sets these as it is initialised. The any is a sink.Batch or a sink.Spec.
var (
	WrapBatch   func(Page) any
	UnwrapBatch func(any) Page
	WrapSpec    func(Entry) any
	UnwrapSpec  func(any) Entry
)

// An Entry is a sink's entry in the config, with the campaign that it follows.
type Entry struct {
	Dir      string
	Campaign *store.Campaign
	Decode   func(v any) error
	Notice   func(string)
}

// A Page is results of one table in commit order. Nothing changes it once it is delivered.
type Page struct {
	Table   *store.Table
	Results []Result
}

// A Result is a stored row that owns its bytes.
type Result struct {
	store.Meta
	Seq, Run int64
	Cells    []byte // one value for each column, one after another
}

// Fill makes row the result, reusing its list of cells.
func (r *Result) Fill(row *store.Row) *store.Row {
	row.Meta, row.Seq, row.Run, row.Cells = r.Meta, r.Seq, r.Run, row.Cells[:0]
	for rest := r.Cells; len(rest) > 0; {
		var cell value.Value
		cell, rest, _ = value.Next(rest)
		row.Cells = append(row.Cells, cell)
	}
	return row
}

// ErrRewind is a sink.Resumer's way to ask for earlier results again. It is not a fault.
var ErrRewind = errors.New("the file must be written again")

// A Publisher is a sink that mirrors the store, and shows results only when it is told to.
type Publisher interface {
	// Align makes the sink match the campaign. LastSeq must be asked again afterwards.
	Align(c *store.Campaign) error
	// Publish says that every result through seq was written. Unless final is set, the
	// sink may put off showing them.
	Publish(seq int64, final bool) error
}

// A Confirmer is a sink whose results are safe only once Confirm has returned nil. After
// any error, all that was written since the last confirmation must be written again.
type Confirmer interface {
	Confirm(ctx context.Context) error
}
