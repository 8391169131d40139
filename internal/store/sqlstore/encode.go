package sqlstore

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/value"
)

// maxFailureText is the most bytes kept of each text of a failure.
const maxFailureText = 1 << 20

// An encoder makes rows of one binding's results, or of its failures, and loads them into their table.
type encoder struct {
	converter
	tx              *transaction
	plan            *plan
	binding         *binding
	shape           *shape
	at              []int // for each of the layout's columns, its cell
	cells           []Cell
	blank           []Cell // the user's cells before a record fills them
	omitParams      bool   // since the table refused them
	params, results []target
	record          store.Record
	seq             int64
}

// A target is where an item of a record's list goes.
type target struct {
	cell *Cell
	kind value.Kind // plainKind of the type
	typ  value.Type
}

func (tx *transaction) newEncoder(p *plan, b *binding, failures bool) *encoder {
	e := &encoder{tx: tx, plan: p, binding: b, shape: p.shape(b.layout, failures), at: make([]int, len(b.Columns))}
	e.cells = make([]Cell, len(e.shape.fields))
	e.blank = slices.Repeat([]Cell{null}, len(e.shape.columns))
	for i, index := range e.shape.columns {
		e.at[index] = e.shape.first + i
		col := &b.Columns[index]
		// A spool may hold records from before a parameter was added.
		if v := p.Definition.Assume[col.Name]; col.Param && holds(col.Type, v, true) {
			new(converter).set(&e.blank[i], col.Type, v)
		}
	}
	e.cells[metaID].Data = e.record.ID[:]
	e.cells[metaRun].Int = p.batch.Run
	if !failures {
		e.params, e.results = e.targets(&b.params), e.targets(&b.results)
	}
	return e
}

func (e *encoder) targets(m *columnMap) []target {
	targets := make([]target, len(m.list))
	for i, ref := range m.list {
		at := e.at[ref.column]
		t := e.shape.fields[at].Type
		targets[i] = target{&e.cells[at], plainKind(t), t}
	}
	return targets
}

// load stores the records at these offsets. After an error, some may be in the table.
func (e *encoder) load(ctx context.Context, offsets []int) error {
	done := 0
	e.seq = e.tx.lastSeq
	kept, err := e.tx.Load(ctx, e.shape.table, e.shape.fields, func() ([]Cell, error) {
		if done == len(offsets) {
			return nil, nil
		}
		done++
		return e.cells, e.fill(offsets[done-1])
	})
	if err != nil {
		return err
	}
	if kept != int64(len(offsets)) {
		return WithKind(ErrRefused, fmt.Errorf("a trigger on table %q discarded the row", e.shape.table))
	}
	if e.cleaned {
		e.tx.warn(warnCleaned)
	}
	e.tx.lastSeq = e.seq
	return nil
}

func (e *encoder) fill(offset int) error {
	r, c := &e.record, (*[metaEnd]Cell)(e.cells)
	if _, err := r.Read(e.plan.batch.Records[offset:]); err != nil {
		return err
	}
	e.scratch = e.scratch[:0]
	copy(e.cells[e.shape.first:], e.blank)
	c[metaPosition].Int, c[metaPosition].Null = r.Position, r.Position == store.NoPosition
	c[metaReplicate].Int, c[metaStarted].Int, c[metaSeconds].Float = r.Replicate, r.Started, r.Seconds
	c[metaRank].Int, c[metaAttempts].Int = int64(r.Rank), int64(r.Attempts)
	if e.shape.from != 0 {
		e.cells[e.shape.from] = Cell{Null: e.shape.Driven && r.From == 0, Int: r.From}
	}
	if e.shape.failures {
		e.fillFailure(offset)
	} else {
		e.fillResult()
	}
	if at := e.shape.usage; at != 0 {
		e.cells[at] = Cell{Null: r.Usage.Memory == 0, Int: r.Usage.Memory}
		e.cells[at+1] = Cell{Null: r.Usage.Memory == 0, Float: r.Usage.CPUSeconds}
	}
	if e.shape.stderr != 0 {
		e.cells[e.shape.stderr] = Cell{Null: r.Usage.Stderr == "", Data: []byte(e.tx.dialect.spell(r.Usage.Stderr))}
	}
	if e.shape.signs != 0 {
		e.fillSigns()
	}
	if e.shape.nans != 0 {
		e.fillNaNs()
	}
	if e.shape.emptyShapes != 0 {
		if err := e.fillShapes(); err != nil {
			return err
		}
	}
	if len(e.scratch) > 2*store.MaxTaskBytes {
		return WithKind(ErrRefused, errors.New("as JSON, the task's values take more than 512 MiB; write large data to a file and return its name"))
	}
	return nil
}

func (e *encoder) fillResult() {
	e.seq++
	e.cells[metaEnd].Int = e.seq
	if !e.setList(e.params, e.record.Params) {
		e.setValues(&e.binding.params, e.record.Params, false)
	}
	if !e.setList(e.results, e.record.Body) {
		e.setValues(&e.binding.results, e.record.Body, false)
	}
	if e.shape.Driven {
		e.fillEncoded()
	}
}

func (e *encoder) fillEncoded() {
	encoded := []byte(e.record.Body)
	if body := e.record.Body; body.Kind() != value.KindMap {
		out := value.AppendMap(e.scratch, body.Len())
		for i, item := range body.Items() {
			out = append(value.AppendText(out, e.binding.signature.Results[i].Name), item...)
		}
		encoded = e.keep(out)
	}
	e.cells[metaEnd+1].Data = encoded
}

func (e *encoder) fillFailure(offset int) {
	f := event.Failure{Kind: event.FailRefused, Error: e.plan.refused[offset]}
	if e.record.Failed {
		f = store.ReadFailure(e.record.Body)
	}
	f.Error, f.Stderr = f.Error[:min(len(f.Error), maxFailureText)], f.Stderr[max(0, len(f.Stderr)-maxFailureText):]
	for i, text := range [...]string{string(f.Kind), f.Error, f.Stderr, f.Host} {
		e.cells[metaEnd+i].Data = []byte(e.tx.dialect.spell(text))
	}
	e.cells[metaEnd+len(failureFields)] = Cell{Null: !e.shape.Driven, Data: []byte(cleanName(e.shape.Function))}
	if e.shape.out != 0 {
		e.cells[e.shape.out] = Cell{Null: f.Out == "", Data: []byte(e.tx.dialect.spell(f.Out))}
	}
	if !e.omitParams && len(e.record.Params) <= store.MaxTaskBytes {
		e.setValues(&e.binding.params, e.record.Params, true)
	}
}

// setList is setValues for a list with an item for each target, and declines anything else. It
// uses the short cuts of value/quick.go, which gives what they gain.
func (e *encoder) setList(targets []target, list value.Value) bool {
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
			to.cell.Null, to.cell.Big = false, false
			items = items[size:]
			continue
		}
		var item value.Value
		item, items, _ = value.Next(items)
		e.set(to.cell, to.typ, item)
	}
	return true
}

// setValues puts values into their cells. With check it leaves out those that the plan made
// no room for.
func (e *encoder) setValues(m *columnMap, values value.Value, check bool) {
	v := newValueIter(m, values)
	for v.next() {
		if !v.found {
			continue
		}
		at := e.at[v.ref.column]
		if t := e.shape.fields[at].Type; !check || holds(t, v.value, v.ref.declared) {
			e.set(&e.cells[at], t, v.value)
		}
	}
}
