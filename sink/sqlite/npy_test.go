package sqlite

import (
	"strings"
	"testing"

	"github.com/farmrun/farmrun/internal/test/storetest"
	"github.com/farmrun/farmrun/internal/value"
)

// savedByNumPy is what numpy.save writes for numpy.array([[1], [-2]], "int16").
var savedByNumPy = "\x93NUMPY\x01\x00v\x00{'descr': '<i2', 'fortran_order': False, 'shape': (2, 1), }" + strings.Repeat(" ", 58) + "\n\x01\x00\xfe\xff"

func TestBlobsAreNumPysFormat(t *testing.T) {
	want := storetest.Array("int16", []int{2, 1}, 1, 0xfffe)
	got, _ := appendFromNPY(nil, []byte(savedByNumPy), want.Array().Element())
	storetest.Equal(t, got, []byte(want))
	storetest.Equal(t, string(encodeNPY(want.Array())), strings.Replace(savedByNumPy, "(2, 1)", "(2,1,)", 1))
	for old, damage := range map[string]string{"False": "True ", "<i2": ">i2", "i2": "u2", "2, 1": "3, 1", "\xff": ""} {
		if _, ok := appendFromNPY(nil, []byte(strings.Replace(savedByNumPy, old, damage, 1)), want.Array().Element()); ok {
			t.Errorf("read a blob with %q for %q", damage, old)
		}
	}
}

func FuzzNPY(f *testing.F) {
	f.Add([]byte(savedByNumPy))
	f.Fuzz(func(t *testing.T, blob []byte) {
		e := value.Element{Kind: 'i', Size: 2}
		read, ok := appendFromNPY(nil, blob, e)
		if !ok {
			return
		}
		v, _, err := value.Next(read)
		storetest.Check(t, err)
		again, _ := appendFromNPY(nil, encodeNPY(v.Array()), e)
		storetest.Equal(t, again, read)
	})
}
