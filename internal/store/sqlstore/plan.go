package sqlstore

import (
	"errors"
	"fmt"
	"slices"

	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/value"
)

// A binding leads from the values in one signature's records to the columns of its table.
type binding struct {
	*layout
	signature *store.Signature
	params    columnMap
	results   columnMap
	stored    []int // the offsets in the batch of the results to store
	failed    []int // and of the failures, refused results included
}

// A columnMap gives the columns for the parameters, or for the results, of a binding.
type columnMap struct {
	param  bool
	list   []columnRef
	byName map[string]columnRef
	// plain is, for each item of list, a kind that its column is sure to hold. Columns only widen.
	plain []value.Kind
}

type columnRef struct {
	column   int
	declared bool
}

// A plan comes of a first pass over a batch, which sorts the records by table and changes a copy
// of the catalog until every value has a column that holds it.
type plan struct {
	*catalog
	dialect  *Dialect
	batch    *store.Batch
	bindings []*binding
	changed  bool
	refused  map[int]string   // by offset, why the store cannot hold a record
	retried  map[value.ID]int // the offset of each task's last record that replaces a failure
}

func newPlan(c *catalog, d *Dialect, campaign string, b *store.Batch, refused map[int]string) (*plan, error) {
	p := &plan{catalog: c.clone(), dialect: d, batch: b, bindings: make([]*binding, len(b.Signatures)), refused: refused, retried: map[value.ID]int{}}
	p.changed = p.prepareForAssumed(d)
	var r store.Record
	for rest := b.Records; len(rest) > 0; {
		offset := len(b.Records) - len(rest)
		var err error
		rest, err = r.Read(rest)
		if err != nil || int(r.Function) >= len(b.Signatures) {
			return nil, fmt.Errorf("batch %d, byte %d: %w", b.Number, offset, store.ErrBadRecord)
		}
		if p.bindings[r.Function] == nil {
			p.bindings[r.Function], err = p.bind(campaign, &b.Signatures[r.Function])
			if err != nil {
				return nil, err
			}
			// Room for as many again as would follow if all were this size.
			p.bindings[r.Function].stored = make([]int, 0, 1+len(rest)/(len(b.Records)-len(rest)-offset))
		}
		p.place(&r, offset)
	}
	p.bindings = slices.DeleteFunc(p.bindings, func(b *binding) bool { return b == nil })
	return p, nil
}

func (p *plan) bind(campaign string, sig *store.Signature) (*binding, error) {
	tables := len(p.Tables)
	t := p.table(p.dialect, campaign, sig)
	b := &binding{layout: t, signature: sig, params: columnMap{param: true, byName: map[string]columnRef{}}, results: columnMap{byName: map[string]columnRef{}}}
	known := len(t.Columns)
	for i, col := range t.Columns {
		b.columnsOf(col.Param).byName[col.Name] = columnRef{column: i}
	}
	for i, c := range slices.Concat(sig.Params, sig.Results) {
		m := b.columnsOf(i < len(sig.Params))
		at, ok := m.byName[c.Name]
		if !ok {
			at.column = t.index(c.Name, m.param)
			if at.column >= known {
				t.Columns[at.column].Type = c.Type
			}
			if tables < len(p.Tables) { // no Define has given this table an order
				t.Columns[at.column].Order = i + 1
			}
		}
		at.declared = c.Type != value.Unknown
		m.list = append(m.list, at)
		m.byName[c.Name] = at
		m.plain = append(m.plain, p.plainKind(t.Columns[at.column].Type))
	}
	if tables < len(p.Tables) || known < len(t.Columns) {
		p.changed = true
		p.dialect.nameColumns(p.catalog, t)
	}
	return b, p.checkWidth(t)
}

func (p *plan) plainKind(t value.Type) value.Kind {
	if t == value.Float && p.dialect.LosesFloats {
		return value.KindNull
	}
	return plainKind(t)
}

// plainKind returns the kind that a column holds as it is, if that is one of the commonest.
func plainKind(t value.Type) value.Kind {
	switch t {
	case value.Int:
		return value.KindInt
	case value.Float:
		return value.KindFloat
	case value.Bool:
		return value.KindBool
	case value.Text:
		return value.KindText
	}
	return value.KindNull
}

func (b *binding) columnsOf(param bool) *columnMap {
	if param {
		return &b.params
	}
	return &b.results
}

