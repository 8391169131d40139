// Walks holds the task functions of the benchmark of arrays. They are apart from bench/tasks,
// which must also build against a checkout that has no farm.Array.
package main

import (
	"context"

	"github.com/farmrun/farmrun/farm"
)

type point struct {
	I int `json:"i"`
}

type result struct {
	Walk farm.Array[float64] `json:"walk"`
}

// walk starts at i, and goes on with digits that the store cannot compress.
func walk(ctx context.Context, i int) farm.Array[float64] {
	rng, steps := farm.Rand(ctx), make([]float64, 1000)
	at := float64(i)
	for n := range steps {
		steps[n] = at
		at += rng.Float64() - 0.5
	}
	return farm.Array[float64]{Data: steps}
}

func declared(ctx context.Context, p point) (result, error) { return result{walk(ctx, p.I)}, nil }

func discovered(ctx context.Context, p point) (map[string]any, error) {
	return map[string]any{"walk": walk(ctx, p.I)}, nil
}

func main() { farm.Main(farm.Func("declared", declared), farm.Func("discovered", discovered)) }
