package codec

import (
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"testing"
	"time"
)

type params struct {
	Temperature float64 `json:"temperature"`
	T           int8
	Lower       uint `json:"t"`
	F           float32
	Label       string
	Wait        time.Duration
	Day         time.Time
	Level       slog.Level
	Box         *point
	Size        [2]int
	Any         any
}

func TestParametersAreConvertedForTheirFields(t *testing.T) {
	b, err := codecOf[*params](t).Bind([]string{"t", "T", "label", "wait", "day", "level", "box", "any", "TEMPERATURE"}, Stage{})
	must(t, err)
	got := &params{F: 1}
	must(t, b.Decode(parse(t, `[1e6, -128, 1.10, "90s", "2024-05-17", "warn", {"x": 0.1}, [1, 2.5], null]`), &got))
	want := &params{T: -128, Lower: 1e6, Label: "1.10", Wait: 90 * time.Second, Day: time.Date(2024, 5, 17, 0, 0, 0, 0, time.UTC),
		Level: slog.LevelWarn, Box: &point{X: 0.1}, Any: []any{int64(1), 2.5}}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%+v", got)
	}
	if got := fmt.Sprintf("%q %v", b.Types(), b.Unset()); got != `["uint" "int" "text" "" "" "" "json" "" "float"] [F Size]` {
		t.Error(got)
	}
}

func TestValueThatItsFieldCannotHoldIsRefused(t *testing.T) {
	for _, c := range [][3]string{
		{"T", "300", `parameter "T", for field T of codec.params: 300 does not fit int8, which takes whole numbers from -128 to 127`},
		{"T", "2.5", "2.5 does not fit"}, {"T", `"007"`, `the text "007"`}, {"t", "-1", "from 0 to"},
		{"f", "1e39", "float32"}, {"f", "1e-60", "float32"}, {"f", `"NaN"`, "a number"},
		{"label", "[1]", "takes text"}, {"wait", "30", "unit"}, {"day", `"17/5"`, "a time such as"},
		{"level", `"loud"`, "refuses"}, {"box", `{"z": 1}`, `key "z" has no field`}, {"box", `{"x": true}`, "at x: true"},
		{"size", "[1, 2, 3]", "a list of 2"},
	} {
		b, err := codecOf[params](t).Bind([]string{c[0]}, Stage{})
		must(t, err)
		wantError(t, b.Check(0, parse(t, c[1])), c[2])
	}
}

func TestParameterWithNoFieldIsNamed(t *testing.T) {
	_, err := codecOf[params](t).Bind([]string{"T", "temprature"}, Stage{})
	wantError(t, err, `parameter "temprature" has no field in codec.params; did you mean "temperature"?`)
	if e, ok := errors.AsType[*FieldError](err); !ok || e.Param != "temprature" {
		t.Errorf("%#v", err)
	}
	_, err = codecOf[point](t).Bind([]string{"x", "X"}, Stage{})
	wantError(t, err, `parameter "x" has no field`)
	_, err = codecOf[int](t).Bind(nil, Stage{})
	wantError(t, err, "a struct or a map")
}

func TestMapTakesEveryParameter(t *testing.T) {
	b, err := codecOf[map[string]any](t).Bind([]string{"T", "t"}, Stage{})
	must(t, err)
	got := map[string]any{"stale": 1}
	must(t, b.Decode(parse(t, `[1, null]`), &got))
	if !reflect.DeepEqual(got, map[string]any{"T": int64(1), "t": nil}) || b.Unset() != nil {
		t.Error(got)
	}
}
