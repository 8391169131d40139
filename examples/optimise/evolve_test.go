package main

import (
	"math/rand/v2"
	"testing"
)

func TestEvolutionFindsTheLowestMinimum(t *testing.T) {
	best, err := evolve(Settings{Dimensions: 4, Population: 26, Generations: 120}, rand.New(rand.NewPCG(1, 2)), scoreSerially)
	if err != nil || rastrigin(best) > 1e-3 { // the next lowest is 0.995
		t.Errorf("got %v at a cost of %g, and error %v; want the origin", best, rastrigin(best), err)
	}
}
