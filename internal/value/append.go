package value

import (
	"maps"
	"slices"
	"time"

	"github.com/tinylib/msgp/msgp"
)

// Each Append function adds one value to dst. With a nil dst it makes a Value.

// AppendNull appends null.
func AppendNull(dst []byte) []byte { return msgp.AppendNil(dst) }

// AppendBool appends true or false.
func AppendBool(dst []byte, b bool) []byte { return msgp.AppendBool(dst, b) }

// AppendInt appends a whole number.
func AppendInt(dst []byte, n int64) []byte { return msgp.AppendInt64(dst, n) }

// AppendUint appends a whole number that is not negative.
func AppendUint(dst []byte, n uint64) []byte { return msgp.AppendUint64(dst, n) }

// AppendFloat appends a float with all its bits.
func AppendFloat(dst []byte, f float64) []byte { return msgp.AppendFloat64(dst, f) }

// AppendText appends text.
func AppendText(dst []byte, s string) []byte { return msgp.AppendString(dst, s) }

// AppendTextBytes appends text that is held in a byte slice.
func AppendTextBytes(dst, s []byte) []byte { return msgp.AppendStringFromBytes(dst, s) }

// AppendBytes appends binary data.
func AppendBytes(dst, b []byte) []byte { return msgp.AppendBytes(dst, b) }

// AppendList appends the header of a list. Its n items must follow.
func AppendList(dst []byte, n int) []byte { return msgp.AppendArrayHeader(dst, uint32(n)) }

// AppendMap appends the header of a map. Its n text keys must follow, each before its value.
func AppendMap(dst []byte, n int) []byte { return msgp.AppendMapHeader(dst, uint32(n)) }

// AppendEntries appends a whole map, in the order of its keys.
func AppendEntries(dst []byte, entries map[string]Value) []byte {
	dst = AppendMap(dst, len(entries))
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		dst = AppendValue(AppendText(dst, key), entries[key])
	}
	return dst
}

// AppendValue appends v, which may be empty for null.
func AppendValue(dst []byte, v Value) []byte {
	if len(v) == 0 {
		return AppendNull(dst)
	}
	return append(dst, v...)
}

// AppendTime appends a time, with its nanoseconds and its offset from UTC.
func AppendTime(dst []byte, t time.Time) []byte {
	start := len(dst)
	dst = append(dst, extPrefix, 0, extTime)
	out, err := t.AppendBinary(dst)
	if err != nil { // only an odd zone offset is refused
		out, _ = t.UTC().AppendBinary(dst)
	}
	out[start+1] = byte(len(out) - start - extHeader)
	return out
}

// MaxSpelling is the most bytes of a number's spelling that AppendSpelled keeps.
const MaxSpelling = 240

// AppendSpelled appends a plain number together with the text that the user typed for it,
// such as 1.10, so that a command or a text field receives that text.
func AppendSpelled(dst []byte, number Value, typed string) []byte {
	var plain [32]byte
	if len(typed) > MaxSpelling || string(number.appendNumber(plain[:0])) == typed {
		return append(dst, number...)
	}
	dst = append(dst, extPrefix, byte(len(number)+len(typed)), extSpelled)
	return append(append(dst, number...), typed...)
}
