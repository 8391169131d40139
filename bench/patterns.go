package main

import (
	"fmt"
	"strings"
)

// driven returns a measurement of one work of bench/driver, which checks its own answer.
// The work must leave so many rows in the table of the function of its name.
func (r *rig) driven(work string, np, n, rows int) func() (float64, error) {
	return func() (float64, error) {
		config := fmt.Sprintf("program: bin/driver\nparams:\n  work: %s\n  n: %d\n", work, n)
		c, err := r.newCampaign(spec{name: work, config: config, np: np})
		if err != nil {
			return 0, err
		}
		defer c.drop()
		if err := c.launch(); err != nil {
			return 0, err
		}
		var stored int
		if err := c.scan(fmt.Sprintf("SELECT count(*) FROM %s_%[1]s", work), &stored); err != nil {
			return 0, err
		}
		if stored != rows {
			return 0, fmt.Errorf("%s stored %d results of %d", work, stored, rows)
		}
		var seconds float64
		if _, err := fmt.Sscan(c.last.stdout, &seconds); err != nil {
			return 0, fmt.Errorf("the driver printed %q: %w", c.last.stdout, err)
		}
		return seconds, nil
	}
}

func driverRounds(r *rig) error {
	n := size(r, 3000)
	return r.rounds(count(n)+" dependent driver rounds of 26 tasks, `-np 2`", n, r.driven("rounds", 2, n, 26*n), 1000)
}

func teamRounds(r *rig) error {
	n := size(r, 18_000)
	return r.rounds(count(n)+" team rounds, `-np 3`", n, r.driven("team", 3, n, 2), 9000)
}

func (r *rig) rounds(work string, n int, measure func() (float64, error), target float64) error {
	seconds, err := r.interleave(3, measure, r.reported(r.bare(2, "rounds", n)))
	if err != nil {
		return err
	}
	ours, floor := seconds[0].per(float64(n)), seconds[1].per(float64(n))
	r.add(row{work, ours.in(rate), floor.in(rate) + ": bare MPI, spinning", fmt.Sprintf("%.3fx", ours.median()/floor.median()),
		"at least " + rate(target), met(ours.median() >= target)})
	return nil
}

func broadcast(r *rig) error {
	n := size(r, 1<<30)
	seconds, err := r.interleave(5, r.driven("broadcast", 3, n, 2), r.reported(r.bare(2, "bcast", n)))
	if err != nil {
		return err
	}
	work := fmt.Sprintf("A `Broadcast` of %s MiB, two members", count(n>>20))
	r.compare(work, bandwidth, seconds[0].per(float64(n)), seconds[1].per(float64(n)), "bare `MPI_Bcast`", 0.85)
	return nil
}

// blocks has no floor, as one MPI call cannot count that far. The driver fails on a wrong byte.
func blocks(r *rig) error {
	n := size(r, 1<<31+1)
	for _, call := range []string{"Exchange", "Broadcast", "Share"} {
		seconds, err := r.driven(strings.ToLower(call), 3, n, 2)()
		if err != nil {
			return err
		}
		r.add(row{work: fmt.Sprintf("%s bytes through `%s`", count(n), call), figure: "whole, at " + bandwidth(float64(n)/seconds), target: "arrives whole", verdict: met(true)})
	}
	return nil
}
