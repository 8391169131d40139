package main

import (
	_ "embed"
	"fmt"
)

var (
	//go:embed futures.py
	futuresScript string
	//go:embed functions.py
	functionsScript string
	//go:embed fits.py
	fitsScript string
)

// pythonSweep describes n tasks of a function, given as MODULE.py:NAME.
func pythonSweep(function string, np, n int, right string) spec {
	config := fmt.Sprintf("python: %s\ninterpreter: %s\nparams:\n  i: {range: [1, %d]}\n", function, python, n)
	return spec{"python", config, np, n, right}
}

const rightResult = "result = 2 * i + 1"

func pythonNoop(r *rig) error {
	n, few := size(r, 100_000), size(r, 4000)
	peer, err := r.newFutures(2, "functions.py:noop")
	if err != nil {
		return err
	}
	seconds, err := r.interleave(5, r.seconds(pythonSweep("functions.py:noop", 2, n, rightResult), nil),
		func() (float64, error) { return peer.run(few, tuning{chunk: 1, commit: few}) })
	if err != nil {
		return err
	}
	r.compare(count(n)+" no-op Python tasks, `-np 2`", rate, seconds[0].per(float64(n)), seconds[1].per(float64(few)), "mpi4py.futures as it comes", 15)
	return nil
}

func pythonFit(r *rig) error {
	n := size(r, 10_000)
	peer, err := r.newFutures(3, "fits.py:fit")
	if err != nil {
		return err
	}
	tuned, err := peer.tune(n/2, []int{10, 50, 250, 1250}, []int{1000})
	if err != nil {
		return err
	}
	seconds, err := r.interleave(3, r.seconds(pythonSweep("fits.py:fit", 3, n, rightResult), nil), func() (float64, error) { return peer.run(n, tuned) })
	if err != nil {
		return err
	}
	r.compare(count(n)+" fits with SciPy, `-np 3`", rate, seconds[0].per(float64(n)), seconds[1].per(float64(n)), tuned.String(), 0.93)
	return nil
}
