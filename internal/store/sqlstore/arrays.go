package sqlstore

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"slices"

	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/value"
)

var float64Array = value.Element{Kind: 'f', Size: 8}.Type()

// array returns the data of a cell in a column of arrays.
func (c *converter) array(a value.Array, e value.Element) []byte {
	if a.Element() == e {
		return a
	}
	return c.keep(a.AppendAs(c.scratch, e))
}

// roundsAsFloat reports whether an array has a whole number beyond exactFloat.
func roundsAsFloat(a value.Array) bool {
	e := a.Element()
	if e.Kind == 'f' || e.Size < 8 {
		return false
	}
	for data := a.Data(); len(data) > 0; data = data[e.Size:] {
		bits := e.Bits(data)
		if e.Kind == 'i' && int64(bits) < 0 {
			bits = -bits
		}
		if bits > exactFloat {
			return true
		}
	}
	return false
}

// keepArrayDigits makes a column JSON where becoming float64[] would round what it holds.
func (tx *transaction) keepArrayDigits(ctx context.Context, table string, was Field, col *column) error {
	if e := was.Type.Element(); was.Name == "" || col.Type != float64Array || e.Kind == 'f' || e.Size < 8 {
		return nil
	}
	name := store.Quote(was.Name)
	return tx.Scan(ctx, "SELECT "+name+" FROM "+store.Quote(table)+" WHERE "+name+" IS NOT NULL", nil, []value.Type{was.Type}, func(c []Cell) error {
		if roundsAsFloat(c[0].Data) {
			col.Type = value.JSON
		}
		return nil
	})
}

// noteArrays records in the catalog what the shapes of a record's arrays need, once each has its column.
func (p *plan) noteArrays(b *binding, m *columnMap, values value.Value) {
	w := newValueIter(m, values)
	for w.next() {
		a := w.value.Array()
		if a == nil || a.Dimensions() == 1 && a.Len() == 0 { // an empty list suits any number of dimensions
			continue
		}
		col, n := &b.Columns[w.ref.column], a.Dimensions()
		if n < col.MinDimensions || n > col.MaxDimensions {
			col.MinDimensions = min(cmp.Or(col.MinDimensions, n), n)
			col.MaxDimensions = max(col.MaxDimensions, n)
			p.changed = true
		}
		if a.Len() == 0 && p.dialect.LosesShapes && p.Shapes == "" {
			p.Shapes = p.freeName(p.dialect, shapesField.Name)
			p.changed = true
		}
	}
}

// fillShapes lists the row's empty arrays of several dimensions, which PostgreSQL holds as {}.
func (e *encoder) fillShapes() (err error) {
	shapes := map[string][]int{}
	for i := e.shape.first; i < len(e.cells); i++ {
		f, a := e.shape.fields[i], value.Array(e.cells[i].Data)
		if !e.cells[i].Null && f.Type.IsArray() && a.Len() == 0 && a.Dimensions() > 1 {
			shapes[f.Name] = a.Shape()
		}
	}
	cell := &e.cells[e.shape.emptyShapes]
	cell.Null = len(shapes) == 0
	if !cell.Null {
		cell.Data, err = json.Marshal(shapes)
	}
	return err
}

// restoreShapes leaves alone a cell that the user has since filled.
func (s *shape) restoreShapes(c []Cell) error {
	var shapes map[string][]int
	if err := json.Unmarshal(c[s.emptyShapes].Data, &shapes); err != nil {
		return err
	}
	for name, dimensions := range shapes {
		i := slices.IndexFunc(s.fields, func(f Field) bool { return f.Name == name })
		if i < s.first || c[i].Null {
			continue
		}
		empty, err := value.AppendArray(nil, float64Array.Element(), dimensions, nil)
		if err != nil {
			return err
		}
		switch t := s.fields[i].Type; {
		case t.IsArray() && value.Array(c[i].Data).Len() == 0, t == value.JSON && bytes.Equal(c[i].Data, []byte("[]")):
			new(converter).set(&c[i], t, empty)
		}
	}
	return nil
}
