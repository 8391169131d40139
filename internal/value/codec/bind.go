package codec

import (
	"fmt"
	"reflect"
	"slices"
	"unsafe"

	"github.com/farmrun/farmrun/internal/value"
)

// A Binding fills a T from a sweep's parameters. It is safe for concurrent use.
type Binding[T any] struct {
	row    *shape
	flat   flat
	names  []string
	fields []int           // of each parameter, if T is a struct
	keys   []reflect.Value // of each parameter, if T is a map
}

// Bind finds the field of each parameter, by its exact name or else ignoring case. A
// parameter with no field is a *FieldError.
func (c *Codec[T]) Bind(names []string) (*Binding[T], error) {
	b := &Binding[T]{row: c.row, names: slices.Clone(names)}
	switch {
	case c.row.hasTextKeys():
		for _, name := range names {
			b.keys = append(b.keys, reflect.ValueOf(name).Convert(c.row.key.typ))
		}
	case c.row.plain == formStruct:
		b.fields = c.row.match(names)
		if i := slices.Index(b.fields, -1); i >= 0 {
			return nil, &FieldError{Param: names[i], owner: c.row.typ.String(), hint: c.row.hint(names[i], b.fields)}
		}
		var fields []field
		for _, i := range b.fields {
			fields = append(fields, c.row.fields[i])
		}
		b.flat = flatOf(c.root, fields)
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
		if elem.IsValid() {
			var item value.Value
			item, rest, _ = value.Next(rest)
			elem.SetZero()
			err = b.row.elem.decode(item, elem, loose|strict)
			out.SetMapIndex(b.keys[i], elem)
		} else {
			rest, err = b.row.fields[b.fields[i]].decodeNext(rest, out, loose|strict)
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
	if err := s.decode(v, reflect.New(s.typ).Elem(), loose|strict|units); err != nil {
		return b.paramError(i, err)
	}
	return nil
}

func (b *Binding[T]) shape(i int) *shape {
	if b.row.plain == formMap {
		return b.row.elem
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
func (b *Binding[T]) Unset() []string {
	return slices.DeleteFunc(b.row.unmatched(b.fields), func(name string) bool { return b.row.fields[b.row.byName[name]].optional })
}
