// Optimise looks for the lowest point of a rugged function by differential evolution:
//
//	farmrun configs/optimise.yaml
//
// Each generation is one round of tasks, made from the results of the one before. Kill the run
// at any moment and start it again: the driver replays what is stored, and ends with the same
// answer to the last bit.
package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/farmrun/farmrun/farm"
)

// Settings are filled from the config's params.
type Settings struct {
	Dimensions  int `json:"dimensions"`
	Population  int `json:"population"`
	Generations int `json:"generations"`
	DelayMS     int `json:"delay_ms"` // stands in for the time that a real model takes
}

// A Candidate is one task, and with its Score one row of the table optimise_score.
type Candidate struct {
	Generation int       `json:"generation"`
	X          []float64 `json:"x"`
	DelayMS    int       `json:"delay_ms"`
}

// Score is a candidate's result.
type Score struct {
	Cost float64 `json:"cost"`
}

var score = farm.Func("score", func(_ context.Context, c Candidate) (Score, error) {
	time.Sleep(time.Duration(c.DelayMS) * time.Millisecond)
	return Score{Cost: rastrigin(c.X)}, nil
})

func drive(ctx context.Context, c *farm.Campaign) error {
	var s Settings
	if err := c.Params(&s); err != nil {
		return err
	}
	if s.Dimensions < 1 || s.Population < 4 || s.Generations < 1 {
		return fmt.Errorf("params need at least 1 dimension, a population of 4 and 1 generation, not %+v", s)
	}
	// Chance comes from the driver's own stream, which a replay repeats.
	seed := farm.Rand(ctx).Uint64()
	best, err := evolve(s, rand.New(rand.NewPCG(seed, 0)), func(generation int, points [][]float64) ([]float64, error) {
		candidates := make([]Candidate, len(points))
		for i, x := range points {
			candidates[i] = Candidate{Generation: generation, X: x, DelayMS: s.DelayMS}
		}
		scores, err := score.Map(ctx, c, candidates)
		costs := make([]float64, len(scores))
		for i := range scores {
			costs[i] = scores[i].Cost
		}
		return costs, err
	})
	if err != nil {
		return err
	}
	serial, err := evolve(s, rand.New(rand.NewPCG(seed, 0)), scoreSerially)
	if err != nil {
		return err
	}
	if !slices.Equal(best, serial) {
		return fmt.Errorf("the farm found %v, and the serial search %v", best, serial)
	}
	fmt.Printf("lowest cost %.3g at %.3g, the same as the serial search\n", rastrigin(best), best)
	return nil
}

func main() { farm.Main(score, farm.Driver(drive)) }
