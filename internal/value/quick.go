package value

import (
	"encoding/binary"
	"math"
)

// These are short cuts for the values that nearly every task has, each of which is read
// several times on its way. What one declines is left to Next and the methods of Value.
// Without them the realistic benchmark takes 8% longer in PostgreSQL, and 13% longer without
// codec/direct.go as well.

const (
	floatPrefix  = 0xcb
	uint64Prefix = 0xcf
)

// QuickInt returns the whole number that starts b and its size, or else a size of 0.
func QuickInt(b []byte) (n int64, size int) {
	if len(b) == 0 {
		return 0, 0
	}
	switch first := b[0]; {
	case int8(first) >= -32:
		return int64(int8(first)), 1
	case first == 0xd2 && len(b) >= 5:
		return int64(int32(binary.BigEndian.Uint32(b[1:]))), 5
	case first == 0xd1 && len(b) >= 3:
		return int64(int16(binary.BigEndian.Uint16(b[1:]))), 3
	case first == 0xd3 && len(b) >= 9:
		return int64(binary.BigEndian.Uint64(b[1:])), 9
	}
	return 0, 0
}

// QuickFloat returns the float that starts b and its size, or else a size of 0.
func QuickFloat(b []byte) (f float64, size int) {
	if len(b) < 9 || b[0] != floatPrefix {
		return 0, 0
	}
	return math.Float64frombits(binary.BigEndian.Uint64(b[1:])), 9
}

// QuickBool returns the true or false that starts b and its size, or else a size of 0.
func QuickBool(b []byte) (truth bool, size int) {
	if len(b) == 0 || formats[b[0]].kind != KindBool {
		return false, 0
	}
	return Value(b).Bool(), 1
}

// QuickList returns the items of v if it is a list of n, which must be from 0 to 65,535.
func QuickList(v []byte, n int) (items []byte, ok bool) {
	if n < 16 && len(v) > 0 {
		return v[1:], int(v[0]) == 0x90+n
	}
	if len(v) < 3 {
		return nil, false
	}
	return v[3:], v[0] == 0xdc && int(v[1])<<8|int(v[2]) == n
}

// IsShortList reports whether v is a list of one item for each kind, which is null or of that
// kind, and at most 32 bytes long. It may say no to such a list.
func (v Value) IsShortList(kinds []Kind) bool {
	items, ok := QuickList(v, len(kinds))
	at := 0
	for _, kind := range kinds {
		if at >= len(items) {
			return false
		}
		f := &formats[items[at]]
		if f.size == 0 || f.kind != kind && f.kind != KindNull || items[at] == uint64Prefix {
			return false
		}
		at += int(f.size)
	}
	return ok && at == len(items)
}
