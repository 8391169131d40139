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
	params    half
	results   half
	stored    []int // the offsets in the batch of the results to store
	failed    []int // and of the failures, refused results included
	// unusual says, for each of metaFields, that a result differs from the usual value.
	unusual [metaEnd]bool
}

// A half is the parameters or the results of a binding.
type half struct {
	param  bool
	list   []slot
	byName map[string]slot
	// plain is, for each slot of list, a kind that its column is sure to hold. Columns only widen.
	plain []value.Kind
}

type slot struct {
	column   int
	declared bool
}

// A survey is a first pass over a batch. It sorts the records by table, and changes a copy of
// the catalog until every value has a column that holds it.
type survey struct {
	*catalog
	dialect  *Dialect
	batch    *store.Batch
	bindings []*binding
	changed  bool
	refused  map[int]string   // by offset, why the store cannot hold a record
	retried  map[value.ID]int // the offset of each task's last record that replaces a failure
}

func newSurvey(c *catalog, d *Dialect, campaign string, b *store.Batch, refused map[int]string) (*survey, error) {
	s := &survey{catalog: c.clone(), dialect: d, batch: b, bindings: make([]*binding, len(b.Signatures)), refused: refused, retried: map[value.ID]int{}}
	var r store.Record
	for rest := b.Records; len(rest) > 0; {
		offset := len(b.Records) - len(rest)
		var err error
		if rest, err = r.Read(rest); err != nil || int(r.Function) >= len(b.Signatures) {
			return nil, fmt.Errorf("batch %d, byte %d: %w", b.Number, offset, store.ErrBadRecord)
		}
		if s.bindings[r.Function] == nil {
			if s.bindings[r.Function], err = s.bind(campaign, &b.Signatures[r.Function]); err != nil {
				return nil, err
			}
			// Room for as many again as would follow if all were this size.
			s.bindings[r.Function].stored = make([]int, 0, 1+len(rest)/(len(b.Records)-len(rest)-offset))
		}
		s.sort(&r, offset)
	}
	s.bindings = slices.DeleteFunc(s.bindings, func(b *binding) bool { return b == nil })
	return s, nil
}

func (s *survey) bind(campaign string, sig *store.Signature) (*binding, error) {
	tables := len(s.Tables)
	t := s.table(s.dialect, campaign, sig)
	b := &binding{layout: t, signature: sig, params: half{param: true, byName: map[string]slot{}}, results: half{byName: map[string]slot{}}}
	b.unusual[metaRun] = s.batch.Run != usualRun
	known := len(t.Columns)
	for i, col := range t.Columns {
		b.half(col.Param).byName[col.Name] = slot{column: i}
	}
	for i, c := range slices.Concat(sig.Params, sig.Results) {
		h := b.half(i < len(sig.Params))
		at, ok := h.byName[c.Name]
		if !ok {
			if at.column = t.index(c.Name, h.param); at.column >= known {
				t.Columns[at.column].Type = c.Type
			}
			if tables < len(s.Tables) { // no Define has given this table an order
				t.Columns[at.column].Order = i + 1
			}
		}
		at.declared = c.Type != value.Unknown
		h.list, h.byName[c.Name] = append(h.list, at), at
		h.plain = append(h.plain, s.plainKind(t.Columns[at.column].Type))
	}
	if tables < len(s.Tables) || known < len(t.Columns) {
		s.changed = true
		s.dialect.nameColumns(s.catalog, t)
	}
	return b, s.checkWidth(t)
}

