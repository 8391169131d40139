package config

import (
	"fmt"
	"math"
	"net"
	"testing"
	"time"
)

func TestSinkOptionsDecodeStrictly(t *testing.T) {
	type options struct {
		File   string `json:"path"`
		Bins   int8   `yaml:"n"`
		Every  time.Duration
		Labels map[string]any
		Inner  *struct{ Edges []float64 }
	}
	c := mustLoad(t, `sinks:
  - {type: h, path: 1.10, n: 1e2, every: 2m, labels: {T: 1, t: [a]}, inner: {edges: [1, 2.5]}}
  - type: h
    pth: x
  - {type: h, n: 300}
  - {n: 300, "type": h}
`, Overrides{})
	var got options
	expect(t, c.Sinks[0].Decode(&got), nil)
	expect(t, got, options{"1.10", 100, 2 * time.Minute, map[string]any{"T": 1, "t": []any{"a"}}, &struct{ Edges []float64 }{[]float64{1, 2.5}}})
	expect(t, fmt.Sprint(c.Sinks[1].Decode(&got)), c.Path+`:4: sink "h" has no option "pth"; did you mean "path"?`)
	expect(t, fmt.Sprint(c.Sinks[2].Decode(&got)), c.Path+`:5: sink "h": option "n" must be a whole number that fits int8`)
	expect(t, c.Sinks[2].Canonical(), c.Sinks[3].Canonical())
}

func TestSinkOptionsReplaceOnlyTheDefaultsThatTheyName(t *testing.T) {
	type Login struct{ User string }
	type Limits struct{ Most uint8 }
	type base struct {
		Level int
		Name  int // hidden by the outer one
	}
	type options struct {
		base
		*Limits
		Login  `json:"login"`
		Name   string
		Kept   string
		Any    any
		List   []string
		Pair   [2]bool
		Key    []byte
		Host   net.IP
		Counts map[string]*int
	}
	c := mustLoad(t, `sinks:
  - {type: h, level: 2, most: 3, login: {user: me}, name: n, kept: null, any: [1], list: [a], pair: [true, false], key: k, host: "::1", counts: {T: null}}
  - {type: h, a: 1}`, Overrides{})
	defaults := []string{"x", "y"}
	got := options{Kept: "default", Any: "text", List: defaults, Key: []byte("long")}
	expect(t, c.Sinks[0].Decode(&got), nil)
	expect(t, *got.Limits, Limits{3})
	got.Limits = nil
	expect(t, fmt.Sprint(got, defaults), "{{2 0} <nil> {me} n default [1] [a] [true false] [107] ::1 map[T:<nil>]} [x y]")

	var entries map[string]int
	var anything any
	expect(t, []any{c.Sinks[1].Decode(&entries), c.Sinks[1].Decode(&anything)}, []any{nil, nil})
	expect(t, fmt.Sprint(entries, anything), "map[a:1] map[a:1]")
}

func TestSinkOptionsOfTypeAnyArePlainValues(t *testing.T) {
	c := mustLoad(t, `sinks: [{type: h, a: [1.10, "2", true, null, 0xff, 18446744073709551615, -.inf, [], {}, {type: x, b: null}]}]`, Overrides{})
	var got map[string]any
	expect(t, c.Sinks[0].Decode(&got), nil)
	expect(t, got["a"], []any{1.1, "2", true, nil, 255, uint64(math.MaxUint64), math.Inf(-1), []any{}, map[string]any{}, map[string]any{"type": "x", "b": nil}})
}

func TestWrongSinkOptionsNameTheirPlace(t *testing.T) {
	type options struct {
		Inner    struct{ Edges []uint }
		Pair     [2]int
		Every    time.Duration
		Password net.IP
		Skipped  int `json:"-"`
	}
	for text, want := range map[string]string{
		"inner:\n      edges:\n        - 1\n        - -1": `:6: sink "h": option "inner.edges[1]" must be a whole number that fits uint`,
		"inner: {type: 1}":  `:3: sink "h" has no option "inner.type"; it takes Edges`,
		"inner: 1":          `:3: sink "h": option "inner" must be a map`,
		"pair: [1]":         `:3: sink "h": option "pair" must be a list of 2`,
		"every: 5":          `:3: sink "h": option "every": has no unit; write 5s, 5m or 5h, or none for no limit`,
		"password: hunter2": `:3: sink "h": option "password" is not a valid net.IP`,
		"skipped: 1":        `:3: sink "h" has no option "skipped"; it takes Inner, Pair, Every, Password`,
	} {
		c := mustLoad(t, "sinks:\n  - type: h\n    "+text, Overrides{})
		expect(t, fmt.Sprint(c.Sinks[0].Decode(new(options))), c.Path+want)
	}
}
