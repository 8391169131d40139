package value

import (
	"bytes"
	"encoding/json"
	"errors"
	"math"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"pgregory.net/rapid"
)

func TestJSONReadsBackAsTheSameValue(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		v := encode(t, models(jsonScalars, 3).Draw(t, "model"))
		if written := v.AppendJSON(nil); !Equal(parse(t, string(written)), v) {
			t.Fatalf("%x was written as %s", []byte(v), written)
		}
	})
}

func TestEqualValuesGiveTheSameStorableJSON(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		model := models(allScalars, 3).Draw(t, "model")
		a, b := encode(t, model).AppendJSON(nil), encode(t, model).AppendJSON(nil)
		if !bytes.Equal(a, b) || !json.Valid(a) || !utf8.Valid(a) {
			t.Fatalf("got %s and %s", a, b)
		}
	})
}

func TestJSONOfAwkwardValues(t *testing.T) {
	for want, v := range map[string]Value{
		`["NaN","Infinity","-Infinity",0]`: list(float(math.NaN()), float(math.Inf(1)), float(math.Inf(-1)), float(math.Copysign(0, -1))),
		`18446744073709551615`:             unsigned(math.MaxUint64),
		`4611686018427387904`:              float(1 << 62),
		`9223372036854775808`:              float(1 << 63),
		`[0.000001,1e-07,1e+21]`:           list(float(1e-6), float(1e-7), float(1e21)),
		`1.1`:                              AppendSpelled(nil, float(1.1), "1.10"),
		`"a\\x00\\xffé"`:                   text("a\x00\xffé"),
		`"\"\\\n\t\u000d<"`:                text("\"\\\n\t\r<"),
		`"AP8="`:                           AppendBytes(nil, []byte{0, 255}),
		`"1970-01-01T00:00:00.000000005Z"`: AppendTime(nil, time.Unix(0, 5).In(time.FixedZone("", 7200))),
		`{"a":3,"b":2}`:                    parse(t, `{"a": 1, "b": 2, "a": 3}`),
	} {
		if got := v.AppendJSON(nil); string(got) != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestParseJSONReadsWhatPythonWrites(t *testing.T) {
	want := list(float(math.NaN()), float(math.Inf(1)), float(math.Inf(-1)), text("😀"))
	if got := parse(t, `[NaN, Infinity, -Infinity, "\ud83d\ude00"]`); !Equal(got, want) {
		t.Errorf("got %s", got)
	}
}

func TestParseJSONKeepsOrderSpellingAndTheRest(t *testing.T) {
	out, rest, err := ParseJSON([]byte("kept"), []byte(` {"z": 1.10, "a": 1e3, "m": -0}`+"\r\n{}"), true)
	if err != nil || string(out[:4]) != "kept" || string(rest) != "{}" {
		t.Fatalf("got %q, %q, %v", out, rest, err)
	}
	var got []string
	for key, item := range Value(out[4:]).Entries() {
		got = append(got, string(key)+"="+item.String())
	}
	if want := "z=1.10 a=1e3 m=-0"; strings.Join(got, " ") != want {
		t.Errorf("got %q, want %s", got, want)
	}
}

func TestParseJSONSaysWhereTheFaultIs(t *testing.T) {
	for input, want := range map[string]string{
		``:         "byte 1: expected a value",
		`[1,]`:     "byte 4: expected a value",
		`[007]`:    "byte 2: expected a value",
		`[1 2]`:    "byte 4: expected a comma or ]",
		`{'a': 1}`: "byte 2: expected a key in double quotes",
		`{"a" 1}`:  "byte 6: expected a colon",
		`"abc`:     "byte 5: expected a closing quote",
		`["C:\d"]`: "byte 2: expected valid escapes in this string",
	} {
		out, _, err := ParseJSON([]byte("kept"), []byte(input), false)
		if err == nil || err.Error() != "not JSON at "+want || string(out) != "kept" {
			t.Errorf("%s: got %q, %v; want an error at %s", input, out, err, want)
		}
	}
}

// plain returns v as encoding/json would have decoded it.
func plain(v Value) any {
	switch v.Kind() {
	case KindNull:
		return nil
	case KindBool:
		return v.Bool()
	case KindText:
		return string([]rune(string(v.Data())))
	case KindList:
		items := []any{}
		for _, item := range v.Items() {
			items = append(items, plain(item))
		}
		return items
	case KindMap:
		entries := map[string]any{}
		for key, item := range v.Entries() {
			entries[string([]rune(string(key)))] = plain(item)
		}
		return entries
	}
	return v.Float()
}

var pythonWords = regexp.MustCompile(`NaN|-?Infinity`)

func FuzzParseJSON(f *testing.F) {
	for _, seed := range []string{
		`{"a": [1, -2.5e3, true, null], "a": {}}`, `"\u00e9\n\ud800"`, "\"\xff\"", `18446744073709551616`, `1e999`,
		`[NaN, -Infinity]`, `[1,]`, `01`, `-`, `1 2`, `"\`, strings.Repeat("[", MaxDepth+1),
	} {
		f.Add([]byte(seed), false)
		f.Add([]byte(seed), true)
	}
	f.Fuzz(func(t *testing.T, input []byte, spelled bool) {
		out, rest, err := ParseJSON(nil, input, spelled)
		if errors.Is(err, ErrTooDeep) {
			return
		}
		if err == nil {
			if _, after, err := Next(out); err != nil || len(after) > 0 {
				t.Fatalf("the outcome %x is not one value: %v", out, err)
			}
		}
		whole := err == nil && len(rest) == 0
		if standard := json.Valid(input); standard && !whole {
			t.Fatalf("refused JSON: %v, leaving %q", err, rest)
		} else if whole && !standard && !json.Valid(pythonWords.ReplaceAll(input, []byte("null"))) {
			t.Fatal("accepted what is not JSON")
		}
		var want any
		if json.Unmarshal(input, &want) == nil && !reflect.DeepEqual(plain(out), want) {
			t.Fatalf("got %#v, want %#v", plain(out), want)
		}
	})
}

func TestTaskGetsAFloatAsAFloat(t *testing.T) {
	var v Value
	v, _, err := ParseJSON(nil, []byte(`{"b": [1, 1.0, -0.0, 1e3, 1e21, 1.10, NaN], "a": "\u0000"}`), false)
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range [][2]string{
		{string(v.AppendTaskJSON(nil, JSON)), `{"a":"\\x00","b":[1,1.0,-0.0,1000.0,1e+21,1.1,"NaN"]}`},
		{string(v.TypedJSON()), `{"b":[1,1.0,-0.0,1000.0,1e+21,1.1,"NaN"],"a":"\\x00"}`},
		{string(Value(AppendInt(nil, 2)).AppendTaskJSON(nil, Float)), "2.0"},
		{string(Value(AppendInt(nil, 1<<53+1)).AppendTaskJSON(nil, Float)), "9007199254740993"},
		// Identities depend on this one.
		{v.String(), "{\"a\":\"\uFFFD\",\"b\":[1,1,0,1000,1e+21,1.1,\"NaN\"]}"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %s, want %s", c[0], c[1])
		}
	}
}
