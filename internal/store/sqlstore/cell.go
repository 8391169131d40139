package sqlstore

import (
	"bytes"
	"fmt"
	"math"
	"time"

	"github.com/farmrun/farmrun/internal/value"
)

// A Cell is a value on its way to or from a column. The column's type says which field counts.
type Cell struct {
	Null    bool
	Big     bool  // Int holds the bits of a uint64 above the largest int64
	IsFloat bool  // in a column of value.Number: Float counts, not Int
	Int     int64 // also a bool, and a time in microseconds since 1970
	Float   float64
	Data    []byte // text, bytes, JSON, an ID or a value.Array
}

var null = Cell{Null: true}

// exactFloat is the size up to which a float holds every whole number.
const exactFloat = 1 << 53

// A converter makes cells of values, and notes what it had to change.
type converter struct {
	scratch []byte // behind the cells of one row
	cleaned bool
}

// set converts a value that the type holds.
func (c *converter) set(cell *Cell, t value.Type, v value.Value) {
	kind := v.Kind()
	cell.Null = kind == value.KindNull
	cell.Big, cell.IsFloat = false, false
	if cell.Null {
		cell.Float = 0
		return
	}
	switch t {
	case value.Int, value.Uint:
		var ok bool
		cell.Int, ok = v.Int()
		if !ok {
			n, _ := v.Uint()
			cell.Int, cell.Big = int64(n), true
		}
	case value.Float:
		cell.Float = v.Float()
	case value.Number: // a whole float is an integer, since PostgreSQL's numeric cannot tell them apart
		*cell = Cell{}
		if holds(value.Uint, v, true) {
			c.set(cell, value.Uint, v)
		} else {
			cell.Float, cell.IsFloat = v.Float(), true
		}
	case value.Bool:
		cell.Int = 0
		if v.Bool() {
			cell.Int = 1
		}
	case value.Time:
		cell.Int = v.Time().UnixMicro()
	case value.Bytes:
		cell.Data = v.Data()
	case value.Text:
		cell.Data = v.Data()
		if kind != value.KindText {
			cell.Data = c.keep(v.AppendPlain(c.scratch))
		}
		cell.Data = c.clean(cell.Data)
	default:
		if t.IsArray() {
			cell.Data = c.array(v.Array(), t.Element())
		} else {
			cell.Data = c.json(v)
		}
	}
}

// keep takes scratch with something appended, and returns that addition.
func (c *converter) keep(longer []byte) []byte {
	added := longer[len(c.scratch):]
	c.scratch = longer
	return added
}

func (c *converter) clean(text []byte) []byte {
	text, changed := value.CleanText(text)
	c.cleaned = c.cleaned || changed
	return text
}

func (c *converter) json(v value.Value) []byte {
	if v.Kind() == value.KindTime { // as if it had been in a column of times before
		v = value.AppendTime(nil, v.Time().Truncate(time.Microsecond))
	}
	text := c.keep(v.AppendJSON(c.scratch))
	if !c.cleaned && bytes.Contains(text, []byte(`\\x`)) {
		c.inspect(v)
	}
	return text
}

// inspect notes whether any text inside v needs cleaning.
func (c *converter) inspect(v value.Value) {
	if v.Kind() == value.KindText {
		c.clean(v.Data())
	}
	for rest := v.Body(); len(rest) > 0; {
		var item value.Value
		item, rest, _ = value.Next(rest)
		c.inspect(item)
	}
}

