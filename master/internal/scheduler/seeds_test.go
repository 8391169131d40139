package scheduler

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"
)

var seeds = flag.Int("seeds", 1000, "how many seeds each simulation test runs")

// eachSeed makes every seed a subtest, so that a failing one is named and can be run alone:
//
//	go test ./master/internal/scheduler -run 'TestFaultsLoseNoTask/seed=17$'
func eachSeed(t *testing.T, test func(t *testing.T, d dice)) {
	for seed := range uint64(*seeds) {
		if !t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) { test(t, dice{rand.New(rand.NewPCG(seed, 0))}) }) {
			return
		}
	}
}

type dice struct{ *rand.Rand }

func pick[T any](d dice, from ...T) T { return from[d.IntN(len(from))] }

// moment favours no scale of time, since campaigns last from milliseconds to minutes.
func (d dice) moment() time.Duration {
	return time.Duration(d.Int64N(int64(pick(d, 2*ms, 50*ms, time.Second, 10*time.Second))))
}

func (d dice) healthy() scenario {
	sc := scenario{
		seed: d.Uint64(), hosts: pick(d, 1, 1, 2, 3, 4), ranks: 1 + d.IntN(3), slots: pick(d, 1, 1, 2, 3),
		queue: pick[int64](d, kib, 16*kib, mib, 64*mib), delay: pick(d, 10*us, 200*us, 5*ms, 80*ms),
		rowTime: pick(d, 0, 2*us, ms, 30*ms),
	}
	rounds := pick(d, 1, 1, 2, 6)
	for range rounds {
		sc.rounds = append(sc.rounds, 1+d.Int64N(int64(pick(d, 8, 100, 300)/rounds)))
	}
	at := d.Int64N(sc.tasks())
	sc.took = pick(d, always(pick(d, 0, us, ms, 30*ms, time.Second)), heavyTailed(sc.seed, pick(d, 10*us, 10*ms), 20*time.Second),
		jump(at, us, time.Second), jump(at, time.Second, us))
	sc.charge = pick(d, always(pick[int64](d, 300, 300, 20*kib, 10*mib)), heavyTailed[int64](sc.seed+1, 300, 100*mib),
		jump[int64](at, 300, 2*mib), jump[int64](at, 2*mib, 300))
	return sc
}

// addFaults adds the faults that are no task's. The last rank is never lost for good.
func (d dice) addFaults(sc *scenario) {
	sc.fanout, sc.outlivesRelays = pick(d, 0, 0, 1, 2, 3), pick(d, true, false)
	for range pick(d, 0, 0, 1, 4) {
		f := freeze{rank: d.IntN(sc.hosts * sc.ranks), span: span{from: d.moment()}}
		f.to = f.from + pick(d, d.moment(), silence+d.moment())
		if f.rank < sc.hosts*sc.ranks-1 && d.IntN(3) == 0 {
			f.to = never
		}
		sc.freezes = append(sc.freezes, f)
	}
	for range pick(d, 0, 0, 1, 3) {
		from := d.moment()
		sc.outages = append(sc.outages, span{from, from + d.moment()})
	}
	for range pick(d, 0, 0, 1, 3) {
		sc.stops = append(sc.stops, stop{after: d.moment(), grace: d.moment(), kill: d.IntN(2) == 0})
	}
}

func TestUnevenCampaignsRunEachTaskOnce(t *testing.T) {
	eachSeed(t, func(t *testing.T, d dice) {
		c := simulate(t, d.healthy())
		for task, h := range c.histories {
			if len(h.places) != 1 {
				t.Fatalf("task %d ran at %v\n%v", task, h.places, c.scenario)
			}
		}
	})
}

func TestFaultsLoseNoTask(t *testing.T) {
	eachSeed(t, func(t *testing.T, d dice) {
		sc := d.healthy()
		d.addFaults(&sc)
		sc.retries, sc.trial = pick(d, 0, 2), pick[int64](d, 0, 10)
		part, how := pick(d, 0, 0.05, 0.5, 1), pick(d, fails, failsForGood, crashes)
		ofTask, ofHost := pick(d, flaky, broken)(sc.seed+2, part, how), badHosts(pick(d, 0, d.IntN(sc.hosts+1)))
		mendedAt := pick(d, never, d.moment())
		sc.ending = func(a attempt) ending {
			if ofHost(a) != succeeds && a.now < mendedAt {
				return failsAtOnce
			}
			return ofTask(a)
		}
		simulate(t, sc)
	})
}

func TestBadHostsFailNoTaskOfALongCampaign(t *testing.T) {
	eachSeed(t, func(t *testing.T, d dice) {
		sc := d.healthy()
		sc.hosts, sc.ranks, sc.slots = 2+d.IntN(3), 1+d.IntN(2), 1+d.IntN(2)
		sc.rounds, sc.retries, sc.trial = []int64{120}, pick(d, 0, 2), pick[int64](d, 0, 100)
		sc.ending = badHosts(1 + d.IntN(sc.hosts-1))
		c := simulate(t, sc)
		if failed := c.failed(); len(failed) > 0 {
			t.Fatalf("%d tasks failed, the first %+v\n%v", len(failed), *failed[0], c.scenario)
		}
	})
}

func TestASeedAlwaysTellsTheSameStory(t *testing.T) {
	for seed := range uint64(50) {
		d := dice{rand.New(rand.NewPCG(seed, 0))}
		sc := d.healthy()
		d.addFaults(&sc)
		sc.retries, sc.ending = 2, flaky(seed, 0.3, fails)
		if a, b := simulate(t, sc), simulate(t, sc); a.elapsed != b.elapsed || a.steps != b.steps {
			t.Fatalf("seed %d: %d steps in %v, and then %d in %v", seed, a.steps, a.elapsed, b.steps, b.elapsed)
		}
	}
}