func (s *survey) plainKind(t value.Type) value.Kind {
	if t == value.Float && s.dialect.LosesMinusZero && !s.Signs {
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

func (b *binding) half(param bool) *half {
	if param {
		return &b.params
	}
	return &b.results
}

func (s *survey) sort(r *store.Record, offset int) {
	b := s.bindings[r.Function]
	if r.Retried {
		s.retried[r.ID] = offset
	}
	if r.Replicate != usualReplicate {
		b.unusual[metaReplicate] = true
	}
	if r.Rank != usualRank {
		b.unusual[metaRank] = true
	}
	if r.Attempts != usualAttempts {
		b.unusual[metaAttempts] = true
	}
	if !r.Failed && len(s.refused) == 0 && r.Params.IsShortList(b.params.plain) && r.Body.IsShortList(b.results.plain) {
		b.stored = append(b.stored, offset)
		return
	}
	err := s.admit(b, &b.params, r.Params)
	if size := len(r.Params) + len(r.Body); size > store.MaxTaskBytes {
		err = fmt.Errorf("the task's parameters and result take %d bytes, and the limit is %d MiB; write large data to a file and return its name",
			size, store.MaxTaskBytes>>20)
	}
	_, refused := s.refused[offset]
	if err == nil && !r.Failed && !refused {
		err = s.admit(b, &b.results, r.Body)
	}
	if err != nil && !r.Failed {
		s.refused[offset], refused = err.Error(), true
	}
	if r.Failed || refused {
		b.failed = append(b.failed, offset)
	} else {
		b.stored = append(b.stored, offset)
	}
}

// A walk goes through the values of a list or a map, finding the slot of each.
type walk struct {
	half  *half
	rest  []byte
	isMap bool
	index int

	key   []byte
	value value.Value
	slot  slot
	found bool
}

func (w *walk) start(h *half, v value.Value) {
	w.half, w.rest, w.isMap, w.index = h, v.Body(), v.Kind() == value.KindMap, 0
}

func (w *walk) next() bool {
	if len(w.rest) == 0 {
		return false
	}
	if w.isMap {
		w.value, w.rest, _ = value.Next(w.rest)
		w.key, _ = value.CleanText(w.value.Data())
		w.slot, w.found = w.half.byName[string(w.key)]
	} else if w.found = w.index < len(w.half.list); w.found {
		w.slot = w.half.list[w.index]
		w.index++
	}
	w.value, w.rest, _ = value.Next(w.rest)
	return true
}

// admit makes room for a record's parameters or results, or says why there can be none.
func (s *survey) admit(b *binding, h *half, values value.Value) error {
	fits := true
	var w walk
	for w.start(h, values); w.next(); {
		kind := w.value.Kind()
		switch kind {
		case value.KindTime:
			if year := w.value.Time().UTC().Year(); year < 1 || year > 9999 {
				return fmt.Errorf("a time lies in the year %d, and the stores hold the years 1 to 9999", year)
			}
		case value.KindFloat:
			if s.dialect.LosesMinusZero && !s.Signs && isMinusZero(w.value.Float()) {
				s.Signs, s.changed = true, true
			}
		}
		if fits = fits && w.found; fits {
			t := b.Columns[w.slot.column].Type
			fits = kind == plainKind(t) || holds(t, w.value, w.slot.declared)
		}
	}
	if fits {
		return nil
	}
	before := slices.Clone(b.Columns)
	if err := s.extend(b, h, values); err != nil {
		b.Columns = before // a refused record leaves no trace in the table
		return err
	}
	for i := len(before); i < len(b.Columns); i++ {
		h.byName[b.Columns[i].Name] = slot{column: i}
	}
	s.changed = true
	return nil
}

func (s *survey) extend(b *binding, h *half, values value.Value) error {
	known := len(b.Columns)
	if values.Len() > store.MaxColumns {
		return s.checkWidth(&layout{Name: b.Name, Columns: make([]column, values.Len())})
	}
	var w walk
	for w.start(h, values); w.next(); {
		switch {
		case !w.found && !w.isMap:
			return errors.New("the record has more values than its function declares")
		case !w.found:
			w.slot = slot{column: b.index(string(w.key), h.param)}
		}
		col, own := &b.Columns[w.slot.column], w.value.Type()
		switch wider, ok := widenResult(col.Type, own); {
		case holds(col.Type, w.value, w.slot.declared):
		case !w.slot.declared:
			col.Type = value.Widen(col.Type, own)
		case h.param:
			col.Type = widenParam(col.Type, own)
		case ok:
			col.Type = wider
		default:
			return fmt.Errorf("the result field %q is %s, but table %q holds it as %s", col.Name, own, b.Name, col.Type)
		}
	}
	if len(b.Columns) > known {
		s.dialect.nameColumns(s.catalog, b.layout)
	}
	return s.checkWidth(b.layout)
}
