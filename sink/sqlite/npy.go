package sqlite

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"regexp"
	"strconv"

	"github.com/farmrun/farmrun/internal/value"
)

// Version 1.0 of NumPy's .npy format is npyMagic, the header's length in two bytes, the header,
// and the elements. It is written here because npyio has no float16, and takes a shape only from
// a Go type, through which each element would have to be copied.
const (
	npyMagic     = "\x93NUMPY\x01\x00"
	npyStart     = len(npyMagic) + 2
	npyAlignment = 64
)

var npyHeader = regexp.MustCompile(`^\{'descr': '[<|](\w+)', 'fortran_order': False, 'shape': \(([\d, ]+)\), \} *\n$`)

func init() {
	for _, e := range value.Elements {
		dialect.Types[e.Type()] = "BLOB"
	}
}

func npyType(e value.Element) string { return string([]byte{e.Kind, '0' + e.Size}) }

func encodeNPY(a value.Array) []byte {
	order := '<'
	if a.Element().Size == 1 {
		order = '|'
	}
	out := make([]byte, 0, 3*npyAlignment+len(a))
	out = fmt.Appendf(out, "%s\x00\x00{'descr': '%c%s', 'fortran_order': False, 'shape': (", npyMagic, order, npyType(a.Element()))
	for _, n := range a.Shape() {
		out = append(strconv.AppendInt(out, int64(n), 10), ',')
	}
	out = append(out, "), }"...)
	for (len(out)+1)%npyAlignment != 0 {
		out = append(out, ' ')
	}
	out = append(out, '\n')
	binary.LittleEndian.PutUint16(out[len(npyMagic):], uint16(len(out)-npyStart))
	return append(out, a.Data()...)
}

// appendFromNPY appends the array in a blob, if that is row-major and has this element.
func appendFromNPY(dst, blob []byte, e value.Element) (out []byte, ok bool) {
	if len(blob) < npyStart || !bytes.HasPrefix(blob, []byte(npyMagic)) {
		return dst, false
	}
	end := min(len(blob), npyStart+int(binary.LittleEndian.Uint16(blob[len(npyMagic):])))
	header := npyHeader.FindSubmatch(blob[npyStart:end])
	if header == nil || string(header[1]) != npyType(e) {
		return dst, false
	}
	var shape []int
	for word := range bytes.FieldsFuncSeq(header[2], func(r rune) bool { return r == ',' || r == ' ' }) {
		n, err := strconv.Atoi(string(word))
		if err != nil {
			return dst, false
		}
		shape = append(shape, n)
	}
	out, err := value.AppendArray(dst, e, shape, blob[end:])
	return out, err == nil
}
