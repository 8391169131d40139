// Package codec converts between Go types and values, by rules that it works out once for
// each type.
package codec

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"unsafe"

	"github.com/farmrun/farmrun/internal/value"
)

// resultColumn names the column of a type that is neither a struct nor a map.
const resultColumn = "result"

// A Codec converts between T and rows. It is safe for concurrent use.
type Codec[T any] struct {
	root    *shape
	row     *shape // root, less its pointers
	columns []value.Column
	nilRow  []byte
	flat    flat
}

// New returns T's Codec, or an error that names the field that cannot travel.
func New[T any]() (*Codec[T], error) {
	root, err := shapeOf(reflect.TypeFor[T]())
	if err != nil {
		return nil, err
	}
	c := &Codec[T]{root: root, row: root.target()}
	// A row is never null. A header that is wider than it need be stands for nil: stores see
	// an ordinary row with nothing in it, and Decode can still tell nil from empty.
	switch {
	case c.row.form == formStruct:
		c.nilRow = binary.BigEndian.AppendUint32([]byte{0xdd}, uint32(len(c.row.fields)))
		c.columns, c.flat = []value.Column{}, flatOf(root, c.row.fields)
		for _, f := range c.row.fields {
			c.columns = append(c.columns, value.Column{Name: f.name, Type: f.shape.columnType()})
			c.nilRow = value.AppendNull(c.nilRow)
		}
	case c.Open():
		c.nilRow = []byte{0xde, 0, 0}
	default:
		c.columns = []value.Column{{Name: resultColumn, Type: root.columnType()}}
	}
	return c, nil
}

// Columns describes the lists that Append makes. The caller must not change it.
func (c *Codec[T]) Columns() []value.Column { return c.columns }

// Open reports whether T is a map, whose keys are columns that are discovered while running.
func (c *Codec[T]) Open() bool { return c.row.form == formMap && c.row.hasTextKeys() }

// Append appends v as a list in the order of Columns or, if Open, as a map with sorted
// keys. After an error it returns dst as it was.
func (c *Codec[T]) Append(dst []byte, v *T) ([]byte, error) {
	if c.flat != nil {
		return c.flat.append(dst, unsafe.Pointer(v)), nil
	}
	out, err := c.appendRow(dst, reflect.ValueOf(v).Elem())
	if err != nil {
		return dst, fmt.Errorf("cannot encode %s: %w", c.root.typ, err)
	}
	return out, nil
}

func (c *Codec[T]) appendRow(dst []byte, v reflect.Value) ([]byte, error) {
	if c.nilRow == nil {
		return c.root.encode(value.AppendList(dst, 1), v, 1)
	}
	for v.Kind() == reflect.Pointer {
		v = v.Elem()
	}
	switch {
	case v.Kind() == reflect.Struct:
		return c.row.appendFields(value.AppendList(dst, len(c.columns)), v)
	case !v.IsValid() || v.IsNil():
		return append(dst, c.nilRow...), nil
	}
	return c.row.encodeMap(dst, v, 1)
}

// Decode is the inverse of Append. It also reads a map by name, ignoring names that T lacks.
// Nothing of into's earlier content remains, and nothing in it points into v.
func (c *Codec[T]) Decode(v value.Value, into *T) error {
	*into = *new(T)
	if v.Kind() == value.KindNull || bytes.Equal(v, c.nilRow) {
		return nil
	}
	if err := c.decodeRow(v, reflect.ValueOf(into).Elem()); err != nil {
		return fmt.Errorf("cannot decode %s: %w", c.root.typ, err)
	}
	return nil
}

func (c *Codec[T]) decodeRow(v value.Value, out reflect.Value) (err error) {
	switch kind := v.Kind(); {
	case c.Open(), kind == value.KindMap && c.nilRow != nil:
		return c.root.decode(v, out, 0)
	case kind == value.KindMap:
		return c.root.decode(lookUp(v, resultColumn), out, 0)
	case kind != value.KindList || v.Len() != len(c.columns):
		return c.root.mismatch(v, fmt.Sprintf("a list of %d", len(c.columns)))
	case c.nilRow == nil:
		return c.root.decode(v.Body(), out, 0)
	}
	out = indirect(out)
	for i, rest := 0, v.Body(); len(rest) > 0 && i < len(c.row.fields); i++ {
		f := &c.row.fields[i]
		rest, err = f.decodeNext(rest, out, 0)
		if err != nil {
			return atKey(f.name, err)
		}
	}
	return nil
}

func lookUp(v value.Value, name string) (found value.Value) {
	for key, item := range v.Entries() {
		if string(key) == name {
			found = item
		}
	}
	return found
}

func indirect(v reflect.Value) reflect.Value {
	for v.Kind() == reflect.Pointer {
		v = pointee(v)
	}
	return v
}

// DecodeMap fills the struct or map that into points to from a map by name, with a Binding's
// conversions and those that undo a JSON column. What v does not name keeps its value, so
// into may hold defaults. Strict is for what people type: a key with no field is an error,
// and so is a duration with no unit.
func DecodeMap(v value.Value, into any, isStrict bool) error {
	p := reflect.ValueOf(into)
	if p.Kind() != reflect.Pointer || p.IsNil() {
		return fmt.Errorf("cannot fill a %T; pass a pointer that is not nil", into)
	}
	s, err := shapeOf(p.Type().Elem())
	if err != nil || v.Kind() == value.KindNull {
		return err
	}
	m := loose | column
	if isStrict {
		m |= strict | units
	}
	s = s.target()
	switch s.plain {
	case formStruct:
		return s.decodeStruct(v, indirect(p), m)
	case formMap:
		return s.decodeMap(v, indirect(p), m)
	case formInterface:
		return s.decode(v, indirect(p), m)
	}
	return fmt.Errorf("cannot fill a %T by name; pass a pointer to a struct or a map", into)
}

// Marshal appends any value, with structs as maps by name, which DecodeMap reads.
func Marshal(dst []byte, v any) ([]byte, error) {
	s, err := shapeOf(reflect.TypeFor[any]())
	if err != nil {
		return nil, err
	}
	return s.encode(dst, reflect.ValueOf(&v).Elem(), 0)
}

// A FieldError says that a parameter has no field.
type FieldError struct {
	Param string
	owner string
	hint  string
}

func (e *FieldError) Error() string {
	return fmt.Sprintf("parameter %q has no field in %s%s", e.Param, e.owner, e.hint)
}

// A pathError says where in a nested value something is wrong.
type pathError struct {
	path string
	err  error
}

func (e *pathError) Error() string {
	return fmt.Sprintf("at %s: %v", shorten(strings.TrimPrefix(e.path, ".")), e.err)
}

func (e *pathError) Unwrap() error { return e.err }

func at(step string, err error) error {
	if inner, ok := errors.AsType[*pathError](err); ok {
		return &pathError{step + inner.path, inner.err}
	}
	return &pathError{step, err}
}

func atKey(key string, err error) error { return at("."+shorten(key), err) }
func atIndex(i int, err error) error    { return at("["+strconv.Itoa(i)+"]", err) }

func shorten(s string) string {
	const most = 80
	if len(s) <= most {
		return s
	}
	return strings.ToValidUTF8(s[:most], "") + "..."
}

// mismatch says that the type cannot hold v, and what it takes.
func (s *shape) mismatch(v value.Value, takes string) error {
	shown := shorten(v.String())
	if k := v.Kind(); k == value.KindText || k == value.KindBytes {
		shown = fmt.Sprintf("the %s %q", k, shown)
	}
	return fmt.Errorf("%s does not fit %s, which takes %s", shown, s.typ, takes)
}
