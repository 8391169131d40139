package sqlstore

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/value"
)

// maxFailureText is the most bytes kept of each text of a failure.
const maxFailureText = 1 << 20

// A writer loads one binding's results, or its failures, into their table.
type writer struct {
	converter
	tx              *transaction
	survey          *survey
	binding         *binding
	shape           *shape
	at              []int // for each of the layout's columns, its cell
	cells           []Cell
	blank           []Cell // the user's cells before a record fills them
	bare            bool   // leave the parameters out, since the table refused them
	params, results []target
	stale           bool // cells that have no target may hold an earlier record's values
	record          store.Record
	seq             int64
}

// A target is where an item of a record's list goes.
type target struct {
	cell *Cell
	kind value.Kind // plainKind of the type
	typ  value.Type
}

func (tx *transaction) writer(s *survey, b *binding, failures bool) *writer {
	w := &writer{tx: tx, survey: s, binding: b, shape: s.shape(b.layout, failures), at: make([]int, len(b.Columns))}
	w.cells = make([]Cell, len(w.shape.fields))
	w.blank = slices.Repeat([]Cell{null}, len(w.shape.columns))
	for i, index := range w.shape.columns {
		w.at[index] = w.shape.first + i
		col := &b.Columns[index]
		// A spool may hold records from before a parameter was added.
		if v := s.Definition.Assume[col.Name]; col.Param && holds(col.Type, v, true) {
			new(converter).set(&w.blank[i], col.Type, v)
		}
	}
	w.cells[metaID].Data, w.cells[metaRun].Int, w.stale = w.record.ID[:], s.batch.Run, true
	if !failures {
		w.params, w.results = w.targets(&b.params), w.targets(&b.results)
	}
	return w
}

func (w *writer) targets(h *half) []target {
	targets := make([]target, len(h.list))
	for i, slot := range h.list {
		at := w.at[slot.column]
		t := w.shape.fields[at].Type
		targets[i] = target{&w.cells[at], plainKind(t), t}
	}
	return targets
}

// fields returns those to load, with no name where the column's default serves every row.
func (w *writer) fields() []Field {
	fields := slices.Clone(w.shape.fields)
	for i := range usual {
		if w.tx.usesDefaults && !w.shape.failures && !w.binding.unusual[i] {
			fields[i].Name = ""
		}
	}
	return fields
}

// load stores the records at these offsets. After an error, some may be in the table.
func (w *writer) load(ctx context.Context, offsets []int) error {
	done := 0
	w.seq = w.tx.lastSeq
	kept, err := w.tx.Load(ctx, w.shape.table, w.fields(), func() ([]Cell, error) {
		if done == len(offsets) {
			return nil, nil
		}
		done++
		return w.cells, w.fill(offsets[done-1])
	})
	if err != nil {
		return err
	}
	if kept != int64(len(offsets)) {
		return Mark(ErrRefused, fmt.Errorf("a trigger on table %q discarded the row", w.shape.table))
	}
	if w.cleaned {
		w.tx.warn(warnCleaned)
	}
	if w.rounded {
		w.tx.warn(warnRounded)
	}
	w.tx.lastSeq = w.seq
	return nil
}

func (w *writer) fill(offset int) error {
	r, c := &w.record, (*[metaEnd]Cell)(w.cells)
	if _, err := r.Read(w.survey.batch.Records[offset:]); err != nil {
		return err
	}
	w.scratch = w.scratch[:0]
	c[metaPosition].Int, c[metaPosition].Null = r.Position, r.Position == store.NoPosition
	c[metaReplicate].Int, c[metaStarted].Int, c[metaSeconds].Float = r.Replicate, r.Started, r.Seconds
	c[metaRank].Int, c[metaAttempts].Int = int64(r.Rank), int64(r.Attempts)
	if w.shape.failures {
		w.fillFailure(offset)
	} else {
		w.fillResult()
	}
	if w.shape.signs != 0 {
		w.fillSigns()
	}
	if len(w.scratch) > 2*store.MaxTaskBytes {
		return Mark(ErrRefused, errors.New("as JSON, the task's values take more than 512 MiB; write large data to a file and return its name"))
	}
	return nil
}

func (w *writer) fillResult() {
	w.seq++
	w.cells[metaEnd].Int = w.seq
	if w.stale {
		w.wipe()
	}
	if !w.spreadList(w.results, w.record.Body) || !w.spreadList(w.params, w.record.Params) {
		w.wipe()
		w.spread(&w.binding.params, w.record.Params, false)
		w.spread(&w.binding.results, w.record.Body, false)
	}
	if w.shape.Driven {
		w.fillEncoded()
	}
}

func (w *writer) wipe() {
	copy(w.cells[w.shape.first:], w.blank)
	w.scratch, w.stale = w.scratch[:0], false
}

func (w *writer) fillEncoded() {
	encoded := []byte(w.record.Body)
	if body := w.record.Body; body.Kind() != value.KindMap {
		out := value.AppendMap(w.scratch, body.Len())
		for i, item := range body.Items() {
			out = append(value.AppendText(out, w.binding.signature.Results[i].Name), item...)
		}
		encoded = w.keep(out)
	}
	w.cells[metaEnd+1].Data = encoded
}

func (w *writer) fillFailure(offset int) {
	w.wipe()
	f := event.Failure{Kind: event.FailRefused, Error: w.survey.refused[offset]}
	if w.record.Failed {
		f = store.ReadFailure(w.record.Body)
	}
	f.Error, f.Stderr = f.Error[:min(len(f.Error), maxFailureText)], f.Stderr[max(0, len(f.Stderr)-maxFailureText):]
	for i, text := range [...]string{string(f.Kind), f.Error, f.Stderr, f.Host} {
		w.cells[metaEnd+i].Data, _ = value.CleanText([]byte(text))
	}
	w.cells[metaEnd+len(failureFields)] = Cell{Null: !w.shape.Driven, Data: []byte(cleanName(w.shape.Function))}
	if !w.bare && len(w.record.Params) <= store.MaxTaskBytes {
		w.spread(&w.binding.params, w.record.Params, true)
	}
}

// spreadList is spread for a list with an item for each target, and declines anything else.
func (w *writer) spreadList(targets []target, list value.Value) bool {
	items, ok := value.QuickList(list, len(targets))
	if !ok {
		return false
	}
	for i := range targets {
		to, size := &targets[i], 0
		switch to.kind {
		case value.KindInt:
			to.cell.Int, size = value.QuickInt(items)
		case value.KindFloat:
			to.cell.Float, size = value.QuickFloat(items)
		}
		if size > 0 {
			to.cell.Null, to.cell.Big, items = false, false, items[size:]
			continue
		}
		var item value.Value
		item, items, _ = value.Next(items)
		w.set(to.cell, to.typ, item)
	}
	return true
}

// spread puts values into their cells. With check it leaves out those that the survey made
// no room for.
func (w *writer) spread(h *half, values value.Value, check bool) {
	w.stale = true
	var v walk
	for v.start(h, values); v.next(); {
		if !v.found {
			continue
		}
		at := w.at[v.slot.column]
		if t := w.shape.fields[at].Type; !check || holds(t, v.value, v.slot.declared) {
			w.set(&w.cells[at], t, v.value)
		}
	}
}

func (w *writer) fillSigns() {
	out := w.scratch
	for i, index := range w.shape.columns {
		if isMinusZero(w.cells[w.shape.first+i].Float) {
			out = append(strconv.AppendInt(out, int64(index), 10), ' ')
		}
	}
	signs := w.keep(out)
	w.cells[w.shape.signs] = Cell{Null: len(signs) == 0, Data: signs}
}
