// Histogram shows a custom sink. Each task lets a random walker loose on a square lattice,
// and the sink keeps a running histogram of the steps that it needs to leave a circle.
//
//	farmrun configs/histogram.yaml
package main

import (
	"context"

	"github.com/farmrun/farmrun/farm"
)

// Params are one walk's parameters.
type Params struct {
	Radius int `json:"radius"`
}

// Result is how long the walk took. Its mean is a little above the radius squared.
type Result struct {
	Steps int `json:"steps"`
}

func escape(ctx context.Context, p Params) (Result, error) {
	rng := farm.Rand(ctx)
	var r Result
	for at := [2]int{}; at[0]*at[0]+at[1]*at[1] < p.Radius*p.Radius; r.Steps++ {
		at[rng.IntN(2)] += 2*rng.IntN(2) - 1
	}
	return r, nil
}

func main() { farm.Main(farm.Func("escape", escape), farm.Sink("histogram", open)) }
