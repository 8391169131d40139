// Ising simulates the two-dimensional Ising model of a magnet, one temperature in each task:
//
//	farmrun configs/ising.yaml
package main

import (
	"context"

	"github.com/farmrun/farmrun/farm"
)

func ising(ctx context.Context, p Params) (Result, error) {
	if err := p.check(); err != nil {
		return Result{}, farm.Permanent(err) // a retry would fail in the same way
	}
	return simulate(ctx, farm.Rand(ctx), p)
}

func main() { farm.Main(farm.Func("ising", ising)) }
