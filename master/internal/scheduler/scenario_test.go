package scheduler

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"time"
)

const (
	us = time.Microsecond
	ms = time.Millisecond

	kib = 1 << 10
	mib = 1 << 20
)

// A scenario is a campaign, a cluster and all that goes wrong. Zero fields get mild defaults.
type scenario struct {
	seed                uint64
	hosts, ranks, slots int // ranks on each host, slots in each rank
	fanout              int // 0 for no relays
	queue               int64
	retries             int
	trial               int64

	rounds []int64 // each is added when those before it have settled
	took   func(task int64) time.Duration
	charge func(task int64) int64
	ending func(a attempt) ending

	delay   time.Duration // of a message, at most
	rowTime time.Duration // what the store takes for each record
	outages []span        // of the store
	freezes []freeze
	// outlivesRelays makes the master go on after a lost relay, as the real one does while it drains.
	outlivesRelays bool
	stops          []stop // one for each of the first runs; a run that stops is resumed
}

type attempt struct {
	task      int64
	host, try int // try counts the task's starts, from 1
	now       time.Duration
}

type ending uint8

const (
	succeeds ending = iota
	fails
	failsForGood
	crashes
	failsAtOnce // as on a broken host
)

type span struct{ from, to time.Duration }

const never = time.Duration(math.MaxInt64)

// A freeze stops a rank of the first run. One that lasts until never is a lost rank.
type freeze struct {
	rank int
	span
}

// A stop ends a run: by a kill, or by Drain and, after the grace, Halt.
type stop struct {
	after, grace time.Duration
	kill         bool
}

func (sc scenario) withDefaults() scenario {
	sc.hosts, sc.ranks, sc.slots = max(sc.hosts, 1), max(sc.ranks, 1), max(sc.slots, 1)
	sc.queue, sc.delay = cmp.Or(sc.queue, 64*mib), cmp.Or(sc.delay, 200*us)
	if sc.took == nil {
		sc.took = always(10 * ms)
	}
	if sc.charge == nil {
		sc.charge = always[int64](300)
	}
	if sc.ending == nil {
		sc.ending = func(attempt) ending { return succeeds }
	}
	return sc
}

func (sc scenario) tasks() (n int64) {
	for _, round := range sc.rounds {
		n += round
	}
	return n
}

func (sc scenario) String() string {
	return fmt.Sprintf("%d hosts × %d ranks × %d slots, fanout %d, queue %d, retries %d, rounds %v, delay %v, %v a row, outages %v, freezes %v, stops %v",
		sc.hosts, sc.ranks, sc.slots, sc.fanout, sc.queue, sc.retries, sc.rounds, sc.delay, sc.rowTime, sc.outages, sc.freezes, sc.stops)
}

func always[T any](v T) func(int64) T { return func(int64) T { return v } }

// chance returns a number in (0, 1] that depends on its arguments alone, so that a task is
// the same whenever and wherever it runs.
func chance(seed uint64, task int64) float64 {
	var source rand.PCG
	source.Seed(seed*0x9e3779b97f4a7c15, uint64(task)*0xbf58476d1ce4e5b9)
	source.Uint64()
	return float64(source.Uint64()>>11+1) / (1 << 53)
}

// heavyTailed draws from a Pareto distribution of infinite variance.
func heavyTailed[T ~int64](seed uint64, least, most T) func(int64) T {
	return func(task int64) T { return T(min(float64(least)*math.Pow(chance(seed, task), -1/1.1), float64(most))) }
}

func jump[T any](at int64, before, after T) func(int64) T {
	return func(task int64) T {
		if task < at {
			return before
		}
		return after
	}
}

// badHosts makes the first n hosts fail everything.
func badHosts(n int) func(attempt) ending {
	return func(a attempt) ending {
		if a.host < n {
			return failsAtOnce
		}
		return succeeds
	}
}

// flaky fails a part of all attempts, wherever they run.
func flaky(seed uint64, part float64, how ending) func(attempt) ending {
	return func(a attempt) ending {
		if chance(seed+uint64(a.try)<<32, a.task) <= part {
			return how
		}
		return succeeds
	}
}

// broken fails a part of the tasks, however often they are tried.
func broken(seed uint64, part float64, how ending) func(attempt) ending {
	return func(a attempt) ending {
		if chance(seed, a.task) <= part {
			return how
		}
		return succeeds
	}
}
