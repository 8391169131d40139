package codec

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"math"
	"math/big"
	"net"
	"reflect"
	"runtime"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/farmrun/farmrun/internal/value"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func codecOf[T any](t testing.TB) *Codec[T] {
	t.Helper()
	c, err := New[T]()
	must(t, err)
	return c
}

func parse(t testing.TB, text string) value.Value {
	t.Helper()
	v, _, err := value.ParseJSON(nil, []byte(text), true)
	must(t, err)
	return v
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want an error with %q", err, want)
	}
}

// roundTrip checks the row's JSON and that it decodes to v, over a stale value.
func roundTrip[T any](t *testing.T, v, stale T, want string) {
	t.Helper()
	c := codecOf[T](t)
	b, err := c.Append(nil, &v)
	must(t, err)
	row, _, err := value.Next(b)
	must(t, err)
	if row.String() != want {
		t.Errorf("%T is\n%s, want\n%s", v, row, want)
	}
	must(t, c.Decode(row, &stale))
	clear(b)
	if !reflect.DeepEqual(stale, v) {
		t.Errorf("%#v came back as %#v", v, stale)
	}
}

type (
	Base  struct{ Lent int }
	Extra struct{ Maybe int }
	point struct{ X, Y float32 }
	wide  struct {
		Base
		*Extra
		time.Time
		Name   string `json:"name,omitempty"`
		Hidden func() `json:"-"`
		Small  uint16
		Large  uint64
		Wait   time.Duration
		Data   []byte
		Digest [2]byte
		Opt    *float64
		IP     net.IP
		Big    *big.Int
		Raw    json.RawMessage
		Z      complex64
		At     point
		Counts map[int][]bool
		Any    any
	}
	chain struct{ Next *chain }
)

func TestFieldsBecomeColumns(t *testing.T) {
	const want = "[{Lent int} {Maybe int} {Time time} {name text} {Small int} {Large uint} {Wait int} {Data bytes} {Digest bytes} " +
		"{Opt float} {IP text} {Big text} {Raw json} {Z json} {At json} {Counts json} {Any }]"
	if got := fmt.Sprint(codecOf[*wide](t).Columns()); got != want {
		t.Error(got)
	}
	if got := fmt.Sprint(codecOf[time.Time](t).Columns(), codecOf[map[int]int](t).Columns()); got != "[{result time}] [{result json}]" {
		t.Error(got)
	}
	if c := codecOf[map[string]int](t); !c.Open() || c.Columns() != nil {
		t.Error("a map is not open")
	}
}

func TestRowsComeBackExactly(t *testing.T) {
	half := 0.5
	full := wide{Base{1}, &Extra{2}, time.Date(2024, 5, 17, 0, 0, 0, 1, time.UTC), "n", nil, 3, math.MaxUint64, time.Second,
		[]byte{}, [2]byte{1, 2}, &half, net.ParseIP("::1"), new(big.Int).Lsh(big.NewInt(1), 70), json.RawMessage(`{"b":1.50,"a":[]}`),
		0.1 + 2i, point{0.1, 3}, map[int][]bool{-1: {}, 2: nil}, map[string]any{"k": []any{int64(1), 1.0, []byte{}}}}
	roundTrip(t, full, wide{}, `[1,2,"2024-05-17T00:00:00.000000001Z","n",3,18446744073709551615,1000000000,"","AQI=",0.5,"::1",`+
		`"1180591620717411303424",{"a":[],"b":1.5},[0.1,2],{"X":0.1,"Y":3},{"-1":[],"2":null},{"k":[1,1,""]}]`)
	roundTrip(t, wide{}, full, `[0,null,"0001-01-01T00:00:00Z","",0,0,0,null,"AAA=",null,null,null,null,[0,0],{"X":0,"Y":0},null,null]`)
	roundTrip(t, nil, &chain{}, `[null]`)
	roundTrip(t, &chain{}, nil, `[null]`)
	roundTrip(t, nil, map[string]int{"a": 1}, `{}`)
	roundTrip(t, map[string]int{}, nil, `{}`)
	roundTrip(t, []int{}, nil, `[[]]`)
	roundTrip(t, struct{}{}, struct{}{}, `[]`)
	roundTrip[any](t, uint64(1<<63), "stale", `[9223372036854775808]`)
	roundTrip(t, float32(7.038531e-26), 0, `[7.038530691851209e-26]`) // its shortest decimal rounds twice, to a neighbour
}

func TestRandomValuesComeBackExactly(t *testing.T) {
	type sample struct {
		I8   int8
		I    int
		OK   bool
		U    uint64
		F    []float32
		G    float64
		S    string
		B    []byte
		Grid [2][]int
		M    map[string]*point
		Keys map[float32]uint8
	}
	must(t, flag.Set("rapid.seed", "1"))
	c := codecOf[sample](t)
	rapid.Check(t, func(t *rapid.T) {
		in, out := rapid.Make[sample]().Draw(t, "in"), sample{}
		b, err := c.Append(nil, &in)
		if err != nil || c.Decode(b, &out) != nil || !reflect.DeepEqual(in, out) {
			t.Fatalf("%v: %#v", err, out)
		}
	})
}

