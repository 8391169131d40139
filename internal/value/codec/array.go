package codec

import (
	"reflect"
	"unsafe"

	"github.com/farmrun/farmrun/internal/value"
)

// The fields of farm.Array.
const (
	shapeField = iota
	dataField
)

// IsArray reports whether t is a farm.Array, or is defined as one. A tag marks it, which unlike
// a method stays with a defined type and is not passed on by embedding.
func IsArray(t reflect.Type) bool {
	return t.Kind() == reflect.Struct && t.NumField() == 2 && t.Field(dataField).Tag.Get("farm") == "array"
}

// element describes the elements of an array's shape.
func (s *shape) element() value.Element {
	kinds := [...]byte{formBool: 'b', formInt: 'i', formUint: 'u', formFloat32: 'f', formFloat64: 'f'}
	return value.Element{Kind: kinds[kindForms[s.elem.typ.Kind()]], Size: byte(s.elem.typ.Size())}
}

// memory returns a slice's bytes, which are little-endian on every machine that farmrun runs on.
func memory(slice reflect.Value) []byte {
	return unsafe.Slice((*byte)(slice.UnsafePointer()), slice.Len()*int(slice.Type().Elem().Size()))
}

func (s *shape) encodeArray(dst []byte, v reflect.Value) ([]byte, error) {
	dimensions, data := *address(v.Field(shapeField)).(*[]int), v.Field(dataField)
	if len(dimensions) == 0 {
		dimensions = []int{data.Len()}
	}
	return value.AppendArray(dst, s.element(), dimensions, memory(data))
}

// decodeArray also takes lists in lists, which is what JSON makes of an array.
func (s *shape) decodeArray(v value.Value, out reflect.Value, m mode) error {
	data := out.Field(dataField)
	data.SetZero()
	var dimensions []int
	var err error
	switch a := v.Array(); {
	case a == nil:
		dimensions = listShape(v)
		err = s.appendElements(v, dimensions, data, m)
	case a.Element() != s.element() || a.Element().Kind == 'b': // any byte but 0 is true
		dimensions = a.Shape()
		err = s.appendElements(a.List(), dimensions, data, m)
	default:
		dimensions = a.Shape()
		data.Set(reflect.MakeSlice(data.Type(), a.Len(), a.Len()))
		copy(memory(data), a.Data())
	}
	out.Field(shapeField).Set(reflect.ValueOf(dimensions))
	return err
}

// listShape returns the length of a list, of its first item, and so on.
func listShape(v value.Value) []int {
	dimensions := []int{v.Len()}
	if first, _, _ := value.Next(v.Body()); first.Kind() == value.KindList {
		return append(dimensions, listShape(first)...)
	}
	return dimensions
}

func (s *shape) appendElements(v value.Value, dimensions []int, data reflect.Value, m mode) error {
	switch {
	case len(dimensions) == 0 && v.Kind() != value.KindNull:
		data.Grow(1)
		data.SetLen(data.Len() + 1)
		return s.elem.decode(v, data.Index(data.Len()-1), m)
	case v.Kind() != value.KindList || v.Len() != dimensions[0]:
		return s.mismatch(v, "a list, or lists of one length in a list, with no null")
	}
	for i, item := range v.Items() {
		if err := s.appendElements(item, dimensions[1:], data, m); err != nil {
			return atIndex(i, err)
		}
	}
	return nil
}
