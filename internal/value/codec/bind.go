package codec

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"unsafe"

	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/value"
)

// A Binding fills a T from a sweep's parameters. It is safe for concurrent use.
type Binding[T any] struct {
	row    *shape
	flat   flat
	names  []string
	fields []int           // of each parameter, if T is a struct; -1 for none
	keys   []reflect.Value // of each parameter, if T is a map
	input  int             // the index of a stage's input among the names, or -1
}

// A Stage tells which names are not a campaign's own parameters.
type Stage struct {
	Inherited int  // so many of the first need no field
	Input     bool // the last is stored results, whose columns need none either
}

// Bind finds the field of each parameter, by its exact name or else ignoring case. A
// parameter with no field is a *FieldError.
func (c *Codec[T]) Bind(names []string, stage Stage) (*Binding[T], error) {
	b := &Binding[T]{row: c.row, names: slices.Clone(names), input: -1}
	if stage.Input {
		b.input = len(names) - 1
	}
	switch {
	case c.row.hasTextKeys():
		for _, name := range names {
			b.keys = append(b.keys, reflect.ValueOf(name).Convert(c.row.key.typ))
		}
	case c.row.plain == formStruct:
		b.fields = c.row.match(names)
		var fields []field
		for i, at := range b.fields {
			if at >= 0 {
				fields = append(fields, c.row.fields[at])
			} else if i >= stage.Inherited {
				return nil, &FieldError{Param: names[i], owner: c.row.typ.String(), hint: c.row.hint(names[i], b.fields)}
			}
		}
		if len(fields) == len(names) {
			b.flat = flatOf(c.root, fields)
		}
	default:
		return nil, fmt.Errorf("a sweep cannot fill %s; the function must take a struct or a map[string]any", c.root.typ)
	}
	return b, nil
}

// Decode fills into from one task's parameters, which are in the order of the names.
func (b *Binding[T]) Decode(list value.Value, into *T) error {
	*into = *new(T)
	if done := b.flat != nil && b.flat.read(list, unsafe.Pointer(into)); done {
		return nil
	}
	if list.Len() != len(b.names) || list.Kind() == value.KindMap {
		return fmt.Errorf("expected a list of %d parameters, not %s", len(b.names), shorten(list.String()))
	}
	out := indirect(reflect.ValueOf(into).Elem())
	var elem reflect.Value
	if b.row.plain == formMap {
		out.Set(reflect.MakeMapWithSize(b.row.typ, len(b.names)))
		elem = reflect.New(b.row.elem.typ).Elem()
	}
	for i, rest := 0, list.Body(); len(rest) > 0 && i < len(b.names); i++ {
		var err error
		m := loose | strict
		if i == b.input {
			m = loose | column | noNull
		}
		switch {
		case elem.IsValid():
			var item value.Value
			item, rest, _ = value.Next(rest)
			elem.SetZero()
			err = b.row.elem.decode(item, elem, m)
			out.SetMapIndex(b.keys[i], elem)
		case b.fields[i] < 0:
			_, rest, err = value.Next(rest)
		default:
			rest, err = b.row.fields[b.fields[i]].decodeNext(rest, out, m)
		}
		if err != nil {
			return b.paramError(i, err)
		}
	}
	return nil
}

// Check reports whether the ith parameter's field can hold v. Unlike Decode, it refuses a
// duration with no unit.
func (b *Binding[T]) Check(i int, v value.Value) error {
	s := b.shape(i)
	if s == nil {
		return nil
	}
	if err := s.decode(v, reflect.New(s.typ).Elem(), loose|strict|units); err != nil {
		return b.paramError(i, err)
	}
	return nil
}

// CheckInput reports whether the input's field can take a row with these columns, or a list of such
// rows. Each field of a row needs a column, as each of T's needs a parameter. Nil stands for columns that are not known yet.
func (b *Binding[T]) CheckInput(columns []string, list bool) error {
	s, kind := b.shape(b.input).target(), "a struct or a map"
	if list {
		kind = "a slice of structs or maps"
	}
	if list && s.plain == formList {
		s, list = s.elem.target(), false
	}
	if s.plain != formInterface && (list || s.plain != formStruct && s.plain != formMap) {
		return b.paramError(b.input, fmt.Errorf("the stage's results need %s", kind))
	}
	if s.plain != formStruct || columns == nil {
		return nil
	}
	if unset := s.unset(s.match(columns)); len(unset) > 0 {
		return fmt.Errorf("stage %q has no column for the field %q of %s, only %s; rename the field, or let it stay zero with the tag `json:\"%[2]s,omitempty\"`",
			b.names[b.input], unset[0], s.typ, event.List(columns, 20, strconv.Quote))
	}
	return nil
}

// shape returns nil for a parameter with no field.
func (b *Binding[T]) shape(i int) *shape {
	if b.row.plain == formMap {
		return b.row.elem
	}
	if b.fields[i] < 0 {
		return nil
	}
	return b.row.fields[b.fields[i]].shape
}

func (b *Binding[T]) paramError(i int, err error) error {
	if b.row.plain == formMap {
		return fmt.Errorf("parameter %q: %w", b.names[i], err)
	}
	return fmt.Errorf("parameter %q, for field %s of %s: %w", b.names[i], b.row.fields[b.fields[i]].goName, b.row.typ, err)
}

// Types returns the column type of each parameter's field. It is Unknown where the field
// takes values of several kinds, so that the sweep's own guess stands.
func (b *Binding[T]) Types() []value.Type {
	types := make([]value.Type, len(b.names))
	for i, j := range b.fields {
		if j < 0 {
			continue
		}
		s := b.row.fields[j].shape.target()
		if s.reader != formNone || s.form != s.plain {
			continue
		}
		switch s.form {
		case formBool, formInt, formUint, formFloat32, formFloat64, formString, formList, formStruct:
			types[i] = s.columnType()
		}
	}
	return types
}

// Unset returns the names of the fields that have no parameter and need one: all but
// pointers, and those that are tagged omitempty or omitzero.
func (b *Binding[T]) Unset() []string { return b.row.unset(b.fields) }

func (s *shape) unset(found []int) []string {
	return slices.DeleteFunc(s.unmatched(found), func(name string) bool { return s.fields[s.byName[name]].optional })
}