// appendValue is the inverse of set.
func (cell *Cell) appendValue(dst []byte, t value.Type) ([]byte, error) {
	if cell.Null {
		return value.AppendNull(dst), nil
	}
	switch cell.typeIn(t) {
	case value.Int, value.Uint, Small:
		if cell.Big {
			return value.AppendUint(dst, uint64(cell.Int)), nil
		}
		return value.AppendInt(dst, cell.Int), nil
	case value.Float:
		if math.IsNaN(cell.Float) { // SQLite does not keep which NaN it was
			return value.AppendFloat(dst, math.NaN()), nil
		}
		return value.AppendFloat(dst, cell.Float), nil
	case value.Bool:
		return value.AppendBool(dst, cell.Int != 0), nil
	case value.Time:
		return value.AppendTime(dst, cell.time()), nil
	case value.Bytes:
		return value.AppendBytes(dst, cell.Data), nil
	case value.Text:
		return value.AppendTextBytes(dst, cell.Data), nil
	case ID:
		return value.AppendText(dst, value.ID(cell.Data).String()), nil
	case value.JSON:
		out, rest, err := value.ParseJSON(dst, cell.Data, false)
		if err == nil && len(rest) > 0 {
			err = fmt.Errorf("%.20q follows the JSON value", rest)
		}
		return out, err
	}
	if t.IsArray() {
		return append(dst, cell.Data...), nil
	}
	return value.AppendNull(dst), nil
}

// typeIn returns the type of the cell's own value, in a column of type t.
func (cell *Cell) typeIn(t value.Type) value.Type {
	switch {
	case t != value.Number:
		return t
	case cell.IsFloat:
		return value.Float
	}
	return value.Uint
}

func (cell *Cell) time() time.Time {
	if cell.Null {
		return time.Time{}
	}
	return time.UnixMicro(cell.Int).UTC()
}

// Argument returns the cell as an argument of a statement.
func (cell *Cell) Argument(t value.Type) any {
	switch {
	case cell.Null:
		return nil
	case cell.Big:
		return uint64(cell.Int)
	}
	switch cell.typeIn(t) {
	case value.Int, value.Uint, Small:
		return cell.Int
	case value.Float:
		return cell.Float
	case value.Bool:
		return cell.Int != 0
	case value.Time:
		return cell.time()
	case value.Bytes:
		return append([]byte{}, cell.Data...)
	case ID:
		return value.ID(cell.Data).String()
	}
	if t.IsArray() {
		return value.Array(cell.Data)
	}
	return string(cell.Data)
}

// Convert returns a cell as a wider column holds it.
func Convert(cell Cell, from, to value.Type) (Cell, error) {
	v, err := cell.appendValue(nil, from)
	if err == nil {
		new(converter).set(&cell, to, v)
	}
	return cell, err
}

// neededType is v's type, unless a column of type t would round v.
func neededType(t value.Type, v value.Value) value.Type {
	own := v.Type()
	if t == value.Float && (own == value.Int || own == value.Uint) {
		if n, ok := v.Int(); !ok || n < -exactFloat || n > exactFloat {
			return value.Number
		}
	}
	if t == float64Array && v.Kind() == value.KindArray && roundsAsFloat(v.Array()) {
		return value.JSON
	}
	return own
}

// holds reports whether a column takes v as it is. A declared column is lenient, since its
// type was chosen for all its values. A discovered one must widen on the same values
// whichever comes first.
func holds(t value.Type, v value.Value, declared bool) bool {
	own := neededType(t, v)
	if own == t || value.Widen(t, own) == t {
		return true
	}
	if !declared {
		return false
	}
	_, whole := v.Int()
	switch t {
	case value.Int:
		return whole
	case value.Uint:
		_, large := v.Uint()
		return whole || large
	case value.Text:
		return own != value.JSON && !own.IsArray()
	case value.Bytes:
		return own == value.Text
	}
	return false
}

// widenParam is value.Widen for a declared parameter, where text holds numbers, bools and times.
func widenParam(a, b value.Type) value.Type {
	fitsText := func(t value.Type) bool { return t != value.JSON && t != value.Bytes && !t.IsArray() }
	if (a == value.Text || b == value.Text) && fitsText(a) && fitsText(b) {
		return value.Text
	}
	return value.Widen(a, b)
}

// widenResult is value.Widen for a declared result, which does not turn into JSON unasked.
func widenResult(column, declared value.Type) (wider value.Type, ok bool) {
	wider = value.Widen(column, declared)
	return wider, wider != value.JSON || column == value.JSON || column == value.Unknown
}
