package main

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
)

// Params describe one simulation. The coupling and Boltzmann's constant are 1.
type Params struct {
	T      float64 `json:"T"`      // the temperature
	Size   int     `json:"size"`   // the lattice has size × size spins
	Sweeps int     `json:"sweeps"` // how many are measured, after thermalisation
}

// Result holds thermal averages, each per spin.
type Result struct {
	Magnetisation  float64 `json:"magnetisation"` // of |m|: the sign of m is a matter of chance
	Energy         float64 `json:"energy"`
	Susceptibility float64 `json:"susceptibility"`
	SpecificHeat   float64 `json:"specific_heat"`
}

const (
	maxSize = 4096

	// Cluster updates forget their start within some ten sweeps, even at the critical temperature.
	minThermalisation = 100
)

func (p Params) check() error {
	switch {
	case !(p.T > 0):
		return fmt.Errorf("the temperature T must be above 0, not %v", p.T)
	case p.Size < 2 || p.Size > maxSize:
		return fmt.Errorf("size must be from 2 to %d, not %d", maxSize, p.Size)
	case p.Sweeps < 1:
		return fmt.Errorf("sweeps must be at least 1, not %d", p.Sweeps)
	}
	return nil
}

// simulate brings an ordered lattice to equilibrium, and then measures it after every sweep.
func simulate(ctx context.Context, rng *rand.Rand, p Params) (Result, error) {
	l := newLattice(p.Size)
	var m, e moments
	for i := -max(minThermalisation, p.Sweeps/10); i < p.Sweeps; i++ {
		if err := ctx.Err(); err != nil {
			return Result{}, err
		}
		l.sweep(rng, p.T)
		if i >= 0 {
			magnetisation, energy := l.measure()
			m.add(math.Abs(magnetisation))
			e.add(energy)
		}
	}
	spins := float64(p.Size * p.Size)
	return Result{
		Magnetisation:  m.mean,
		Energy:         e.mean,
		Susceptibility: spins * m.variance() / p.T,
		SpecificHeat:   spins * e.variance() / (p.T * p.T),
	}, nil
}

// moments keeps a running mean and variance by Welford's method, which loses no digits to cancellation.
type moments struct{ n, mean, squares float64 }

func (s *moments) add(x float64) {
	s.n++
	step := x - s.mean
	s.mean += step / s.n
	s.squares += step * (x - s.mean)
}

func (s *moments) variance() float64 { return s.squares / s.n }
