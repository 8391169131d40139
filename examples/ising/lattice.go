package main

import (
	"math"
	"math/rand/v2"
)

// A lattice is a square of spins, each +1 or -1, whose edges wrap around.
type lattice struct {
	spins      []int8
	neighbours [][4]int32 // right, down, left, up

	// Room for sweep.
	clustered []bool
	pending   []int32
}

// newLattice returns a lattice with all spins up, as at zero temperature.
func newLattice(size int) *lattice {
	n := size * size
	l := &lattice{spins: make([]int8, n), neighbours: make([][4]int32, n), clustered: make([]bool, n)}
	site := func(x, y int) int32 { return int32((y+size)%size*size + (x+size)%size) }
	for i := range n {
		x, y := i%size, i/size
		l.spins[i] = 1
		l.neighbours[i] = [4]int32{site(x+1, y), site(x, y+1), site(x-1, y), site(x, y-1)}
	}
	return l
}

// sweep is one Swendsen-Wang update: it bonds equal neighbours with probability 1 - exp(-2/T), and gives
// each cluster of bonded spins a random sign. Unlike flips of single spins, this stays quick near the
// transition.
func (l *lattice) sweep(rng *rand.Rand, temperature float64) {
	bond := 1 - math.Exp(-2/temperature)
	clear(l.clustered)
	for first := range l.spins {
		if l.clustered[first] {
			continue
		}
		before, after := l.spins[first], int8(2*rng.IntN(2)-1)
		l.clustered[first] = true
		pending := append(l.pending, int32(first))
		for len(pending) > 0 {
			site := pending[len(pending)-1]
			pending = pending[:len(pending)-1]
			l.spins[site] = after
			for _, next := range l.neighbours[site] {
				if !l.clustered[next] && l.spins[next] == before && rng.Float64() < bond {
					l.clustered[next] = true
					pending = append(pending, next)
				}
			}
		}
		l.pending = pending
	}
}

// measure returns the magnetisation and the energy, per spin.
func (l *lattice) measure() (magnetisation, energy float64) {
	var sum, bonds int
	for i, spin := range l.spins {
		right, down := l.neighbours[i][0], l.neighbours[i][1]
		sum += int(spin)
		bonds += int(spin * (l.spins[right] + l.spins[down]))
	}
	n := float64(len(l.spins))
	return float64(sum) / n, float64(-bonds) / n
}
