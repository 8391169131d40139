package codec

import (
	"encoding"
	"encoding/json"
	"fmt"
	"reflect"
	"sync"
	"time"

	"github.com/farmrun/farmrun/internal/value"
)

// A form is one way for a Go value to travel.
type form uint8

const (
	formNone form = iota
	formBool
	formInt
	formDuration
	formUint
	formFloat32
	formFloat64
	formComplex
	formString
	formBytes // a slice or an array
	formTime
	formText // through MarshalText and UnmarshalText
	formJSON // through MarshalJSON and UnmarshalJSON
	formPointer
	formInterface
	formList // a slice or an array
	formMap
	formStruct
	formArray // a farm.Array
)

// A shape is what reflection has found out about a type. It never changes once it is cached.
type shape struct {
	typ    reflect.Type
	form   form // how the type is written
	plain  form // the same without its methods; formNone if it cannot do without them
	reader form // formText or formJSON if the type has a method that reads it
	key    *shape
	elem   *shape
	fields []field
	byName map[string]int
}

var shapes sync.Map // reflect.Type to *shape

func shapeOf(t reflect.Type) (*shape, error) {
	if s, ok := shapes.Load(t); ok {
		return s.(*shape), nil
	}
	s, err := builder{}.shape(t)
	if err != nil {
		return nil, err
	}
	shapes.Store(t, s)
	return s, nil
}

// A builder holds the shapes under construction, which lets a type refer to itself.
type builder map[reflect.Type]*shape

func (b builder) shape(t reflect.Type) (*shape, error) {
	if s := b[t]; s != nil {
		return s, nil
	}
	s := &shape{typ: t}
	switch t {
	case reflect.TypeFor[time.Time]():
		s.plain = formTime
	case reflect.TypeFor[time.Duration]():
		s.plain = formDuration
	default:
		s.form = writer(t)
		s.reader = method[encoding.TextUnmarshaler, json.Unmarshaler](t)
		if s.form == formJSON && has[json.Unmarshaler](t) {
			s.reader = formJSON
		}
		b[t] = s
		if err := b.fill(s); err != nil {
			clear(b) // some of them may point to the shape that failed
			if s.form == formNone && s.reader == formNone {
				return nil, err
			}
			s.plain = formNone
		}
	}
	if s.form == formNone {
		s.form = s.plain
	}
	return s, nil
}

func writer(t reflect.Type) form { return method[encoding.TextMarshaler, json.Marshaler](t) }

// method prefers text, which keeps every digit of a type such as big.Int.
func method[Text, JSON any](t reflect.Type) form {
	switch {
	case has[Text](t):
		return formText
	case has[JSON](t):
		return formJSON
	}
	return formNone
}

// has reports whether t has the methods of I. Those that a struct inherits from one of
// several fields, such as an embedded time.Time, do not count: they would drop the others.
func has[I any](t reflect.Type) bool {
	methods := reflect.TypeFor[I]()
	if t.Kind() == reflect.Struct && t.NumField() > 1 {
		for f := range t.Fields() {
			if f.Anonymous && (f.Type.Implements(methods) || reflect.PointerTo(f.Type).Implements(methods)) {
				return false
			}
		}
	}
	return reflect.PointerTo(t).Implements(methods)
}

var kindForms = [reflect.UnsafePointer + 1]form{
	reflect.Bool: formBool, reflect.String: formString,
	reflect.Int: formInt, reflect.Int8: formInt, reflect.Int16: formInt, reflect.Int32: formInt, reflect.Int64: formInt,
	reflect.Uint: formUint, reflect.Uint8: formUint, reflect.Uint16: formUint, reflect.Uint32: formUint,
	reflect.Uint64: formUint, reflect.Uintptr: formUint,
	reflect.Float32: formFloat32, reflect.Float64: formFloat64,
	reflect.Complex64: formComplex, reflect.Complex128: formComplex,
	reflect.Pointer: formPointer, reflect.Interface: formInterface,
	reflect.Slice: formList, reflect.Array: formList, reflect.Map: formMap, reflect.Struct: formStruct,
}

func (b builder) fill(s *shape) (err error) {
	t := s.typ
	s.plain = kindForms[t.Kind()]
	if IsArray(t) {
		s.plain = formArray
	}
	switch s.plain {
	case formArray:
		s.elem, err = b.shape(t.Field(dataField).Type.Elem())
	case formNone:
		return fmt.Errorf("a %s cannot be sent or stored", t)
	case formStruct:
		return b.fillStruct(s)
	case formMap:
		s.key, err = b.shape(t.Key())
		if err != nil {
			return err
		}
		if f := s.key.form; f != formText && f != formString && (f < formBool || f > formFloat64) {
			return fmt.Errorf("the keys of %s must be text or numbers", t)
		}
		s.elem, err = b.shape(t.Elem())
	case formPointer:
		if isPointerCycle(t) {
			return fmt.Errorf("%s points only to pointers", t)
		}
		s.elem, err = b.shape(t.Elem())
	case formList:
		s.elem, err = b.shape(t.Elem())
		if err == nil && t.Elem().Kind() == reflect.Uint8 && s.elem.form == formUint && s.elem.reader == formNone {
			s.plain = formBytes
		}
	}
	return err
}

func isPointerCycle(t reflect.Type) bool {
	for range value.MaxDepth {
		t = t.Elem()
		if t.Kind() != reflect.Pointer {
			return false
		}
	}
	return true
}

// target returns the shape behind any pointers.
func (s *shape) target() *shape {
	for s.form == formPointer {
		s = s.elem
	}
	return s
}

func (s *shape) hasTextKeys() bool { return s.plain == formMap && s.key.typ.Kind() == reflect.String }

func (s *shape) columnType() value.Type {
	s = s.target()
	switch s.form {
	case formBool:
		return value.Bool
	case formInt, formDuration:
		return value.Int
	case formUint:
		if k := s.typ.Kind(); k == reflect.Uint8 || k == reflect.Uint16 || k == reflect.Uint32 {
			return value.Int
		}
		return value.Uint
	case formFloat32, formFloat64:
		return value.Float
	case formString, formText:
		return value.Text
	case formBytes:
		return value.Bytes
	case formTime:
		return value.Time
	case formArray:
		return s.element().Type()
	case formInterface:
		return value.Unknown
	}
	return value.JSON
}
