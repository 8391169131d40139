package value

import (
	"flag"
	"maps"
	"math"
	"os"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"
)

// TestMain seeds the properties; -rapid.seed still overrides it.
func TestMain(m *testing.M) {
	for name, setting := range map[string]string{"rapid.seed": "1", "rapid.checks": "500", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, setting); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

func integer(n int64) Value   { return AppendInt(nil, n) }
func unsigned(n uint64) Value { return AppendUint(nil, n) }
func float(f float64) Value   { return AppendFloat(nil, f) }
func text(s string) Value     { return AppendText(nil, s) }

func list(items ...Value) Value {
	v := AppendList(nil, len(items))
	for _, item := range items {
		v = AppendValue(v, item)
	}
	return v
}

func parse(t rapid.TB, json string) Value {
	t.Helper()
	v, rest, err := ParseJSON(nil, []byte(json), false)
	if err != nil || len(rest) > 0 {
		t.Fatalf("ParseJSON(%q) leaves %q, %v", json, rest, err)
	}
	return v
}

// A model is a value as plain Go data, with one form for each value: reflect.DeepEqual on models is what
// Equal must be on values. Whole numbers are int64 where they fit, else uint64.
type (
	modelNaN  struct{}
	modelTime struct{ seconds, nanoseconds int64 }
)

// The scalars that JSON can hold exactly. Small sets make equal pairs likely.
var jsonScalars = rapid.OneOf(
	rapid.SampledFrom([]any{nil, true, false, int64(0), int64(1), "", "1", int64(math.MinInt64), uint64(1 << 63)}),
	rapid.Int64().AsAny(),
	rapid.Map(rapid.IntRange(53, 62), func(shift int) any { return int64(1) << shift }),
	rapid.Uint64Min(1<<63).AsAny(),
	rapid.Float64().Filter(func(f float64) bool { return f != math.Trunc(f) || math.Abs(f) > 1<<64 }).AsAny(),
	rapid.StringMatching(`[^\x00]*`).AsAny(),
)

var allScalars = rapid.OneOf(
	jsonScalars,
	rapid.SampledFrom([]any{modelNaN{}, math.Inf(1), math.Inf(-1), "\x00", "\xff", []byte("1"), []byte{}}),
	rapid.Map(rapid.SliceOfN(rapid.Byte(), 1, 300), func(b []byte) any { return b }),
	rapid.Custom(func(t *rapid.T) any {
		return modelTime{rapid.Int64Range(-1e11, 1e12).Draw(t, "seconds"), rapid.Int64Range(0, 1e9-1).Draw(t, "nanoseconds")}
	}),
)

func models(scalars *rapid.Generator[any], depth int) *rapid.Generator[any] {
	if depth == 0 {
		return scalars
	}
	inner := models(scalars, depth-1)
	return rapid.OneOf(scalars,
		rapid.SliceOfN(inner, 0, 4).AsAny(),
		rapid.MapOfN(rapid.StringMatching(`[abA"é]{0,2}`), inner, 0, 4).AsAny())
}

// encode returns one of the many encodings of a model.
func encode(t *rapid.T, model any) Value {
	switch m := model.(type) {
	case bool:
		return AppendBool(nil, m)
	case int64:
		forms := []Value{integer(m)}
		if m >= 0 {
			forms = append(forms, unsigned(uint64(m)))
		}
		if f := float64(m); f < 1<<63 && int64(f) == m {
			forms = append(forms, float(f))
		}
		if m == 0 {
			forms = append(forms, float(math.Copysign(0, -1)))
		}
		return spell(t, forms...)
	case uint64:
		if f := float64(m); f < 1<<64 && uint64(f) == m {
			return spell(t, unsigned(m), float(f))
		}
		return spell(t, unsigned(m))
	case float64:
		return spell(t, float(m))
	case modelNaN:
		return spell(t, float(math.NaN()), float(math.Float64frombits(0xfff8000000000123)))
	case string:
		return text(m)
	case []byte:
		return AppendBytes(nil, m)
	case modelTime:
		zone := time.FixedZone("", rapid.SampledFrom([]int{0, 3600, -60, 19 * 60, 1172, -1172}).Draw(t, "offset"))
		return AppendTime(nil, time.Unix(m.seconds, m.nanoseconds).In(zone))
	case []any:
		v := AppendList(nil, len(m))
		for _, item := range m {
			v = AppendValue(v, encode(t, item))
		}
		return v
	case map[string]any:
		v := AppendMap(nil, len(m))
		for _, key := range rapid.Permutation(slices.Sorted(maps.Keys(m))).Draw(t, "keys") {
			v = AppendValue(AppendText(v, key), encode(t, m[key]))
		}
		return v
	}
	return AppendNull(nil)
}

func spell(t *rapid.T, forms ...Value) Value {
	number := rapid.SampledFrom(forms).Draw(t, "form")
	return AppendSpelled(nil, number, rapid.SampledFrom([]string{"", "+"}).Draw(t, "sign")+number.String())
}
