package codec

import (
	"reflect"
	"slices"
	"unsafe"

	"github.com/farmrun/farmrun/internal/value"
)

// A direct reaches a field of the commonest kinds by its offset, which is several times as
// fast as reflection. It is only a short cut: whatever it declines goes the usual way.
// Without it the realistic benchmark takes 7% longer in PostgreSQL.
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

// append appends the field of the struct at base, or reports that it has no short cut.
func (d direct) append(dst []byte, base unsafe.Pointer) (_ []byte, ok bool) {
	switch field := unsafe.Add(base, d.offset); d.kind {
	case reflect.Int64:
		return value.AppendInt(dst, *(*int64)(field)), true
	case reflect.Float64:
		return value.AppendFloat(dst, *(*float64)(field)), true
	case reflect.Bool:
		return value.AppendBool(dst, *(*bool)(field)), true
	case reflect.String:
		return value.AppendText(dst, *(*string)(field)), true
	}
	return dst, false
}

// read sets the field of the struct at base from the first of items, and returns that item's
// size. With 0 it declines, and may have zeroed the field.
func (d direct) read(items []byte, base unsafe.Pointer) (size int) {
	switch field := unsafe.Add(base, d.offset); d.kind {
	case reflect.Int64:
		*(*int64)(field), size = value.QuickInt(items)
	case reflect.Float64:
		*(*float64)(field), size = value.QuickFloat(items)
	case reflect.Bool:
		*(*bool)(field), size = value.QuickBool(items)
	}
	return size
}

// A flat is a row whose every item is a direct field of T itself, which needs no reflection.
type flat []direct

// flatOf returns nil unless root is a struct and each of these fields has a short cut.
func flatOf(root *shape, fields []field) flat {
	if root.typ.Kind() != reflect.Struct {
		return nil
	}
	var row flat
	for _, f := range fields {
		if !slices.Contains([]reflect.Kind{reflect.Int64, reflect.Float64, reflect.Bool, reflect.String}, f.direct.kind) {
			return nil
		}
		row = append(row, f.direct)
	}
	return row
}

func (row flat) append(dst []byte, base unsafe.Pointer) []byte {
	dst = value.AppendList(dst, len(row))
	for _, d := range row {
		dst, _ = d.append(dst, base)
	}
	return dst
}

// read reports whether it could set every field.
func (row flat) read(list value.Value, base unsafe.Pointer) bool {
	items, ok := value.QuickList(list, len(row))
	for i := 0; ok && i < len(row); i++ {
		size := row[i].read(items, base)
		items, ok = items[size:], size > 0
	}
	return ok
}

// appendFields appends the fields of the struct v, which has an address.
func (s *shape) appendFields(dst []byte, v reflect.Value) (_ []byte, err error) {
	base := unsafe.Pointer(v.UnsafeAddr())
	for i := range s.fields {
		var ok bool
		dst, ok = s.fields[i].direct.append(dst, base)
		if ok {
			continue
		}
		dst, err = s.fields[i].encode(dst, v, 1)
		if err != nil {
			return nil, err
		}
	}
	return dst, nil
}

// decodeNext sets the field of owner from the first of items, and returns the others.
func (f *field) decodeNext(items []byte, owner reflect.Value, m mode) ([]byte, error) {
	if size := f.direct.read(items, unsafe.Pointer(owner.UnsafeAddr())); size > 0 {
		return items[size:], nil
	}
	item, rest, err := value.Next(items)
	if err != nil {
		return nil, err
	}
	return rest, f.decode(item, owner, m)
}
