package value

import (
	"math"
	"slices"
	"testing"

	"github.com/tinylib/msgp/msgp"
)

// FuzzShortCuts checks that whatever a short cut accepts is what the long way reads.
func FuzzShortCuts(f *testing.F) {
	for _, v := range []Value{
		integer(0), integer(127), integer(-32), integer(-33), integer(-300), integer(70_000), integer(math.MinInt64),
		unsigned(200), unsigned(1 << 63), float(-0.5), AppendBool(nil, true), AppendBool(nil, false), text("a"), nil,
		AppendSpelled(nil, float(1.1), "1.10"), list(), AppendTime(nil, Value(nil).Time()),
	} {
		for _, seed := range []Value{v, v[:max(len(v)-1, 0)], list(v), list(v, integer(1)), list(slices.Repeat([]Value{v}, 16)...)} {
			for kind := range KindMap + 1 {
				f.Add([]byte(seed), uint8(kind))
			}
		}
	}
	f.Fuzz(func(t *testing.T, b []byte, kind uint8) {
		if n, size := QuickInt(b); size > 0 {
			if want, rest, err := msgp.ReadInt64Bytes(b); err != nil || n != want || size != len(b)-len(rest) {
				t.Errorf("QuickInt(%x) = %d, %d", b, n, size)
			}
		}
		v, _, _ := Next(b)
		if x, size := QuickFloat(b); size > 0 && (size != len(v) || v.Kind() != KindFloat || math.Float64bits(x) != math.Float64bits(v.Float())) {
			t.Errorf("QuickFloat(%x) = %g, %d", b, x, size)
		}
		if x, size := QuickBool(b); size > 0 && (size != len(v) || v.Kind() != KindBool || x != v.Bool()) {
			t.Errorf("QuickBool(%x) = %t, %d", b, x, size)
		}
		for _, n := range []int{0, 1, 2, 15, 16, 300} {
			if items, ok := QuickList(v, n); ok && (v.Kind() != KindList || v.Len() != n || len(items) != len(v.Body())) {
				t.Errorf("QuickList(%x, %d) = %x", v, n, items)
			}
			if !Value(b).IsShortList(slices.Repeat([]Kind{Kind(kind)}, n)) {
				continue
			}
			if len(v) != len(b) || v.Kind() != KindList || v.Len() != n {
				t.Errorf("%x is taken for a list of %d", b, n)
			}
			for _, item := range v.Items() {
				if len(item) > 32 || item.Kind() != Kind(kind) && item.Kind() != KindNull {
					t.Errorf("%x is taken for a short value of kind %d", item, kind)
				}
			}
		}
	})
}

func TestShortCutsTakeWhatTasksUsuallyHave(t *testing.T) {
	for _, n := range []int64{0, -32, 127, 128, -129, 1 << 20, math.MaxInt64} {
		if got, size := QuickInt(integer(n)); got != n || size == 0 {
			t.Errorf("QuickInt of %d = %d, %d", n, got, size)
		}
	}
	if v := list(integer(300), float(1), text("a"), nil); !v.IsShortList([]Kind{KindInt, KindFloat, KindText, KindInt}) {
		t.Errorf("%s is not taken for a short list", v)
	}
}
