package value

import (
	"encoding/binary"
	"math"
	"slices"
)

// arrayTypes has the column type for each of Elements.
var arrayTypes = func() (types []Type) {
	for _, e := range Elements {
		types = append(types, Type(e.String()+"[]"))
	}
	return types
}()

// Type returns the type of a column of such arrays, such as "float64[]".
func (e Element) Type() Type { return arrayTypes[slices.Index(Elements, e)] }

// IsArray reports whether a column of this type holds arrays.
func (t Type) IsArray() bool { return slices.Contains(arrayTypes, t) }

// Element returns the element of a column of arrays, or else zero.
func (t Type) Element() Element {
	if i := slices.Index(arrayTypes, t); i >= 0 {
		return Elements[i]
	}
	return Element{}
}

// widenArrays is Widen for arrays of two different elements. Like Float, float64[] may round a
// whole number, which the store must see to.
func widenArrays(a, b Element) Type {
	if a.Kind > b.Kind {
		a, b = b, a
	}
	switch {
	case a.Kind == 'b':
		return JSON
	case a.Kind == b.Kind:
		return Element{a.Kind, max(a.Size, b.Size)}.Type()
	case a.Kind == 'i' && b.Size < 8: // b is unsigned
		return Element{'i', max(a.Size, 2*b.Size)}.Type()
	}
	return Element{'f', 8}.Type()
}

// AppendAs appends the array with each element converted. It is exact if the new element holds
// every value, and then a NaN keeps its payload between 16 and 32 bits.
func (a Array) AppendAs(dst []byte, to Element) []byte {
	var room [MaxDimensions]int
	from := a.Element()
	dst = appendArrayHeader(dst, to, a.AppendShape(room[:0]), a.Len()*int(to.Size))
	for data := a.Data(); len(data) > 0; data = data[from.Size:] {
		dst = to.AppendBits(dst, to.Convert(from, from.Bits(data)))
	}
	return dst
}

// Convert returns the Bits of an element of type from as those of an e. A float becomes nothing
// but a float, and is narrowed only from 32 bits to 16.
func (e Element) Convert(from Element, bits uint64) uint64 {
	switch {
	case e == from || e.Kind != 'f':
		return bits
	case e.Size == 2:
		return uint64(singleToHalf(uint32(bits)))
	case e.Size == 4:
		return uint64(halfToSingle(uint16(bits)))
	}
	return math.Float64bits(from.float(bits))
}

// AppendBits is the inverse of Bits.
func (e Element) AppendBits(dst []byte, bits uint64) []byte {
	var all [8]byte
	binary.LittleEndian.PutUint64(all[:], bits)
	return append(dst, all[:e.Size]...)
}

// halfToSingle returns the bits of the float32 that equals a float16.
func halfToSingle(h uint16) uint32 {
	sign, shifted := uint32(h&0x8000)<<16, uint32(h&0x7fff)<<13
	if h&0x7c00 == 0x7c00 {
		return sign | 0x7f800000 | shifted
	}
	return sign | math.Float32bits(math.Float32frombits(shifted)*0x1p112) // the exponents' biases differ by 112
}

// singleToHalf is the inverse of halfToSingle.
func singleToHalf(s uint32) uint16 {
	sign, size := uint16(s>>16)&0x8000, s&0x7fffffff
	if size < 0x7f800000 {
		size = math.Float32bits(math.Float32frombits(size) * 0x1p-112)
	}
	return sign | uint16(size>>13)&0x7fff
}
