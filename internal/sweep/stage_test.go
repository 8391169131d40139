package sweep

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/farmrun/farmrun/internal/value"
)

// openLastStage returns the sweep of a config's last stage.
func openLastStage(t *testing.T, text string) *Sweep {
	stages := open(t, text).cfg.Stages
	s, err := New(stages[len(stages)-1])
	if err != nil {
		t.Fatalf("%v in\n%s", err, text)
	}
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func TestStageMultipliesWhatItInherits(t *testing.T) {
	const top = "params: {x: [1, 2], y: {expr: 10 * x}}\nrepeat: 2\nstages:\n  a: {where: x > 1}\n"
	expect(t, openLastStage(t, top).Len(), int64(2))
	expect(t, openLastStage(t, top+"  b: {after: a, table: [{k: 1}, {k: 2}, {k: 3}], where: y + k != 22}").Len(), int64(4))
	expect(t, openLastStage(t, top+"  b: {gather: a, repeat: 3}").Len(), int64(3))
	expect(t, openLastStage(t, "params: {x: {range: [1, 1e12]}}\nstages: {a: {}, b: {after: a}, c: {gather: b}}").Link().Sizes()[0], int64(1e12))
}

// Each task is held against every upstream task, by their parameters alone.
func TestLinkAgreesWithComparingParameters(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 6))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	for range 150 {
		link := pick("after: a", "gather: a", "gather: a, by: [y]", "gather: a, by: [y, x], repeat: 2")
		text := fmt.Sprintf("params: {x: %s, y: %s}\nrepeat: %s\nstages:\n  a: {%s}\n  b: {%s, params: {k: %s}, %s}",
			pick("[1, 2, 3]", "[3, 1, 3]", "3"), pick("[1, 2]", "[2, 1, 2, 0]"), pick("1", "3"), pick("", "where: x + y != 3"),
			link, pick("2", "[1, 2, 3]"), pick("", "where: k > 1"))
		if link == "after: a" {
			text += "\n  c: {after: b, params: {n: [1, 2]}, where: n != y}"
		}
		s := openLastStage(t, text)
		l, up, own := s.Link(), s.base.Cursor(), s.Cursor()
		needs := func(position, upstream int64) bool {
			values, replicate, _ := own.At(position)
			upValues, upReplicate, _ := up.At(upstream)
			for i, c := range s.columns[:s.inherited] {
				if !value.Equal(values[i], upValues[s.base.column(c.Name)]) {
					return false
				}
			}
			return s.groups != nil || replicate == upReplicate
		}
		from := random.Int64N(s.base.Len())
		to := from + 1 + random.Int64N(s.base.Len()-from)
		var got, want []int64
		expect(t, l.Dependents(from, to, func(first, end int64) {
			for ; first < end; first++ {
				got = append(got, first)
			}
		}), nil)
		for position := range s.Len() {
			for upstream := range s.base.Len() {
				input, _ := l.Input(upstream)
				if needs(position, upstream) != (l.InputOf(position) == input) {
					t.Fatalf("task %d and upstream task %d are linked wrongly in\n%s", position, upstream, text)
				}
				if from <= upstream && upstream < to && needs(position, upstream) {
					want = append(want, position)
				}
			}
			values, replicate, _ := own.At(position)
			if found, _ := s.Locate(values, replicate); found != position {
				t.Fatalf("task %d is located at %d in\n%s", position, found, text)
			}
		}
		slices.Sort(got)
		if !slices.Equal(got, slices.Compact(want)) {
			t.Fatalf("upstream tasks %d to %d have the dependents %v, want %v, in\n%s", from, to, got, want, text)
		}
	}
}
