// Walk is the chaos command's task. Its result depends on its parameters and its random
// stream alone. While the file "slow" exists it also sleeps, so that faults find it running.
package main

import (
	"context"
	"os"
	"strconv"
	"time"

	"github.com/farmrun/farmrun/farm"
)

type params struct {
	I int `json:"i"`
}

type result struct {
	End  float64 `json:"end"`
	Word string  `json:"word"`
}

func walk(ctx context.Context, p params) (r result, _ error) {
	rng := farm.Rand(ctx)
	for range 1 + p.I%7 {
		r.End += rng.NormFloat64()
	}
	r.Word = strconv.FormatUint(rng.Uint64(), 36)
	if _, err := os.Stat("slow"); err == nil {
		time.Sleep(time.Duration(10+rng.IntN(21)) * time.Millisecond)
	}
	return r, nil
}

func main() { farm.Main(farm.Func("walk", walk)) }
