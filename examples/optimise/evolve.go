package main

import (
	"math"
	"math/rand/v2"
	"slices"
)

const (
	bound     = 5.12 // of each coordinate in the first generation
	weight    = 0.5  // of the difference between two parents
	crossover = 0.2  // the chance that a coordinate changes
)

// rastrigin has a local minimum near every whole point, and its lowest, 0, at the origin.
func rastrigin(x []float64) (cost float64) {
	for _, v := range x {
		cost += v*v + 10*(1-math.Cos(2*math.Pi*v))
	}
	return cost
}

// A scorer returns the cost of each of a generation's points.
type scorer func(generation int, points [][]float64) ([]float64, error)

func scoreSerially(_ int, points [][]float64) (costs []float64, _ error) {
	for _, x := range points {
		costs = append(costs, rastrigin(x))
	}
	return costs, nil
}

// evolve returns the best point of the last generation.
func evolve(s Settings, rng *rand.Rand, score scorer) ([]float64, error) {
	points := make([][]float64, s.Population)
	for i := range points {
		for range s.Dimensions {
			points[i] = append(points[i], bound*(2*rng.Float64()-1))
		}
	}
	costs, err := score(0, points)
	if err != nil {
		return nil, err
	}
	for generation := 1; generation < s.Generations; generation++ {
		trials := make([][]float64, len(points))
		for i := range trials {
			trials[i] = breed(rng, points, i)
		}
		trialCosts, err := score(generation, trials)
		if err != nil {
			return nil, err
		}
		for i, cost := range trialCosts {
			if cost <= costs[i] {
				points[i], costs[i] = trials[i], cost
			}
		}
	}
	return points[slices.Index(costs, slices.Min(costs))], nil
}

// breed returns a rival for point i, with some of its coordinates made from three other points.
func breed(rng *rand.Rand, points [][]float64, i int) []float64 {
	others := slices.DeleteFunc(rng.Perm(len(points)), func(j int) bool { return j == i })
	a, b, c := points[others[0]], points[others[1]], points[others[2]]
	trial := slices.Clone(points[i])
	always := rng.IntN(len(trial))
	for d := range trial {
		if d == always || rng.Float64() < crossover {
			trial[d] = a[d] + weight*(b[d]-c[d])
		}
	}
	return trial
}
