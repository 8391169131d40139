package codec

import (
	"bytes"
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/farmrun/farmrun/internal/value"
)

var errTooDeep = fmt.Errorf("%w, or a value contains itself", value.ErrTooDeep)

// encode appends v, which lies inside depth lists and maps.
func (s *shape) encode(dst []byte, v reflect.Value, depth int) ([]byte, error) {
	switch s.form {
	case formBool:
		return value.AppendBool(dst, v.Bool()), nil
	case formInt, formDuration:
		return value.AppendInt(dst, v.Int()), nil
	case formUint:
		return value.AppendUint(dst, v.Uint()), nil
	case formFloat32:
		return value.AppendFloat(dst, widen(float32(v.Float()))), nil
	case formFloat64:
		return value.AppendFloat(dst, v.Float()), nil
	case formString:
		return value.AppendText(dst, v.String()), nil
	case formTime:
		return value.AppendTime(dst, *address(v).(*time.Time)), nil
	case formArray:
		return s.encodeArray(dst, v)
	case formPointer, formInterface:
		return s.encodeIndirect(dst, v, depth)
	case formText, formJSON:
		return s.encodeByMethod(dst, v, depth)
	case formNone:
		return nil, fmt.Errorf("%s can be read but not written; give it a MarshalText method", s.typ)
	}
	return s.encodeComposite(dst, v, depth)
}

func (s *shape) encodeComposite(dst []byte, v reflect.Value, depth int) ([]byte, error) {
	switch k := v.Kind(); {
	case (k == reflect.Slice || k == reflect.Map) && v.IsNil():
		return value.AppendNull(dst), nil
	case s.form == formBytes:
		return value.AppendBytes(dst, addressable(v).Bytes()), nil
	case depth >= value.MaxDepth:
		return nil, errTooDeep
	case s.form == formComplex:
		re, im := real(v.Complex()), imag(v.Complex())
		if k == reflect.Complex64 {
			re, im = widen(float32(re)), widen(float32(im))
		}
		return value.AppendFloat(value.AppendFloat(value.AppendList(dst, 2), re), im), nil
	case s.form == formMap:
		return s.encodeMap(dst, v, depth+1)
	case s.form == formStruct:
		return s.encodeFields(value.AppendMap(dst, len(s.fields)), v, depth+1)
	}
	dst = value.AppendList(dst, v.Len())
	for i := range v.Len() {
		var err error
		dst, err = s.elem.encode(dst, v.Index(i), depth+1)
		if err != nil {
			return nil, atIndex(i, err)
		}
	}
	return dst, nil
}

// widen returns the float64 that prints as f does, so that 0.1 is not stored as 0.10000000149.
func widen(f float32) float64 {
	exact := float64(f)
	if exact == math.Trunc(exact) && math.Abs(exact) < 1<<24 {
		return exact
	}
	var room [24]byte
	short, err := strconv.ParseFloat(string(strconv.AppendFloat(room[:0], exact, 'e', -1, 32)), 64)
	if err != nil || float32(short) != f { // rounding twice can miss
		return exact
	}
	return short
}

// addressable copies what came out of a map or an interface, and so has no address.
func addressable(v reflect.Value) reflect.Value {
	if v.CanAddr() {
		return v
	}
	clone := reflect.New(v.Type()).Elem()
	clone.Set(v)
	return clone
}

func address(v reflect.Value) any { return addressable(v).Addr().Interface() }

func (s *shape) encodeIndirect(dst []byte, v reflect.Value, depth int) ([]byte, error) {
	for range value.MaxDepth {
		if v.IsNil() {
			return value.AppendNull(dst), nil
		}
		v = v.Elem()
		if s.form == formPointer {
			s = s.elem
		} else {
			var err error
			s, err = shapeOf(v.Type())
			if err != nil {
				return nil, err
			}
		}
		if s.form != formPointer && s.form != formInterface {
			return s.encode(dst, v, depth)
		}
	}
	return nil, errTooDeep
}

func (s *shape) encodeByMethod(dst []byte, v reflect.Value, depth int) ([]byte, error) {
	if k := v.Kind(); (k == reflect.Slice || k == reflect.Map) && v.IsNil() {
		return value.AppendNull(dst), nil
	}
	if s.form == formText {
		text, err := address(v).(encoding.TextMarshaler).MarshalText()
		return value.AppendTextBytes(dst, text), err
	}
	text, err := address(v).(json.Marshaler).MarshalJSON()
	if err != nil {
		return nil, err
	}
	parsed, rest, err := value.ParseJSON(nil, text, true)
	if err == nil && len(rest) > 0 {
		err = errors.New("more than one value")
	}
	if err != nil {
		return nil, fmt.Errorf("MarshalJSON of %s: %w", s.typ, err)
	}
	// Next tells whether the value may lie this deep, once it is inside as many lists.
	lists := bytes.Repeat(value.AppendList(nil, 1), depth)
	if _, _, err := value.Next(append(lists, parsed...)); err != nil {
		return nil, err
	}
	return append(dst, parsed...), nil
}

func (s *shape) encodeFields(dst []byte, v reflect.Value, depth int) (_ []byte, err error) {
	for i := range s.fields {
		f := &s.fields[i]
		dst, err = f.encode(value.AppendText(dst, f.name), v, depth)
		if err != nil {
			return nil, err
		}
	}
	return dst, nil
}

func (f *field) encode(dst []byte, owner reflect.Value, depth int) ([]byte, error) {
	v := f.in(owner, false)
	if !v.IsValid() {
		return value.AppendNull(dst), nil
	}
	dst, err := f.shape.encode(dst, v, depth)
	if err != nil {
		return nil, atKey(f.name, err)
	}
	return dst, nil
}

func (s *shape) encodeMap(dst []byte, v reflect.Value, depth int) (_ []byte, err error) {
	type entry struct {
		key  string
		item reflect.Value
	}
	entries := make([]entry, 0, v.Len())
	for it := v.MapRange(); it.Next(); {
		key, err := s.key.keyText(it.Key())
		if err != nil {
			return nil, err
		}
		entries = append(entries, entry{key, it.Value()})
	}
	slices.SortFunc(entries, func(a, b entry) int { return strings.Compare(a.key, b.key) })
	dst = value.AppendMap(dst, len(entries))
	for i, e := range entries {
		if i > 0 && e.key == entries[i-1].key {
			return nil, fmt.Errorf("two keys of a %s are both written %q", s.typ, e.key)
		}
		dst, err = s.elem.encode(value.AppendText(dst, e.key), e.item, depth)
		if err != nil {
			return nil, atKey(e.key, err)
		}
	}
	return dst, nil
}

func (s *shape) keyText(key reflect.Value) (string, error) {
	if s.form == formString {
		return key.String(), nil
	}
	b, err := s.encode(nil, key, 0)
	if err != nil {
		return "", err
	}
	return value.Value(b).String(), nil
}
