// Package value is the one form in which parameters and results travel: msgpack, read in
// place, with its column types, its JSON text and the identity of a task.
package value

import (
	"iter"
	"math"
	"strconv"
	"time"

	"github.com/tinylib/msgp/msgp"
)

// A Value is exactly one well-formed msgpack value. It comes from Next, which checks it,
// or from a constructor. An empty Value is null. A method that does not suit the value's
// kind returns zero.
type Value []byte

// Kind tells what a Value holds.
type Kind uint8

// The kinds of value.
const (
	KindNull Kind = iota
	KindBool
	KindInt  // fits int64
	KindUint // above the largest int64
	KindFloat
	KindText // any bytes, not always UTF-8
	KindBytes
	KindTime
	KindList
	KindMap // keys are text
	KindArray
)

func (k Kind) String() string {
	return [...]string{"null", "true or false", "a whole number", "a whole number", "a number",
		"text", "bytes", "a time", "a list", "a map", "an array"}[k]
}

// IsNumber reports whether the kind is one of the three kinds of number.
func (k Kind) IsNumber() bool { return k >= KindInt && k <= KindFloat }

// These extensions use the ext 8 format: 0xc7, length, type, payload.
const (
	extPrefix  = 0xc7
	extHeader  = 3
	extSpelled = 1 // a number, then the text that the user typed for it
	extTime    = 2 // time.Time's binary form
)

// Kind returns the kind of v. A spelled number has the kind of its number.
func (v Value) Kind() Kind {
	if len(v) == 0 {
		return KindNull
	}
	v = v.number()
	if v[0] == uint64Prefix && v[1] >= 0x80 {
		return KindUint
	}
	return formats[v[0]].kind
}

func (v Value) spelled() bool { return len(v) > extHeader && v[0] == extPrefix && v[2] == extSpelled }

// number returns v, which is not empty, with its number first; a spelling may follow it.
func (v Value) number() Value {
	if v[0] == extPrefix && v[2] == extSpelled {
		return v[extHeader:]
	}
	return v
}

// Bool returns the value of a KindBool.
func (v Value) Bool() bool { return len(v) > 0 && v[0] == 0xc3 }

// Int returns a number as an int64, and whether that is exact: 3.0 is, 2.7 is not.
func (v Value) Int() (int64, bool) {
	if n, size := QuickInt(v); size > 0 {
		return n, true
	}
	switch v.Kind() {
	case KindInt:
		n, _, err := msgp.ReadInt64Bytes(v.number())
		return n, err == nil
	case KindFloat:
		if f := v.Float(); f == math.Trunc(f) && f >= -(1<<63) && f < 1<<63 {
			return int64(f), true
		}
	}
	return 0, false
}

// Uint returns a number as a uint64, and whether that is exact.
func (v Value) Uint() (uint64, bool) {
	switch v.Kind() {
	case KindInt, KindUint:
		n, _, err := msgp.ReadUint64Bytes(v.number())
		return n, err == nil
	case KindFloat:
		if f := v.Float(); f == math.Trunc(f) && f >= 0 && f < 1<<64 {
			return uint64(f), true
		}
	}
	return 0, false
}

// Float returns the float64 nearest to a number.
func (v Value) Float() float64 {
	switch v.Kind() {
	case KindInt:
		n, _ := v.Int()
		return float64(n)
	case KindUint:
		n, _ := v.Uint()
		return float64(n)
	case KindFloat:
		f, _, _ := msgp.ReadFloat64Bytes(v.number())
		return f
	}
	return 0
}

// Data returns the content of text or bytes, without copying it.
func (v Value) Data() []byte {
	if k := v.Kind(); k != KindText && k != KindBytes {
		return nil
	}
	return v[1+formats[v[0]].lengthBytes:]
}

// Time returns the value of a KindTime.
func (v Value) Time() time.Time {
	var t time.Time
	if v.Kind() != KindTime || t.UnmarshalBinary(v[extHeader:]) != nil {
		return time.Time{}
	}
	return t
}

// Len returns the number of items in a list or entries in a map.
func (v Value) Len() int {
	if k := v.Kind(); k != KindList && k != KindMap {
		return 0
	}
	return int(declared(v))
}

// Body returns the items of a list, or the alternating keys and values of a map, for Next.
func (v Value) Body() []byte {
	if len(v) == 0 || formats[v[0]].kind < KindList || v[0] == arrayPrefix {
		return nil
	}
	return v[1+formats[v[0]].lengthBytes:]
}

