package main

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/farmrun/farmrun/internal/run/launch"
)

func sleep10(r *rig) error { return r.efficiency("sleep10", 64, 10*time.Millisecond, 0, 0.92) }
func relays(r *rig) error  { return r.efficiency("relays", 24, 10*time.Millisecond, 4, 0.85) }

// sleep1 runs under both MPIs, whose ranks poll at different costs, unless -mpi names one.
func sleep1(r *rig) (err error) {
	defer func(chosen *launch.Launcher) { r.launcher = chosen }(r.launcher)
	for _, name := range slices.Compact([]string{cmp.Or(r.mpi, "openmpi"), cmp.Or(r.mpi, "mpich")}) {
		r.launcher, err = findLauncher(name)
		if err == nil {
			err = r.efficiency("sleep1", 64, time.Millisecond, 0, 0.92)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// efficiency gives every worker three seconds of sleeping tasks. A fanout of 0 is the default.
func (r *rig) efficiency(name string, np int, each time.Duration, fanout int, target float64) error {
	perWorker := size(r, int(3*time.Second/each))
	n, ideal := perWorker*(np-1), float64(perWorker)*each.Seconds()
	s := sweep(name, "sleep", np, n, fmt.Sprintf("  micros: %d\n", each.Microseconds()))
	work := fmt.Sprintf("%s sleeps of %v under %s, `-np %d`", count(n), each, filepath.Base(r.launcher.Path), np)
	if fanout > 0 {
		s.config += fmt.Sprintf("fanout: %d\n", fanout)
		work += fmt.Sprintf(", `fanout: %d`", fanout)
	}
	seconds, err := r.interleave(5,
		r.seconds(s, func(c *campaign) error {
			if fanout > 0 && c.last.Relays == 0 {
				return errors.New("the run had no relays")
			}
			return nil
		}),
		r.reported(r.bare(np, "sleep", n, int(each))))
	if err != nil {
		return err
	}
	ours, floor := seconds[0].per(ideal), seconds[1].per(ideal)
	r.add(row{work, "efficiency " + ours.in(fraction), floor.in(fraction) + ": bare MPI, no store", times(ours.median() / floor.median()),
		fmt.Sprintf("at least %.2f in each run", target), met(slices.Min(ours) >= target)})
	return nil
}

// simulated runs the scheduler's own benchmark, which lives with the simulator in its tests.
func simulated(r *rig) error {
	cmd := exec.CommandContext(r.ctx, "go", "test", module+"/master/internal/scheduler", "-run", "^$", "-bench", "HundredThousand",
		"-benchtime", "1x", "-count", strconv.Itoa(size(r, 3)))
	out, err := cmd.CombinedOutput()
	if err != nil {
		return fmt.Errorf("%w\n%s", err, out)
	}
	metric := func(name string) (s samples) {
		for _, found := range regexp.MustCompile(`([0-9.]+) `+name).FindAllSubmatch(out, -1) {
			x, _ := strconv.ParseFloat(string(found[1]), 64) // the pattern has checked it
			s = append(s, x)
		}
		return s
	}
	efficiency := metric("efficiency")
	r.add(row{work: "100,000 simulated workers, tasks of 1 s, the default `queue`", target: "at least 0.95", verdict: met(efficiency.median() >= 0.95),
		figure: fmt.Sprintf("efficiency %s; the master is %s busy", efficiency.in(fraction), percent(metric("master-load").median()))})
	return nil
}

func uneven(r *rig) error {
	const workers = 15
	short := slices.Repeat([]time.Duration{time.Microsecond}, size(r, 100_000))
	long := slices.Repeat([]time.Duration{size(r, time.Second)}, 3*workers)
	for _, c := range []struct {
		name, work string
		tasks      []time.Duration
	}{
		{"tail", "Pareto times from 2 ms to 2 s", pareto(size(r, 5000), 2*time.Millisecond, size(r, 2*time.Second))},
		{"rise", "1 µs, then 1 s", slices.Concat(short, long)},
		{"fall", "1 s, then 1 µs", slices.Concat(long, short)},
	} {
		table := []byte("i,micros\n")
		for i, d := range c.tasks {
			table = fmt.Appendf(table, "%d,%d\n", i+1, d.Microseconds())
		}
		if err := os.WriteFile(r.path(c.name+".csv"), table, 0o644); err != nil {
			return err
		}
		config := "program: bin/tasks\ntask: sleep\ntable: " + c.name + ".csv\n"
		o, err := r.once(spec{c.name, config, workers + 1, len(c.tasks), rightValue}, nil)
		if err != nil {
			return err
		}
		ideal := oneAtATime(c.tasks, workers).Seconds()
		r.add(row{fmt.Sprintf("%s tasks, %s, `-np %d`", count(len(c.tasks)), c.work, workers+1), secs(o.Seconds),
			secs(ideal) + ": one at a time at no cost", times(o.Seconds / ideal), "at most 1.25x", met(o.Seconds <= 1.25*ideal)})
	}
	return nil
}

// pareto draws the same n times in every run, with a tail so heavy that only most bounds their variance.
func pareto(n int, least, most time.Duration) []time.Duration {
	const shape = 1.1
	rng := rand.New(rand.NewPCG(1, 2))
	tasks := make([]time.Duration, n)
	for i := range tasks {
		tasks[i] = time.Duration(min(float64(most), float64(least)/math.Pow(1-rng.Float64(), 1/shape)))
	}
	return tasks
}

// oneAtATime returns when the last task ends, if each in turn goes to the first worker that is free.
func oneAtATime(tasks []time.Duration, workers int) time.Duration {
	free := make([]time.Duration, workers)
	for _, d := range tasks {
		free[slices.Index(free, slices.Min(free))] += d
	}
	return slices.Max(free)
}
