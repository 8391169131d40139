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
		plain, err := peer.run(few, tuning{chunk: 1, commit: few})
		if err != nil {
			return err
		}
		var copied samples
		seconds, err := r.medians(3,
			r.seconds(sweep(fmt.Sprint("noop", np), "noop", np, n, ""), func(c *campaign) error {
				s, err := c.reload(c.name, n)
				copied = append(copied, s)
				return err
			}),
			func() (float64, error) { return peer.run(n, tuned) })
		if err != nil {
			return err
		}
		r.addNoop(np, n, tuned, float64(n)/seconds[0], float64(n)/seconds[1], float64(few)/plain, float64(n)/copied.median())
		return nil
	}
}

func (r *rig) addNoop(np, n int, t tuning, ours, tuned, plain, copied float64) {
	work := fmt.Sprintf("%s no-op tasks, `-np %d`", count(n), np)
	tunedPeer := fmt.Sprintf("%s: mpi4py.futures at its best (chunks of %s, %s rows a commit; 2 columns to our 11, no index, no resume)",
		rate(tuned), count(t.chunk), count(t.commit))
	r.add(row{work, rate(ours), tunedPeer, times(ours / tuned), "aim: above 1x", met(ours > tuned)})
	asItComes := row{work: "the same", figure: rate(ours), peer: rate(plain) + ": mpi4py.futures as it comes", ratio: times(ours / plain)}
	if np == 2 {
		r.add(row{"the same", rate(ours), rate(tuned) + ": the same", times(ours / tuned), "at least 0.8x", met(ours >= 0.8*tuned)})
		asItComes.target, asItComes.verdict = "at least 200x", met(ours >= 200*plain)
	}
	r.add(asItComes)
	r.add(row{work: "the same", figure: rate(ours), peer: rate(copied) + ": bare COPY of the same rows", ratio: times(ours / copied)})
}
