package main

import (
	"math"
	"math/rand/v2"
	"testing"
)

func TestHitsEstimatePi(t *testing.T) {
	const darts, p = 4_000_000, math.Pi / 4
	estimate := 4 * float64(countHits(rand.New(rand.NewPCG(1, 2)), darts)) / darts
	if sigma := 4 * math.Sqrt(p*(1-p)/darts); math.Abs(estimate-math.Pi) > 4*sigma {
		t.Errorf("estimate %.5f ± %.5f, want π", estimate, sigma)
	}
}
