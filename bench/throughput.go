package main

import (
	_ "embed"
	"fmt"
	"math"
	"os"
	"strconv"
	"strings"

	"github.com/farmrun/farmrun/internal/run/launch"
)

//go:embed futures.py
var futuresScript []byte

func noop(np int) func(*rig) error {
	return func(r *rig) error {
		n, few := size(r, 2_000_000), size(r, 4000)
		peer, err := r.newFutures(np)
		if err != nil {
			return err
		}
		tuned, err := peer.tune(n / 2)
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

// futures runs futures.py.
type futures struct {
	rig      *rig
	launcher *launch.Launcher
	np       int
}

// A tuning is the number of tasks in a message, and of rows in a commit.
type tuning struct{ chunk, commit int }

// newFutures finds the MPI that mpi4py was built for, whichever farmrun is using.
func (r *rig) newFutures(np int) (futures, error) {
	vendor := firstLine(python, "-c", "import mpi4py; mpi4py.rc.initialize = False; from mpi4py import MPI; print(MPI.get_vendor()[0])")
	l, err := findLauncher(strings.ToLower(strings.ReplaceAll(vendor, " ", "")))
	if err != nil {
		return futures{}, fmt.Errorf("the MPI of mpi4py: %w", err)
	}
	return futures{r, l, np}, os.WriteFile(r.path("futures.py"), futuresScript, 0o644)
}

func (f futures) run(n int, t tuning) (float64, error) {
	db, err := f.rig.newDatabase()
	if err != nil {
		return 0, err
	}
	defer db.drop()
	seconds, err := f.rig.reported(ranks(f.launcher, f.np, python, "-m", "mpi4py.futures", "futures.py",
		db.url, strconv.Itoa(f.np), strconv.Itoa(n), strconv.Itoa(t.chunk), strconv.Itoa(t.commit)))()
	if err != nil {
		return 0, err
	}
	return seconds, db.verify("peer", n, rightValue)
}

// tune finds the best chunk size, and then the best commit size for that.
func (f futures) tune(n int) (tuning, error) {
	var best tuning
	least := math.Inf(1)
	for _, t := range []tuning{{2000, 100_000}, {10_000, 100_000}, {50_000, 100_000}, {125_000, 100_000}, {0, 20_000}, {0, 500_000}} {
		if t.chunk == 0 {
			t.chunk = best.chunk
		} else {
			t.chunk = size(f.rig, t.chunk)
		}
		t.commit = size(f.rig, t.commit)
		seconds, err := f.run(n, t)
		if err != nil {
			return best, err
		}
		if seconds < least {
			best, least = t, seconds
		}
	}
	return best, nil
}
