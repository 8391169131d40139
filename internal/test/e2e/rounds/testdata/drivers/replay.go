package main

import (
	"context"
	"encoding/binary"
	"fmt"
	"math"
	"os"
	"time"

	"github.com/farmrun/farmrun/farm"
)

type position struct {
	From float64 `json:"from"`
}

var mix = farm.Func("mix", func(ctx context.Context, p position) (float64, error) {
	time.Sleep(time.Millisecond)
	shift := math.Float64frombits(binary.LittleEndian.Uint64(farm.Shared(ctx, "shift")))
	return math.Sin(p.From+shift) + farm.Rand(ctx).NormFloat64(), nil
})

// walk makes n rounds that depend on all that a driver may use: results, replicates, shared
// data, team steps and its random stream. Every bit of each goes into the answer.
func walk(ctx context.Context, c *farm.Campaign, s settings) error {
	var x float64
	for round := range s.N {
		fmt.Println("round", round)
		if round%4 == 0 {
			if err := c.Share(ctx, "shift", binary.LittleEndian.AppendUint64(nil, math.Float64bits(x))); err != nil {
				return err
			}
		}
		results, err := mix.Map(ctx, c, []position{{x}, {x}, {x}, {farm.Rand(ctx).Float64()}, {1}, {1}})
		if err != nil {
			return err
		}
		sums, err := sumStep.Run(ctx, c, term{Base: round})
		if err != nil {
			return err
		}
		for _, result := range append(results, sums[0].Noise, sums[len(sums)-1].Noise) {
			x += result
		}
	}
	waitWhileHeld(ctx)
	fmt.Printf("answer %x\n", x)
	return nil
}

// lossy holds what one store's columns or the other's do not give back.
type lossy struct {
	Text      string
	MinusZero float64
	NaN       float64
	Largest   uint64
	When      time.Time
	Nil       []int
	Empty     []int
	Nested    map[string][]float64
	Single    float32
}

func (l lossy) String() string {
	return fmt.Sprintf("%+q %v %x %d %s %#v %#v %v %v", l.Text, l.MinusZero, math.Float64bits(l.NaN), l.Largest,
		l.When.UTC().Format(time.RFC3339Nano), l.Nil, l.Empty, l.Nested, l.Single)
}

var extremes = farm.Func("extremes", func(context.Context, struct{}) (lossy, error) {
	note("extremes")
	minusZero := math.Copysign(0, -1)
	return lossy{
		"a\x00\xffb", minusZero, math.Float64frombits(0x7ff8000000000abc), math.MaxUint64, time.Unix(1, 123456789),
		nil, []int{}, map[string][]float64{"k": {math.Inf(-1), minusZero}}, 0.1,
	}, nil
})

func exact(ctx context.Context, c *farm.Campaign, _ settings) error {
	return show(extremes.Map(ctx, c, make([]struct{}, 1)))
}

type (
	before struct{ A, B int }
	after  struct{ New, B, A int }
)

var (
	pairBefore = farm.Func("pair", func(context.Context, int) (before, error) { return before{A: 1, B: 2}, nil })
	pairAfter  = farm.Func("pair", func(context.Context, int) (after, error) { return after{A: 1, B: 2, New: 3}, nil })
	isRebuilt  = os.Getenv("DRIVERS_REBUILT") != "" // stands for an edit of the result's type
)

func pair() farm.Option {
	if isRebuilt {
		return pairAfter
	}
	return pairBefore
}

func rebuilt(ctx context.Context, c *farm.Campaign, _ settings) error {
	if isRebuilt {
		return show(pairAfter.Map(ctx, c, upTo(2)))
	}
	return show(pairBefore.Map(ctx, c, upTo(1)))
}
