package main

import "fmt"

func noop(np int) func(*rig) error {
	return func(r *rig) error {
		n, few := size(r, 2_000_000), size(r, 4000)
		peer, err := r.newFutures(np, "functions.py:noop")
		if err != nil {
			return err
		}
		tuned, err := peer.tune(n/2, []int{2000, 10_000, 50_000, 125_000}, []int{100_000, 20_000, 500_000})
		if err != nil {
			return err
		}
		var copied samples
		seconds, err := r.interleave(3,
			r.seconds(sweep(fmt.Sprint("noop", np), "noop", np, n, ""), func(c *campaign) error {
				s, err := c.reload(c.name, n)
				copied = append(copied, s)
				return err
			}),
			func() (float64, error) { return peer.run(n, tuned) },
			func() (float64, error) { return peer.run(few, tuning{chunk: 1, commit: few}) })
		if err != nil {
			return err
		}
		ours := seconds[0].per(float64(n))
		work := fmt.Sprintf("%s no-op tasks, `-np %d`", count(n), np)
		r.compare(work, rate, ours, seconds[1].per(float64(n)), tuned.String()+"; 2 columns to our 11", 0)
		r.compare("the same", rate, ours, seconds[2].per(float64(few)), "mpi4py.futures as it comes", 0)
		r.compare("the same", rate, ours, copied.per(float64(n)), "bare COPY of the same rows", 0)
		return nil
	}
}
