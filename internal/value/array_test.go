package value

import (
	"errors"
	"slices"
	"strings"
	"testing"
)

func array(t testing.TB, e Element, data string, shape ...int) Value {
	t.Helper()
	v, err := AppendArray(nil, e, shape, []byte(data))
	if err != nil {
		t.Fatal(err)
	}
	return v
}

func TestArrayEncodingNeverChanges(t *testing.T) {
	const encoded = "\xc9\x00\x00\x00\x0f\x03" + "i\x02\x02" + "\x00\x00\x00\x02\x00\x00\x00\x01" + "\x01\x00\xfe\xff"
	if v := array(t, Element{'i', 2}, "\x01\x00\xfe\xff", 2, 1); string(v) != encoded {
		t.Errorf("encoded as %q", []byte(v))
	}
	v, rest, err := Next([]byte(encoded + "\xc0"))
	if err != nil || len(rest) != 1 || v.Kind() != KindArray || v.Body() != nil {
		t.Fatalf("Next gives %x, %x, %v", []byte(v), rest, err)
	}
	a := v.Array()
	if a.Element().String() != "int16" || !slices.Equal(a.Shape(), []int{2, 1}) || string(a.Data()) != "\x01\x00\xfe\xff" {
		t.Errorf("read as %s %v %x", a.Element(), a.Shape(), a.Data())
	}
	if n := testing.AllocsPerRun(10, func() { _, _, _ = Next(v) }); n != 0 {
		t.Errorf("Next allocates %v times", n)
	}
	for i := range len(encoded) {
		if _, _, err := Next([]byte(encoded[:i])); !errors.Is(err, ErrMalformed) {
			t.Errorf("the first %d bytes give %v", i, err)
		}
		damaged := []byte(encoded)
		damaged[i] ^= 0x10
		if _, _, err := Next(damaged); i > 0 && i < len(encoded)-4 && !errors.Is(err, ErrMalformed) {
			t.Errorf("a change of byte %d gives %v", i, err)
		}
	}
}

func TestArrayIsNestedListsInJSON(t *testing.T) {
	for want, v := range map[string]Value{
		`[[1,-1],[127,-128]]`:                           array(t, Element{'i', 1}, "\x01\xff\x7f\x80", 2, 2),
		`[18446744073709551615]`:                        array(t, Element{'u', 8}, strings.Repeat("\xff", 8), 1),
		`[true,false]`:                                  array(t, Element{'b', 1}, "\x01\x00", 2),
		`[0.10000000149011612]`:                         array(t, Element{'f', 4}, "\xcd\xcc\xcc\x3d", 1),
		`[-1.5,65504,5.960464477539063e-08,"Infinity"]`: array(t, Element{'f', 2}, "\x00\xbe\xff\x7b\x01\x00\x00\x7c", 4),
		`[[[],[]]]`:                                     list(array(t, Element{'f', 8}, "", 2, 0)),
	} {
		if got := string(v.AppendJSON(nil)); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	e := Element{'u', 1}
	if !Equal(array(t, e, "\x01\x02", 1, 2), parse(t, "[[1, 2.0]]")) || Equal(array(t, e, "", 0, 3), array(t, e, "", 0, 2)) {
		t.Error("an array must equal its lists, and no array of another shape")
	}
}

func TestArrayTypesWidenAlikeInAnyOrder(t *testing.T) {
	types := append([]Type{Unknown, Int, JSON}, arrayTypes...)
	for _, a := range types {
		for _, b := range types {
			for _, c := range types {
				if one, other := Widen(Widen(a, b), c), Widen(Widen(c, b), a); one != other {
					t.Errorf("%s, %s and %s give %s or %s", a, b, c, one, other)
				}
			}
		}
	}
}

func TestBadArraySaysWhy(t *testing.T) {
	for want, shape := range map[string][]int{
		"shape [2 3] has 6 elements, but its data has 4": {2, 3},
		"1 to 6 dimensions, not 0":                       {},
		"1 to 6 dimensions, not 7":                       {1, 1, 1, 1, 1, 1, 4},
		"cannot have the shape [-2 -2]":                  {-2, -2},
		"limit of 67108864 elements":                     {1 << 31, 1 << 31, 4, 0},
	} {
		if _, err := AppendArray(nil, Element{'u', 1}, shape, make([]byte, 4)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("shape %v gives %v, want %q", shape, err, want)
		}
	}
}
