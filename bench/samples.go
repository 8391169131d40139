package main

import (
	"fmt"
	"slices"
)

// samples are the seconds that one measurement took, each time that it was repeated.
type samples []float64

func (s samples) median() float64 {
	sorted := slices.Sorted(slices.Values(s))
	return (sorted[(len(s)-1)/2] + sorted[len(s)/2]) / 2
}

// String gives the median and the spread.
func (s samples) String() string {
	return fmt.Sprintf("%s (%.2f to %.2f)", secs(s.median()), slices.Min(s), slices.Max(s))
}

// medians takes the measurements in turn, so many times over, so that drift touches all alike.
func (r *rig) medians(rounds int, measurements ...func() (seconds float64, err error)) ([]float64, error) {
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
	medians := make([]float64, len(taken))
	for i, s := range taken {
		medians[i] = s.median()
	}
	return medians, nil
}
