package value

import (
	"bytes"
	"encoding/json"
	"errors"
	"math"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"pgregory.net/rapid"
)

func TestNumbersConvertOnlyWhenExact(t *testing.T) {
	for _, c := range []struct {
		v             Value
		kind          Kind
		isInt, isUint bool
	}{
		{integer(-1), KindInt, true, false},
		{unsigned(math.MaxInt64), KindInt, true, true},
		{unsigned(1 << 63), KindUint, false, true},
		{float(3), KindFloat, true, true},
		{AppendSpelled(nil, float(1e6), "1e6"), KindFloat, true, true},
		{float(2.7), KindFloat, false, false},
		{float(-(1 << 63)), KindFloat, true, false},
		{float(1 << 63), KindFloat, false, true},
		{float(1 << 64), KindFloat, false, false},
		{float(math.Inf(1)), KindFloat, false, false},
		{float(math.NaN()), KindFloat, false, false},
		{text("1"), KindText, false, false},
		{nil, KindNull, false, false},
	} {
		n, isInt := c.v.Int()
		u, isUint := c.v.Uint()
		if c.v.Kind() != c.kind || isInt != c.isInt || isUint != c.isUint ||
			isInt && float64(n) != c.v.Float() || isUint && float64(u) != c.v.Float() {
			t.Errorf("%s is %s, as an int %d (%v), as a uint %d (%v)", c.v, c.v.Kind(), n, isInt, u, isUint)
		}
	}
}

func TestPlainTextIsWhatTheUserTyped(t *testing.T) {
	longest := "1." + strings.Repeat("0", MaxSpelling-2)
	for want, v := range map[string]Value{
		"":          nil,
		"1.10":      AppendSpelled(nil, float(1.1), "1.10"),
		longest:     AppendSpelled(nil, float(1), longest),
		"1":         AppendSpelled(nil, float(1), longest+"0"),
		"1000000":   float(1e6),
		"-Infinity": float(math.Inf(-1)),
		"\"\x00":    text("\"\x00"),
		`[1,"a"]`:   list(integer(1), text("a")),
	} {
		if v.String() != want {
			t.Errorf("got %q, want %q", v, want)
		}
	}
}

func TestTextSurvivesAtEveryHeaderSize(t *testing.T) {
	for _, n := range []int{0, 15, 16, 31, 32, 255, 256, 65535, 65536} {
		data := bytes.Repeat([]byte{0xff}, n)
		v, rest, err := Next(list(AppendTextBytes(nil, data), AppendBytes(nil, data)))
		if err != nil || len(rest) > 0 || v.Len() != 2 {
			t.Fatalf("%d bytes: %d items, %d bytes left, %v", n, v.Len(), len(rest), err)
		}
		for _, item := range v.Items() {
			if !bytes.Equal(item.Data(), data) {
				t.Errorf("%d bytes of %s came back as %d", n, item.Kind(), len(item.Data()))
			}
		}
	}
}

func TestTimeKeepsItsInstantAndOffset(t *testing.T) {
	want := time.Date(2024, 2, 29, 23, 59, 59, 999999999, time.FixedZone("", -9000))
	if got := Value(AppendTime(nil, want)).Time(); got.Format(time.RFC3339Nano) != want.Format(time.RFC3339Nano) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestWideningIgnoresOrder(t *testing.T) {
	types := []Type{Unknown, Bool, Int, Uint, Float, Text, Bytes, Time, JSON}
	for _, a := range types {
		for _, b := range types {
			for _, c := range types {
				if Widen(a, b) != Widen(b, a) || Widen(Widen(a, b), c) != Widen(a, Widen(b, c)) || Widen(a, a) != a {
					t.Errorf("the order of %q, %q and %q matters", a, b, c)
				}
			}
		}
	}
	for json, want := range map[string]Type{
		`[null]`: Unknown, `[null, 1]`: Int, `[-1, 18446744073709551615]`: Uint, `[1, 0.5]`: Float,
		`["a", null]`: Text, `[true]`: Bool, `[1, "a"]`: JSON, `[1, true]`: JSON, `[[]]`: JSON,
	} {
		got := Unknown
		for _, item := range parse(t, json).Items() {
			got = Widen(got, item.Type())
		}
		if got != want {
			t.Errorf("a column of %s has type %q, want %q", json, got, want)
		}
	}
}

func TestNextSplitsWholeValuesAndRefusesCutOnes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		v := encode(t, models(allScalars, 3).Draw(t, "model"))
		tail := rapid.SliceOf(rapid.Byte()).Draw(t, "tail")
		got, rest, err := Next(append(bytes.Clone(v), tail...))
		if err != nil || !bytes.Equal(got, v) || !bytes.Equal(rest, tail) {
			t.Fatalf("%x then %x split into %x and %x: %v", []byte(v), tail, []byte(got), rest, err)
		}
		for n := range len(v) {
			if _, _, err := Next(v[:n:n]); !errors.Is(err, ErrMalformed) {
				t.Fatalf("the first %d bytes of %x: %v", n, []byte(v), err)
			}
		}
	})
}

