package main

import (
	"context"
	"fmt"
	"os"
	"time"
)

func launchToExit(r *rig) error {
	for _, np := range []int{4, 64} {
		seconds, err := r.interleave(7, // the noise in starting 64 ranks is as large as the difference
			func() (float64, error) {
				o, err := r.once(sweep("one", "noop", np, 1, ""), nil)
				return o.wall, err
			},
			r.wall(r.bare(np, "empty")))
		if err != nil {
			return err
		}
		over := seconds[0].median() - seconds[1].median()
		r.add(row{fmt.Sprintf("Launch to exit, one task, `-np %d`", np), seconds[0].in(secs), seconds[1].in(secs) + ": an empty MPI program",
			fmt.Sprintf("%+.2f s", over), "at most +0.5 s", met(over <= 0.5)})
	}
	return nil
}

func idle(r *rig) error {
	const np = 16
	ours := idleWatch{flag: r.path("waiting"), window: max(size(r, 4*time.Second), time.Second/2)}
	floor := ours
	_, err := r.once(sweep("idle", "wait", np, 1, ""), nil, func(c *call, _ *outcome) { c.watch = ours.watch })
	if err != nil {
		return err
	}
	bare := r.bare(np, "wait")
	bare.watch = floor.watch
	if _, err := r.run(bare); err != nil {
		return err
	}
	if ours.ranks != np || floor.ranks != np {
		return fmt.Errorf("of %d ranks, %d of farmrun and %d of the floor were seen in /proc", np, ours.ranks, floor.ranks)
	}
	r.add(row{"Waiting on one long task, `-np 16`: the busiest rank", percent(ours.most) + " of a core (mean " + percent(ours.mean) + ")",
		percent(floor.most) + " (mean " + percent(floor.mean) + "): bare MPI with 10 ms naps", times(ours.most / floor.most), "under 2%", met(ours.most < 0.02)})
	return nil
}

// An idleWatch measures the ranks of a job that makes a file, and then waits until it is gone.
type idleWatch struct {
	flag   string
	window time.Duration

	ranks      int
	most, mean float64 // shares of a core
}

func (w *idleWatch) watch(ctx context.Context, pid int) {
	defer os.Remove(w.flag)
	for _, err := os.Stat(w.flag); err != nil; _, err = os.Stat(w.flag) {
		if !pause(ctx, 20*time.Millisecond) {
			return
		}
	}
	pause(ctx, w.window/4) // for the other ranks to finish starting
	before, began := cpuByRank(pid), time.Now()
	pause(ctx, w.window)
	after, elapsed := cpuByRank(pid), time.Since(began).Seconds()
	w.ranks = len(after)
	for rank, used := range after {
		share := (used - before[rank]) / elapsed
		w.most, w.mean = max(w.most, share), w.mean+share/float64(w.ranks)
	}
}
