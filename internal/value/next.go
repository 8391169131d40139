package value

import (
	"encoding/binary"
	"errors"
	"fmt"
)

// MaxDepth is how deeply lists and maps may nest.
const MaxDepth = 100

var (
	// ErrMalformed says that bytes are not a value.
	ErrMalformed = errors.New("malformed value")
	// ErrTooDeep says that lists and maps nest deeper than MaxDepth.
	ErrTooDeep = fmt.Errorf("lists and maps nest more than %d deep", MaxDepth)
)

// A format describes the values that start with one byte.
type format struct {
	kind        Kind
	size        uint8 // of the whole value, where the first byte fixes it
	lengthBytes uint8 // how many bytes after the first hold the length
}

var formats = func() (f [256]format) {
	for b := range f {
		switch {
		case b < 0x80 || b >= 0xe0:
			f[b] = format{kind: KindInt, size: 1}
		case b < 0x90:
			f[b] = format{kind: KindMap}
		case b < 0xa0:
			f[b] = format{kind: KindList}
		case b < 0xc0:
			f[b] = format{kind: KindText, size: uint8(1 + b&0x1f)}
		}
	}
	f[0xc0] = format{kind: KindNull, size: 1}
	f[0xc2], f[0xc3] = format{kind: KindBool, size: 1}, format{kind: KindBool, size: 1}
	f[floatPrefix] = format{kind: KindFloat, size: 9}
	f[extPrefix] = format{kind: KindTime, lengthBytes: 1}
	f[arrayPrefix] = format{kind: KindArray, lengthBytes: 4}
	for i, n := range []uint8{1, 2, 4, 8} {
		f[0xcc+i], f[0xd0+i] = format{kind: KindInt, size: 1 + n}, format{kind: KindInt, size: 1 + n}
	}
	for i, n := range []uint8{1, 2, 4} {
		f[0xc4+i], f[0xd9+i] = format{kind: KindBytes, lengthBytes: n}, format{kind: KindText, lengthBytes: n}
	}
	for i, n := range []uint8{2, 4} {
		f[0xdc+i], f[0xde+i] = format{kind: KindList, lengthBytes: n}, format{kind: KindMap, lengthBytes: n}
	}
	return f
}()

// Next splits the first value off b. It checks every declared length against the bytes
// that are there and allocates nothing. After an error both slices are nil.
func Next(b []byte) (v Value, rest []byte, err error) {
	if len(b) > 0 { // most values are numbers, whose first byte tells their size
		if n := int(formats[b[0]].size); n != 0 && n <= len(b) {
			return Value(b[:n:n]), b[n:], nil
		}
	}
	n, err := measure(b, 0)
	if err != nil {
		return nil, nil, err
	}
	return Value(b[:n:n]), b[n:], nil
}

// declared returns the length in the header of a list, map, long text, bytes or extension.
func declared(b []byte) int64 {
	switch formats[b[0]].lengthBytes {
	case 1:
		return int64(b[1])
	case 2:
		return int64(binary.BigEndian.Uint16(b[1:]))
	case 4:
		return int64(binary.BigEndian.Uint32(b[1:]))
	}
	return int64(b[0] & 0x0f)
}

func measure(b []byte, depth int) (int, error) {
	if len(b) == 0 {
		return 0, ErrMalformed
	}
	f := formats[b[0]]
	if f.size != 0 && int(f.size) <= len(b) {
		return int(f.size), nil
	}
	header := 1 + int(f.lengthBytes)
	if f.size != 0 || f.kind == KindNull || header > len(b) || declared(b) > int64(len(b)-header) {
		return 0, ErrMalformed
	}
	length := int(declared(b))
	switch f.kind {
	case KindText, KindBytes:
		return header + length, nil
	case KindTime:
		return measureExtension(b, extHeader+length)
	case KindArray:
		return measureArray(b, arrayHeader+length)
	case KindMap:
		length *= 2
	}
	if depth >= MaxDepth {
		return 0, ErrTooDeep
	}
	end := header
	for i := range length {
		n, err := measure(b[end:], depth+1)
		if err != nil {
			return 0, err
		}
		if f.kind == KindMap && i%2 == 0 && formats[b[end]].kind != KindText {
			return 0, ErrMalformed
		}
		end += n
	}
	return end, nil
}

func measureExtension(b []byte, end int) (int, error) {
	if end > len(b) || end == extHeader {
		return 0, ErrMalformed
	}
	inner := formats[b[extHeader]]
	if b[2] == extTime || b[2] == extSpelled && inner.kind.IsNumber() && extHeader+int(inner.size) <= end {
		return end, nil
	}
	return 0, ErrMalformed
}