var malformed = []string{
	"\xdb\xff\xff\xff\xff", "\xc6\xff\xff\xff\xff", "\xdd\xff\xff\xff\xff", "\xdf\xff\xff\xff\xff", // huge lengths
	"\xc1", "\x81\x01\x01", // no such format; a key that is not text
	"\xc7\x00\x01", "\xc7\x01\x09\x00", "\xc7\x01\x01\xcb", "\xc7\x01\x01\xa0", // bad extensions
}

func TestNextRefusesMalformedInputWithoutAllocating(t *testing.T) {
	for _, input := range malformed {
		b := []byte(input)
		var err error
		// The mean is rounded down, so over many runs other goroutines count for nothing.
		allocations := testing.AllocsPerRun(10_000, func() { _, _, err = Next(b) })
		if allocations > 0 || !errors.Is(err, ErrMalformed) {
			t.Errorf("%x: %v, with %v allocations", input, err, allocations)
		}
	}
}

func TestBothReadersStopAtTheSameDepth(t *testing.T) {
	for depth, want := range map[int]error{MaxDepth: nil, MaxDepth + 1: ErrTooDeep, 1_000_000: ErrTooDeep} {
		_, _, nextErr := Next(append(bytes.Repeat([]byte{0x91}, depth), 0))
		_, _, parseErr := ParseJSON(nil, []byte(strings.Repeat("[", depth)+"0"+strings.Repeat("]", depth)), false)
		if !errors.Is(nextErr, want) || !errors.Is(parseErr, want) {
			t.Errorf("depth %d: Next says %v and ParseJSON %v, want %v", depth, nextErr, parseErr, want)
		}
	}
}

// rebuild calls every accessor on v, whatever its kind, and makes the value anew from their answers.
func rebuild(v Value) Value {
	n, _ := v.Int()
	u, _ := v.Uint()
	items, entries := AppendList(nil, v.Len()), AppendMap(nil, v.Len())
	for _, item := range v.Items() {
		items = AppendValue(items, rebuild(item))
	}
	for key, item := range v.Entries() {
		entries = AppendValue(AppendTextBytes(entries, key), rebuild(item))
	}
	_, _, _ = v.String(), v.Type(), v.Kind().String()
	if a := v.Array(); a != nil {
		again, _ := AppendArray(nil, a.Element(), a.Shape(), a.Data())
		return again
	}
	return [...]Value{
		KindNull: AppendNull(nil), KindBool: AppendBool(nil, v.Bool()),
		KindInt: integer(n), KindUint: unsigned(u), KindFloat: float(v.Float()),
		KindText: AppendTextBytes(nil, v.Data()), KindBytes: AppendBytes(nil, v.Data()),
		KindTime: AppendTime(nil, v.Time()), KindList: items, KindMap: entries,
	}[v.Kind()]
}

func FuzzNext(f *testing.F) {
	for _, seed := range malformed {
		f.Add([]byte(seed))
	}
	f.Add([]byte(parse(f, `{"a": [1, -200, 2.5, NaN, 18446744073709551615], "b": {"c": null}, "a": true}`)))
	f.Add([]byte(list(AppendSpelled(nil, float(1.1), "1.10"), AppendTime(nil, time.Unix(1e9, 5).UTC()), AppendBytes(nil, []byte{0}))))
	f.Add([]byte(list(array(f, Element{'f', 2}, "\x00\xbe\x01\x7c", 2, 1), array(f, Element{'b', 1}, "", 0, 3))))
	f.Fuzz(func(t *testing.T, input []byte) {
		v, rest, err := Next(input)
		if err != nil {
			if v != nil || rest != nil {
				t.Fatalf("got %x and %x with the error %v", []byte(v), rest, err)
			}
			return
		}
		if len(v) == 0 || string(v)+string(rest) != string(input) {
			t.Fatalf("split into %x and %x", []byte(v), rest)
		}
		again, written := rebuild(v), v.AppendJSON(nil)
		if !Equal(v, again) || !bytes.Equal(written, again.AppendJSON(nil)) {
			t.Fatalf("%s was rebuilt as %s", v, again)
		}
		if !json.Valid(written) || !utf8.Valid(written) {
			t.Fatalf("no store would take %q", written)
		}
	})
}
