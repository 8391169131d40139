package value

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
)

// An array uses the ext 32 format: 0xc9, the payload's length, extArray, and the payload. That is
// the element's kind and size, the number of dimensions, each dimension as a big-endian uint32,
// and the elements, row-major and little-endian. Spools and the Python module depend on it.
const (
	arrayPrefix = 0xc9
	arrayHeader = 6
	extArray    = 3
	arrayShape  = arrayHeader + 3 // where the dimensions start
)

const (
	// MaxDimensions is the most that an array may have, as in PostgreSQL.
	MaxDimensions = 6
	// MaxElements is the most that an array may have: at 8 bytes each, PostgreSQL still takes them.
	// It also bounds the empty lists that an array of a shape such as (n, 0) is in JSON.
	MaxElements = 1 << 26
)

// An Array is a Value of KindArray: numbers or bools of one type, in a shape.
type Array []byte

// Array returns the value of a KindArray.
func (v Value) Array() Array {
	if len(v) == 0 || v[0] != arrayPrefix {
		return nil
	}
	return Array(v)
}

// AppendArray appends an array whose data are its elements, row-major and little-endian. After an
// error, which is worded for the user, it returns dst as it was.
func AppendArray(dst []byte, e Element, shape []int, data []byte) ([]byte, error) {
	if err := checkArray(e, shape, len(data)); err != nil {
		return dst, err
	}
	return append(appendArrayHeader(dst, e, shape, len(data)), data...), nil
}

func appendArrayHeader(dst []byte, e Element, shape []int, size int) []byte {
	dst = slices.Grow(dst, arrayShape+4*len(shape)+size)
	dst = binary.BigEndian.AppendUint32(append(dst, arrayPrefix), uint32(arrayShape-arrayHeader+4*len(shape)+size))
	dst = append(dst, extArray, e.Kind, e.Size, byte(len(shape)))
	for _, n := range shape {
		dst = binary.BigEndian.AppendUint32(dst, uint32(n))
	}
	return dst
}

// checkArray clones the shape for its errors, so that the caller's can stay on the stack.
func checkArray(e Element, shape []int, size int) error {
	if !slices.Contains(Elements, e) {
		return errors.New("an array holds bools, whole numbers of up to 64 bits, or floats of 16, 32 or 64 bits")
	}
	if len(shape) < 1 || len(shape) > MaxDimensions {
		return fmt.Errorf("an array has 1 to %d dimensions, not %d", MaxDimensions, len(shape))
	}
	count := 1
	for _, n := range shape {
		if n < 0 || n > math.MaxUint32 {
			return fmt.Errorf("an array cannot have the shape %v", slices.Clone(shape))
		}
		count *= n
		if count > MaxElements {
			return fmt.Errorf("an array of shape %v has more than the limit of %d elements; write large data to a file and return its name",
				slices.Clone(shape), MaxElements)
		}
	}
	if count*int(e.Size) != size {
		return fmt.Errorf("an array of shape %v has %d elements, but its data has %d", slices.Clone(shape), count, size/int(e.Size))
	}
	return nil
}

// measureArray is measure for an array that claims to end at end.
func measureArray(b []byte, end int) (int, error) {
	if end > len(b) || end < arrayShape || b[arrayHeader-1] != extArray || Array(b).dataStart() > end {
		return 0, ErrMalformed
	}
	var room [MaxDimensions]int
	a := Array(b[:end])
	if err := checkArray(a.Element(), a.AppendShape(room[:0]), len(a.Data())); err != nil {
		return 0, fmt.Errorf("%w: %w", ErrMalformed, err)
	}
	return end, nil
}

// Element returns the type of the elements.
func (a Array) Element() Element { return Element{a[arrayHeader], a[arrayHeader+1]} }

// Dimensions returns the length of the shape.
func (a Array) Dimensions() int { return int(a[arrayShape-1]) }

// Shape returns the size of each dimension, the outermost first.
func (a Array) Shape() []int { return a.AppendShape(nil) }

// AppendShape appends what Shape returns.
func (a Array) AppendShape(dst []int) []int {
	for i := range a.Dimensions() {
		dst = append(dst, int(binary.BigEndian.Uint32(a[arrayShape+4*i:])))
	}
	return dst
}

func (a Array) dataStart() int { return arrayShape + 4*a.Dimensions() }

// Data returns the elements, row-major and little-endian, without copying them.
func (a Array) Data() []byte { return a[a.dataStart():] }

// Len returns the number of elements.
func (a Array) Len() int { return len(a.Data()) / int(a.Element().Size) }

// List returns the array as lists in lists. Each number keeps its exact value.
func (a Array) List() Value {
	list, _ := a.Element().appendList(make([]byte, 0, len(a)+a.Len()), a.Shape(), a.Data())
	return list
}

func (e Element) appendList(dst []byte, shape []int, data []byte) (out, rest []byte) {
	if len(shape) == 0 {
		return e.AppendValue(dst, data), data[e.Size:]
	}
	dst = AppendList(dst, shape[0])
	for range shape[0] {
		dst, data = e.appendList(dst, shape[1:], data)
	}
	return dst, data
}

// appendCanonical makes an array equal to its List, unless that hides a part of its shape.
func (a Array) appendCanonical(dst []byte) []byte {
	if zero := slices.Index(a.Shape(), 0); zero >= 0 && zero < a.Dimensions()-1 {
		return appendSized(dst, 'e', a[arrayShape:])
	}
	return a.List().AppendCanonical(dst)
}
