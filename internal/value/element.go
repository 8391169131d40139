package value

import (
	"encoding/binary"
	"math"
	"strconv"
)

// An Element is the type of an array's elements, as NumPy describes it.
type Element struct {
	Kind byte // 'b' for a bool, 'i', 'u' or 'f'
	Size byte // in bytes
}

// Elements lists every Element.
var Elements = []Element{{'f', 8}, {'f', 4}, {'f', 2}, {'i', 8}, {'i', 4}, {'i', 2}, {'i', 1}, {'u', 8}, {'u', 4}, {'u', 2}, {'u', 1}, {'b', 1}}

// String returns NumPy's name, such as float64.
func (e Element) String() string {
	if e.Kind == 'b' {
		return "bool"
	}
	return map[byte]string{'f': "float", 'i': "int", 'u': "uint"}[e.Kind] + strconv.Itoa(8*int(e.Size))
}

// Bits returns the element that starts data. The sign of a whole number fills all 64 bits.
func (e Element) Bits(data []byte) uint64 {
	var bits uint64
	switch e.Size {
	case 8:
		return binary.LittleEndian.Uint64(data)
	case 4:
		bits = uint64(binary.LittleEndian.Uint32(data))
	case 2:
		bits = uint64(binary.LittleEndian.Uint16(data))
	default:
		bits = uint64(data[0])
	}
	if unused := 64 - 8*e.Size; e.Kind == 'i' {
		return uint64(int64(bits<<unused) >> unused)
	}
	return bits
}

// AppendValue appends the element that starts data as a value of its own.
func (e Element) AppendValue(dst, data []byte) []byte {
	switch bits := e.Bits(data); e.Kind {
	case 'b':
		return AppendBool(dst, bits != 0)
	case 'i':
		return AppendInt(dst, int64(bits))
	case 'u':
		return AppendUint(dst, bits)
	default:
		return AppendFloat(dst, e.float(bits))
	}
}

// float returns the number that has these Bits.
func (e Element) float(bits uint64) float64 {
	switch {
	case e.Kind == 'i':
		return float64(int64(bits))
	case e.Kind != 'f':
		return float64(bits)
	case e.Size == 2:
		return float64(math.Float32frombits(halfToSingle(uint16(bits))))
	case e.Size == 4:
		return float64(math.Float32frombits(uint32(bits)))
	}
	return math.Float64frombits(bits)
}
