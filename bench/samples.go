package main

import (
	"fmt"
	"slices"
)

// samples are the figures of one measurement, each time that it was repeated.
type samples []float64

func (s samples) median() float64 {
	sorted := slices.Sorted(slices.Values(s))
	return (sorted[(len(s)-1)/2] + sorted[len(s)/2]) / 2
}

// per turns seconds into the rates at which so much work was done.
func (s samples) per(work float64) samples {
	rates := make(samples, len(s))
	for i, seconds := range s {
		rates[i] = work / seconds
	}
	return rates
}

// in gives the median and the spread.
func (s samples) in(unit func(float64) string) string {
	return fmt.Sprintf("%s (%s to %s)", unit(s.median()), unit(slices.Min(s)), unit(slices.Max(s)))
}

// interleave takes the measurements in turn, so many times over, so that drift touches all alike.
func (r *rig) interleave(rounds int, measurements ...func() (seconds float64, err error)) ([]samples, error) {
	taken := make([]samples, len(measurements))
	for range size(r, rounds) {
		for i, measure := range measurements {
			seconds, err := measure()
			if err != nil {
				return nil, err
			}
			taken[i] = append(taken[i], seconds)
		}
	}
	return taken, nil
}
