package codec

import (
	"bytes"
	"encoding"
	"encoding/json"
	"fmt"
	"reflect"
	"strconv"

	"github.com/farmrun/farmrun/internal/value"
)

// A mode says where a value comes from. The zero mode reads what encode wrote.
type mode uint8

const (
	loose  mode = 1 << iota // names match in any case, and a type's Unmarshal method is always used
	strict                  // a key with no field is an error
	units                   // a duration needs its unit: nobody means nanoseconds by 30
	column                  // nested values may have been through a JSON column
	noNull                  // a number, a bool or a text has no zero to stand for null, unless its field is optional
	nested                  // this value lies inside a parameter or a result field
)

// decode sets out from v. Of a struct or a map it leaves alone what v does not name.
func (s *shape) decode(v value.Value, out reflect.Value, m mode) error {
	kind := v.Kind()
	if kind == value.KindNull {
		out.SetZero()
		return nil
	}
	if s.form != s.plain || s.reader != formNone {
		if done, err := s.decodeByMethod(v, out, m); done {
			return err
		}
	}
	if kind == value.KindArray && s.plain != formArray && s.plain != formPointer {
		v, kind = v.Array().List(), value.KindList
	}
	switch s.plain {
	case formPointer:
		return s.elem.decode(v, pointee(out), m)
	case formArray:
		return s.decodeArray(v, out, m|nested)
	case formInterface:
		if s.typ.NumMethod() > 0 {
			return fmt.Errorf("the interface %s cannot be filled; use a concrete type", s.typ)
		}
		out.Set(reflect.ValueOf(toAny(v)))
		return nil
	case formBytes:
		if kind != value.KindList {
			return s.decodeBytes(v, out, m)
		}
		return s.decodeList(v, out, m|nested)
	case formList:
		return s.decodeList(v, out, m|nested)
	case formMap:
		return s.decodeMap(v, out, m|nested)
	case formStruct:
		return s.decodeStruct(v, out, m|nested)
	}
	return s.decodeScalar(v, out, m)
}

// decodeByMethod reports whether the type's methods settle the matter, and how.
func (s *shape) decodeByMethod(v value.Value, out reflect.Value, m mode) (done bool, err error) {
	kind := v.Kind()
	switch {
	case s.plain == formNone && s.reader != formNone:
	case m&loose == 0 && s.form == s.plain:
		return false, nil
	case s.reader == formNone && m&loose != 0 && s.plain != formNone:
		return false, nil
	case s.reader == formNone:
		return true, fmt.Errorf("%s can be written but not read; give it an UnmarshalText or UnmarshalJSON method", s.typ)
	case s.reader == formText && (kind >= value.KindList || kind.IsNumber() && s.plain >= formInt && s.plain <= formFloat64):
		return false, nil
	}
	if s.reader == formText {
		err = address(out).(encoding.TextUnmarshaler).UnmarshalText(v.AppendPlain(nil))
	} else {
		err = address(out).(json.Unmarshaler).UnmarshalJSON(v.TypedJSON())
	}
	if err != nil {
		return true, fmt.Errorf("%s refuses %q: %w", s.typ, shorten(v.String()), err)
	}
	return true, nil
}

func (s *shape) decodeList(v value.Value, out reflect.Value, m mode) error {
	switch {
	case out.Kind() == reflect.Array && (v.Kind() != value.KindList || v.Len() != out.Len()):
		return s.mismatch(v, fmt.Sprintf("a list of %d", out.Len()))
	case v.Kind() != value.KindList:
		return s.mismatch(v, "a list")
	case out.Kind() == reflect.Slice:
		out.Set(reflect.MakeSlice(s.typ, v.Len(), v.Len()))
	}
	for i, item := range v.Items() {
		if err := s.elem.decode(item, out.Index(i), m); err != nil {
			return atIndex(i, err)
		}
	}
	return nil
}

func (s *shape) decodeMap(v value.Value, out reflect.Value, m mode) error {
	if v.Kind() != value.KindMap {
		return s.mismatch(v, "a map")
	}
	if out.IsNil() {
		out.Set(reflect.MakeMapWithSize(s.typ, v.Len()))
	}
	key, elem := reflect.New(s.key.typ).Elem(), reflect.New(s.elem.typ).Elem()
	for name, item := range v.Entries() {
		key.SetZero()
		elem.SetZero()
		err := s.key.decode(s.key.keyValue(name), key, m)
		if err == nil {
			err = s.elem.decode(item, elem, m)
		}
		if err == nil && !key.Comparable() {
			err = fmt.Errorf("this %s cannot be a key", s.key.typ)
		}
		if err != nil {
			return atKey(string(name), err)
		}
		out.SetMapIndex(key, elem)
	}
	return nil
}

// keyValue is the inverse of keyText.
func (s *shape) keyValue(name []byte) value.Value {
	if s.form != formString && s.form != formText {
		if v, rest, err := value.ParseJSON(nil, name, false); err == nil && len(rest) == 0 {
			return v
		}
		if f, err := strconv.ParseFloat(string(name), 64); err == nil {
			return value.AppendFloat(nil, f)
		}
	}
	return value.AppendTextBytes(nil, name)
}

func (s *shape) decodeStruct(v value.Value, out reflect.Value, m mode) error {
	if v.Kind() != value.KindMap {
		return s.mismatch(v, "a map")
	}
	var found []int // made only when a key has no exact match
	n := 0
	for key, item := range v.Entries() {
		i, ok := s.byName[string(key)]
		if !ok && m&loose != 0 {
			if found == nil {
				found = s.match(keys(v))
			}
			i, ok = found[n], found[n] >= 0
		}
		n++
		if ok {
			if err := s.fields[i].decode(item, out, m); err != nil {
				return atKey(string(key), err)
			}
		} else if m&strict != 0 {
			name := shorten(string(key))
			return fmt.Errorf("key %q has no field in %s%s", name, s.typ, s.hint(name, found))
		}
	}
	return nil
}

func keys(v value.Value) []string {
	names := make([]string, 0, v.Len())
	for key := range v.Entries() {
		names = append(names, string(key))
	}
	return names
}

// decode sets the field of owner. Null leaves an embedded pointer nil.
func (f *field) decode(v value.Value, owner reflect.Value, m mode) error {
	if kind := f.typ.Kind(); m&noNull != 0 && v.Kind() == value.KindNull && !f.optional && (kind <= reflect.Float64 || kind == reflect.String) {
		return fmt.Errorf("the result has no value for the field %s; make that a pointer, or tag it omitempty to take zero", f.goName)
	}
	out := f.in(owner, v.Kind() != value.KindNull)
	if !out.IsValid() {
		return nil
	}
	return f.shape.decode(v, out, m)
}

func toAny(v value.Value) any {
	switch v.Kind() {
	case value.KindBool:
		return v.Bool()
	case value.KindInt:
		n, _ := v.Int()
		return n
	case value.KindUint:
		n, _ := v.Uint()
		return n
	case value.KindFloat:
		return v.Float()
	case value.KindText:
		return string(v.Data())
	case value.KindBytes:
		return bytes.Clone(v.Data())
	case value.KindTime:
		return v.Time()
	case value.KindArray:
		return toAny(v.Array().List())
	case value.KindList:
		list := make([]any, v.Len())
		for i, item := range v.Items() {
			list[i] = toAny(item)
		}
		return list
	case value.KindMap:
		entries := make(map[string]any, v.Len())
		for key, item := range v.Entries() {
			entries[string(key)] = toAny(item)
		}
		return entries
	}
	return nil
}
