package main

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
)

// replicates runs independent simulations, as a config's repeat does.
func replicates(t *testing.T, p Params) []Result {
	t.Helper()
	results := make([]Result, 16)
	for i := range results {
		var err error
		results[i], err = simulate(t.Context(), rand.New(rand.NewPCG(uint64(i), math.Float64bits(p.T))), p)
		if err != nil {
			t.Fatal(err)
		}
	}
	return results
}

// wantMean allows four standard errors, and refuses an error bar so wide that anything would pass.
func wantMean(t *testing.T, what string, results []Result, field func(Result) float64, want float64) {
	t.Helper()
	var s moments
	for _, r := range results {
		s.add(field(r))
	}
	sigma := math.Sqrt(s.variance() / (s.n - 1))
	if !(math.Abs(s.mean-want) <= 4*sigma && sigma <= 0.02*math.Abs(want)) {
		t.Errorf("%s is %.5f ± %.5f, want %.5f", what, s.mean, sigma, want)
	}
}

func TestMagnetisationMeetsTheExactSolution(t *testing.T) {
	for _, temperature := range []float64{1.5, 1.9, 2.1} {
		results := replicates(t, Params{T: temperature, Size: 32, Sweeps: 250})
		exact := math.Pow(1-math.Pow(math.Sinh(2/temperature), -4), 1.0/8)
		wantMean(t, "the magnetisation", results, func(r Result) float64 { return r.Magnetisation }, exact)
	}
}

// enumerate sums over every state of a 4 × 4 lattice, and shares no code with the simulation.
func enumerate(temperature float64) Result {
	const size, spins = 4, 16
	var z, m1, m2, e1, e2 float64
	for state := range 1 << spins {
		spin := func(x, y int) float64 { return float64(state>>(y%size*size+x%size)&1*2 - 1) }
		var m, e float64
		for i := range spins {
			x, y := i%size, i/size
			m += spin(x, y)
			e -= spin(x, y) * (spin(x+1, y) + spin(x, y+1))
		}
		w := math.Exp(-e / temperature)
		z, m1, m2, e1, e2 = z+w, m1+w*math.Abs(m), m2+w*m*m, e1+w*e, e2+w*e*e
	}
	m1, m2, e1, e2 = m1/z, m2/z, e1/z, e2/z
	return Result{
		Magnetisation:  m1 / spins,
		Energy:         e1 / spins,
		Susceptibility: (m2 - m1*m1) / (spins * temperature),
		SpecificHeat:   (e2 - e1*e1) / (spins * temperature * temperature),
	}
}

func TestSmallLatticeMeetsTheSumOverAllStates(t *testing.T) {
	fields := map[string]func(Result) float64{
		"the magnetisation":  func(r Result) float64 { return r.Magnetisation },
		"the energy":         func(r Result) float64 { return r.Energy },
		"the susceptibility": func(r Result) float64 { return r.Susceptibility },
		"the specific heat":  func(r Result) float64 { return r.SpecificHeat },
	}
	for _, temperature := range []float64{1.8, 2.269, 3.5} {
		results, exact := replicates(t, Params{T: temperature, Size: 4, Sweeps: 10000}), enumerate(temperature)
		for what, field := range fields {
			wantMean(t, what, results, field, field(exact))
		}
	}
}

func TestImpossibleParametersAreNamed(t *testing.T) {
	for p, want := range map[Params]string{
		{T: 0, Size: 8, Sweeps: 1}:           "temperature",
		{T: math.NaN(), Size: 8, Sweeps: 1}:  "temperature",
		{T: 2, Size: 1, Sweeps: 1}:           "size",
		{T: 2, Size: maxSize + 1, Sweeps: 1}: "size",
		{T: 2, Size: 8, Sweeps: 0}:           "sweeps",
	} {
		if err := p.check(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: %v, want an error about the %s", p, err, want)
		}
	}
	if err := (Params{T: 2, Size: 2, Sweeps: 1}).check(); err != nil {
		t.Error(err)
	}
}

func TestSimulationEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := simulate(ctx, rand.New(rand.NewPCG(1, 2)), Params{T: 2, Size: 8, Sweeps: 1e9}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
