// Driver holds the drivers and team steps of the benchmarks. It uses only the public API.
// Each work checks its own answer, and prints the seconds that it took.
package main

import (
	"context"
	"fmt"

	"github.com/farmrun/farmrun/farm"
)

// A work is given the number of rounds or of bytes.
type work func(ctx context.Context, c *farm.Campaign, n int) (seconds float64, err error)

var works = map[string]work{
	"rounds":    driverRounds,
	"team":      teamRounds,
	"broadcast": move(broadcastStep),
	"exchange":  move(exchangeStep),
	"share":     share,
}

func drive(ctx context.Context, c *farm.Campaign) error {
	var p struct {
		Work string `json:"work"`
		N    int    `json:"n"`
	}
	if err := c.Params(&p); err != nil {
		return err
	}
	run, ok := works[p.Work]
	if !ok {
		return fmt.Errorf("there is no work %q", p.Work)
	}
	seconds, err := run(ctx, c, p.N)
	if err == nil {
		fmt.Println(seconds)
	}
	return err
}

func main() {
	farm.Main(farm.Driver(drive), roundTask, roundsStep, broadcastStep, exchangeStep, shareTask)
}