func TestMapsAreReadByName(t *testing.T) {
	p := point{X: 9}
	must(t, codecOf[point](t).Decode(parse(t, `{"Y": NaN, "gone": 1}`), &p))
	if p.X != 0 || !math.IsNaN(float64(p.Y)) {
		t.Error(p)
	}
	type row struct {
		Default int
		Top     []byte
		Inner   struct {
			F float64
			B []byte
		}
	}
	r := row{Default: 7}
	must(t, DecodeMap(parse(t, `{"top": "AQI=", "inner": {"f": "-Infinity", "b": "AQI="}, "more": 1}`), &r, false))
	if got := fmt.Sprint(r); got != "{7 [65 81 73 61] {-Inf [1 2]}}" {
		t.Error(got)
	}
	wantError(t, DecodeMap(parse(t, `{"iner": {}}`), &r, true), `did you mean "Inner"?`)
	wantError(t, DecodeMap(parse(t, `{}`), r, true), "pass a pointer")
}

func errorOf[T any]() error { _, err := New[T](); return err }

func TestWhatCannotTravelIsNamed(t *testing.T) {
	type secret struct{ n int }
	wantError(t, errorOf[struct{ Done chan int }](), "field Done")
	wantError(t, errorOf[struct{ In []struct{ F func() } }](), "field F")
	wantError(t, errorOf[struct{ S secret }](), "only unexported")
	wantError(t, errorOf[struct {
		A int
		B int `json:"A"`
	}](), `both named "A"`)
	loop := &chain{}
	loop.Next = loop
	var self any
	self = &self
	for v, want := range map[any]string{loop: "contains itself", self: "contains itself", secret{n: 1}: "unexported"} {
		b, err := codecOf[any](t).Append([]byte{1}, &v)
		wantError(t, err, want)
		if !bytes.Equal(b, []byte{1}) {
			t.Errorf("dst became %v", b)
		}
	}
}

func TestDepthLimitIsThatOfValues(t *testing.T) {
	for _, v := range []any{[]int{1}, 1i, json.RawMessage("[1]")} {
		for depth := 2; depth <= value.MaxDepth+1; depth++ {
			b, err := codecOf[any](t).Append(nil, &v)
			if _, _, bad := value.Next(b); (err == nil) != (depth <= value.MaxDepth) || err == nil && bad != nil {
				t.Fatalf("at depth %d: %v, %v", depth, err, bad)
			}
			v = []any{v}
		}
	}
}

type small struct {
	Hits int
	Mean float64
	OK   bool
}

func TestScalarFieldsCostNoAllocation(t *testing.T) {
	type scalars struct {
		small
		F float32
		T time.Time
	}
	c, v, b := codecOf[scalars](t), &scalars{small{1000, 0.5, true}, 0.1, time.Unix(1, 0).UTC()}, make([]byte, 0, 64)
	binding, err := c.Bind([]string{"hits", "mean", "ok", "f", "t"}, Stage{})
	must(t, err)
	// The mean is rounded down, so over many runs other goroutines count for nothing.
	if n := testing.AllocsPerRun(10_000, func() {
		b, _ = c.Append(b[:0], v)
		must(t, c.Decode(b, v))
		must(t, binding.Decode(b, v))
	}); n > 0 {
		t.Errorf("%v allocations", n)
	}
}

func FuzzDecode(f *testing.F) {
	seed, err := Marshal(nil, wide{Counts: map[int][]bool{1: {true}}, Raw: json.RawMessage("[1.0]"), Any: []any{"a"}})
	must(f, err)
	f.Add(seed)
	f.Add([]byte{0xdd, 0x7f, 0xff, 0xff, 0xff})
	c := codecOf[wide](f)
	allocated := func(t *testing.T, data []byte) uint64 {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		if v, _, err := value.Next(data); err == nil {
			for _, into := range []any{new(wide), new(any), new(map[string][]chain)} {
				if DecodeMap(v, into, false) == nil {
					again, err := Marshal(nil, into)
					must(t, err)
					must(t, DecodeMap(again, into, false))
				}
			}
			_, _ = DecodeMap(v, new(wide), true), c.Decode(v, new(wide))
		}
		runtime.ReadMemStats(&after)
		return after.TotalAlloc - before.TotalAlloc
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		// The count is the whole process's, so only an excess that repeats is the codec's.
		limit := uint64(1<<20 + 2000*len(data))
		fewest := allocated(t, data)
		for try := 0; try < 5 && fewest > limit; try++ {
			fewest = min(fewest, allocated(t, data))
		}
		if fewest > limit {
			t.Fatalf("%d bytes allocated %d", len(data), fewest)
		}
	})
}

func BenchmarkSmallStruct(b *testing.B) {
	c, v := codecOf[small](b), &small{1000, 0.5, true}
	row, _ := c.Append(nil, v)
	b.Run("append", func(b *testing.B) {
		for b.Loop() {
			row, _ = c.Append(row[:0], v)
		}
	})
	b.Run("append by hand", func(b *testing.B) {
		for b.Loop() {
			row = value.AppendBool(value.AppendFloat(value.AppendInt(value.AppendList(row[:0], 3), int64(v.Hits)), v.Mean), v.OK)
		}
	})
	b.Run("decode", func(b *testing.B) {
		for b.Loop() {
			_ = c.Decode(row, v)
		}
	})
}
