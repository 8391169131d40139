package main

import "math/rand/v2"

// countHits throws darts at the unit square, and counts those within the quarter circle, whose area is π/4.
func countHits(rng *rand.Rand, darts int) (hits int) {
	for range darts {
		if x, y := rng.Float64(), rng.Float64(); x*x+y*y < 1 {
			hits++
		}
	}
	return hits
}