// place adds a record to the results or to the failures of its binding.
func (p *plan) place(r *store.Record, offset int) {
	b := p.bindings[r.Function]
	if r.Retried {
		p.retried[r.ID] = offset
	}
	if !r.Failed && len(p.refused) == 0 && r.Params.IsShortList(b.params.plain) && r.Body.IsShortList(b.results.plain) {
		b.stored = append(b.stored, offset)
		return
	}
	err := p.makeRoom(b, &b.params, r.Params)
	if size := len(r.Params) + len(r.Body); size > store.MaxTaskBytes {
		err = fmt.Errorf("the task's parameters and result take %d bytes, and the limit is %d MiB; write large data to a file and return its name",
			size, store.MaxTaskBytes>>20)
	}
	_, refused := p.refused[offset]
	if err == nil && !r.Failed && !refused {
		err = p.makeRoom(b, &b.results, r.Body)
	}
	if err != nil && !r.Failed {
		p.refused[offset] = err.Error()
		refused = true
	}
	if r.Failed || refused {
		b.failed = append(b.failed, offset)
	} else {
		b.stored = append(b.stored, offset)
	}
}

// A valueIter goes through the values of a list or a map, finding the column of each.
type valueIter struct {
	columns *columnMap
	rest    []byte
	isMap   bool
	index   int

	key   []byte
	value value.Value
	ref   columnRef
	found bool
}

func newValueIter(m *columnMap, v value.Value) valueIter {
	return valueIter{columns: m, rest: v.Body(), isMap: v.Kind() == value.KindMap}
}

func (w *valueIter) next() bool {
	if len(w.rest) == 0 {
		return false
	}
	if w.isMap {
		w.value, w.rest, _ = value.Next(w.rest)
		w.key, _ = value.CleanText(w.value.Data())
		w.ref, w.found = w.columns.byName[string(w.key)]
	} else {
		w.found = w.index < len(w.columns.list)
		if w.found {
			w.ref = w.columns.list[w.index]
		}
		w.index++
	}
	w.value, w.rest, _ = value.Next(w.rest)
	return true
}

// makeRoom adds or widens columns for a record's parameters or results, or says why it cannot.
func (p *plan) makeRoom(b *binding, m *columnMap, values value.Value) error {
	fits, hasArray := true, false
	w := newValueIter(m, values)
	for w.next() {
		kind := w.value.Kind()
		switch kind {
		case value.KindTime:
			if year := w.value.Time().UTC().Year(); year < 1 || year > 9999 {
				return fmt.Errorf("a time lies in the year %d, and the stores hold the years 1 to 9999", year)
			}
		case value.KindArray:
			hasArray = true
		case value.KindFloat:
			if p.prepareFor(p.dialect, w.value.Float()) {
				p.changed = true
			}
		}
		fits = fits && w.found
		if fits {
			t := b.Columns[w.ref.column].Type
			fits = kind == plainKind(t) || holds(t, w.value, w.ref.declared)
		}
	}
	if !fits {
		if err := p.change(b, m, values); err != nil {
			return err
		}
	}
	if hasArray {
		p.noteArrays(b, m, values)
	}
	return nil
}

// change is extend, done wholly or not at all.
func (p *plan) change(b *binding, m *columnMap, values value.Value) error {
	before := slices.Clone(b.Columns)
	if err := p.extend(b, m, values); err != nil {
		b.Columns = before // a refused record leaves no trace in the table
		return err
	}
	for i := len(before); i < len(b.Columns); i++ {
		m.byName[b.Columns[i].Name] = columnRef{column: i}
	}
	p.changed = true
	return nil
}

func (p *plan) extend(b *binding, m *columnMap, values value.Value) error {
	known := len(b.Columns)
	if values.Len() > store.MaxColumns {
		return p.checkWidth(&layout{Name: b.Name, Columns: make([]column, values.Len())})
	}
	w := newValueIter(m, values)
	for w.next() {
		switch {
		case !w.found && !w.isMap:
			return errors.New("the record has more values than its function declares")
		case !w.found:
			w.ref = columnRef{column: b.index(string(w.key), m.param)}
		}
		col := &b.Columns[w.ref.column]
		own := neededType(col.Type, w.value)
		switch wider, ok := widenResult(col.Type, own); {
		case holds(col.Type, w.value, w.ref.declared):
		case !w.ref.declared:
			col.Type = value.Widen(col.Type, own)
		case m.param:
			col.Type = widenParam(col.Type, own)
		case ok, col.Type.IsArray() && w.value.Kind() == value.KindArray:
			col.Type = wider
		default:
			return fmt.Errorf("the result field %q is %s, but table %q holds it as %s", col.Name, own, b.Name, col.Type)
		}
	}
	if len(b.Columns) > known {
		p.dialect.nameColumns(p.catalog, b.layout)
	}
	return p.checkWidth(b.layout)
}