// Items yields the items of a list.
func (v Value) Items() iter.Seq2[int, Value] {
	return func(yield func(int, Value) bool) {
		if v.Kind() != KindList {
			return
		}
		for i, rest := 0, v.Body(); len(rest) > 0; i++ {
			var item Value
			item, rest, _ = Next(rest)
			if !yield(i, item) {
				return
			}
		}
	}
}

// Entries yields the keys and values of a map.
func (v Value) Entries() iter.Seq2[[]byte, Value] {
	return func(yield func([]byte, Value) bool) {
		if v.Kind() != KindMap {
			return
		}
		for rest := v.Body(); len(rest) > 0; {
			var key, item Value
			key, rest, _ = Next(rest)
			item, rest, _ = Next(rest)
			if !yield(key.Data(), item) {
				return
			}
		}
	}
}

// AppendPlain appends v as a command or a text field receives it: a number as it was typed,
// text and bytes as they are, nothing for null, and JSON for a list, a map or an array.
func (v Value) AppendPlain(dst []byte) []byte {
	if v.spelled() {
		_, spelling, _ := Next(v[extHeader:])
		return append(dst, spelling...)
	}
	switch v.Kind() {
	case KindNull:
		return dst
	case KindBool:
		return strconv.AppendBool(dst, v.Bool())
	case KindInt, KindUint, KindFloat:
		return v.appendNumber(dst)
	case KindText, KindBytes:
		return append(dst, v.Data()...)
	case KindTime:
		return v.Time().UTC().AppendFormat(dst, time.RFC3339Nano)
	}
	return v.appendJSON(dst, asText)
}

// String returns what AppendPlain appends.
func (v Value) String() string { return string(v.AppendPlain(nil)) }

func (v Value) appendNumber(dst []byte) []byte {
	switch v.Kind() {
	case KindInt:
		n, _ := v.Int()
		return strconv.AppendInt(dst, n, 10)
	case KindUint:
		n, _ := v.Uint()
		return strconv.AppendUint(dst, n, 10)
	}
	return FormatFloat(dst, v.Float())
}

// FormatFloat appends the shortest text that reads back as f, with an exponent only below
// 1e-6 and from 1e21, or else NaN, Infinity or -Infinity.
func FormatFloat(dst []byte, f float64) []byte {
	switch size := math.Abs(f); {
	case math.IsNaN(f):
		return append(dst, "NaN"...)
	case math.IsInf(f, 1):
		return append(dst, "Infinity"...)
	case math.IsInf(f, -1):
		return append(dst, "-Infinity"...)
	case size != 0 && (size < 1e-6 || size >= 1e21):
		return strconv.AppendFloat(dst, f, 'e', -1, 64)
	}
	return strconv.AppendFloat(dst, f, 'f', -1, 64)
}

// Type is the type of a column. Stores keep these names, so they never change.
type Type string

// The column types, beside those of arrays, which Element.Type gives. Every column can also hold null.
const (
	Unknown Type = "" // only nulls so far
	Bool    Type = "bool"
	Int     Type = "int"  // int64
	Uint    Type = "uint" // all of int64 and all of uint64
	Float   Type = "float"
	Number  Type = "number" // floats beside whole numbers that a float would round
	Text    Type = "text"
	Bytes   Type = "bytes"
	Time    Type = "time"
	JSON    Type = "json" // lists, maps, and columns of mixed kinds
)

// A Column is a parameter or a result field, under the name that the user gave it.
type Column struct {
	Name string `json:"name"`
	Type Type   `json:"type"`
}

// Type returns the narrowest column type that holds v.
func (v Value) Type() Type {
	if a := v.Array(); a != nil {
		return a.Element().Type()
	}
	return [...]Type{Unknown, Bool, Int, Uint, Float, Text, Bytes, Time, JSON, JSON}[v.Kind()]
}

// Widen returns the narrowest type that holds the values of both a and b. The order in
// which types are widened never changes the outcome.
func Widen(a, b Type) Type {
	switch {
	case a == b || b == Unknown:
		return a
	case a == Unknown:
		return b
	case a.IsArray() && b.IsArray():
		return widenArrays(a.Element(), b.Element())
	case !a.IsNumber() || !b.IsNumber():
		return JSON
	case a == Number || b == Number:
		return Number
	case a == Float || b == Float:
		return Float
	}
	return Uint
}

// IsNumber reports whether a column of this type holds numbers.
func (t Type) IsNumber() bool { return t == Int || t == Uint || t == Float || t == Number }
