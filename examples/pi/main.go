// Pi estimates π by throwing darts at a square:
//
//	farmrun configs/pi.yaml
//
// The estimate is then: SELECT 4.0 * sum(hits) / sum(darts) FROM pi.
package main

import (
	"context"

	"github.com/farmrun/farmrun/farm"
)

// Params are filled from the config's params.
type Params struct {
	Darts int `json:"darts"`
}

// Result becomes a row of the table, next to the parameters.
type Result struct {
	Hits int `json:"hits"`
}

func throw(ctx context.Context, p Params) (Result, error) {
	return Result{Hits: countHits(farm.Rand(ctx), p.Darts)}, nil
}

func main() { farm.Main(farm.Func("pi", throw)) }
