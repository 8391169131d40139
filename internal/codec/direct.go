package codec

import (
	"reflect"
	"unsafe"

	"github.com/tinylib/msgp/msgp"

	"github.com/farmrun/farmrun/internal/value"
)

// A direct reaches a field of the commonest kinds by its offset, which is several times as
// fast as reflection. It is only a short cut: whatever it declines goes the usual way.
type direct struct {
	kind   reflect.Kind // Invalid if there is no short cut
	offset uintptr
}

func directOf(owner reflect.Type, f field) direct {
	if f.shape.form != f.shape.plain || f.shape.reader != formNone || f.shape.form == formDuration {
		return direct{}
	}
	d := direct{kind: f.typ.Kind()}
	if d.kind == reflect.Int && f.typ.Size() == 8 {
		d.kind = reflect.Int64
	}
	for _, i := range f.index {
		if owner.Kind() != reflect.Struct { // an embedded pointer
			return direct{}
		}
		d.offset += owner.Field(i).Offset
		owner = owner.Field(i).Type
	}
	return d
}

// appendFields appends the fields of the struct v, which has an address.
func (s *shape) appendFields(dst []byte, v reflect.Value) (_ []byte, err error) {
	base := unsafe.Pointer(v.UnsafeAddr())
	for i := range s.fields {
		switch f := &s.fields[i]; f.direct.kind {
		case reflect.Int64:
			dst = value.AppendInt(dst, *(*int64)(unsafe.Add(base, f.direct.offset)))
		case reflect.Float64:
			dst = value.AppendFloat(dst, *(*float64)(unsafe.Add(base, f.direct.offset)))
		case reflect.Bool:
			dst = value.AppendBool(dst, *(*bool)(unsafe.Add(base, f.direct.offset)))
		case reflect.String:
			dst = value.AppendText(dst, *(*string)(unsafe.Add(base, f.direct.offset)))
		default:
			if dst, err = f.encode(dst, v, 1); err != nil {
				return nil, err
			}
		}
	}
	return dst, nil
}

// decodeNext sets the field of owner from the first of items, and returns the others.
func (f *field) decodeNext(items []byte, owner reflect.Value, m mode) (rest []byte, err error) {
	base := unsafe.Pointer(owner.UnsafeAddr())
	switch first := items[0]; {
	case f.direct.kind == reflect.Int64 && (first < 0x80 || first >= 0xe0 || first >= 0xd0 && first <= 0xd3):
		*(*int64)(unsafe.Add(base, f.direct.offset)), rest, err = msgp.ReadInt64Bytes(items)
	case f.direct.kind == reflect.Float64 && first == 0xcb:
		*(*float64)(unsafe.Add(base, f.direct.offset)), rest, err = msgp.ReadFloat64Bytes(items)
	case f.direct.kind == reflect.Bool && (first == 0xc2 || first == 0xc3):
		*(*bool)(unsafe.Add(base, f.direct.offset)), rest = first == 0xc3, items[1:]
	default:
		var item value.Value
		if item, rest, err = value.Next(items); err == nil {
			err = f.decode(item, owner, m)
		}
	}
	return rest, err
}
