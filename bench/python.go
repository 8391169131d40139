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
	seconds, err := r.medians(3, r.seconds(pythonSweep("functions.py:noop", 2, n, rightResult), nil),
		func() (float64, error) { return peer.run(few, tuning{chunk: 1, commit: few}) })
	if err != nil {
		return err
	}
	ours, theirs := float64(n)/seconds[0], float64(few)/seconds[1]
	r.add(row{count(n) + " no-op Python tasks, `-np 2`", rate(ours), rate(theirs) + ": mpi4py.futures as it comes",
		times(ours / theirs), "at least 6x", met(ours >= 6*theirs)})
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
	seconds, err := r.medians(3, r.seconds(pythonSweep("fits.py:fit", 3, n, rightResult), nil), func() (float64, error) { return peer.run(n, tuned) })
	if err != nil {
		return err
	}
	ours, theirs := float64(n)/seconds[0], float64(n)/seconds[1]
	r.add(row{count(n) + " fits with SciPy, `-np 3`", rate(ours), fmt.Sprintf("%s: mpi4py.futures at its best (chunks of %s)", rate(theirs), count(tuned.chunk)),
		times(ours / theirs), "at least 0.93x", met(ours >= 0.93*theirs)})
	return nil
}
