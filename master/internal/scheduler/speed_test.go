package scheduler

import (
	"slices"
	"testing"
	"time"
)

// oneAtATime returns how long the tasks take if each goes to the first free slot at no cost.
func oneAtATime(c *campaign) time.Duration {
	free := make([]time.Duration, len(c.resultsOf))
	for task := range c.tasks() {
		free[slices.Index(free, slices.Min(free))] += c.took(task)
	}
	return slices.Max(free)
}

func TestUnevenTasksTakeLittleLongerThanOneAtATime(t *testing.T) {
	for name, sc := range map[string]scenario{
		"constant":            {rounds: []int64{3000}, took: always(10 * ms)},
		"heavy tail of 1 ms":  {rounds: []int64{5000}, took: heavyTailed(1, ms, 2*time.Second)},
		"heavy tail of 10 ms": {rounds: []int64{2000}, took: heavyTailed(2, 10*ms, 20*time.Second)},
		"heavy tail of 1 s":   {rounds: []int64{300}, took: heavyTailed(3, time.Second, 100*time.Second)},
		"jump up":             {rounds: []int64{20_060}, took: jump(20_000, us, time.Second)},
		"jump up for a few":   {rounds: []int64{20_015}, took: jump(20_000, us, time.Second)},
		"jump down":           {rounds: []int64{100_030}, took: jump(30, time.Second, us)},
		"rounds":              {rounds: slices.Repeat([]int64{30}, 20), took: always(50 * ms)},
	} {
		t.Run(name, func(t *testing.T) {
			sc.ranks = 15
			c := simulate(t, sc)
			ratio := float64(c.elapsed) / float64(oneAtATime(c))
			t.Logf("%.3f times as long", ratio)
			if ratio > 1.25 {
				t.Errorf("took %v, where one at a time takes %v", c.elapsed, oneAtATime(c))
			}
		})
	}
}

func TestQuickTasksTravelInBatches(t *testing.T) {
	c := simulate(t, scenario{ranks: 3, rounds: []int64{100_000}, took: always(us)})
	if c.steps > 1000 {
		t.Errorf("100,000 tasks took %d steps and %d pulls", c.steps, c.pulls)
	}
}

func TestTasksBehindALongOneMoveToIdleSlots(t *testing.T) {
	const long = 1000
	c := simulate(t, scenario{ranks: 4, rounds: []int64{2000}, took: func(task int64) time.Duration {
		if task == long {
			return time.Minute
		}
		return ms
	}})
	slow := c.histories[long].places[0]
	for task := long + 1; task < len(c.histories); task++ {
		if c.histories[task].record.at > 2*time.Second {
			t.Fatalf("task %d waited until %v behind the long one on %v", task, c.histories[task].record.at, slow)
		}
	}
}

func TestSlowStoreStarvesNoWorker(t *testing.T) {
	const workers, took = 15, 10 * ms
	for seed := range uint64(5) {
		c := simulate(t, scenario{
			seed: seed, ranks: workers, queue: 16 * mib, rounds: []int64{6000},
			took: always(took), charge: always[int64](20_000), rowTime: 10 * took / workers,
		})
		least, most := slices.Min(c.resultsOf), slices.Max(c.resultsOf)
		t.Logf("fairness %.3f", float64(least)/float64(most))
		if float64(least) < 0.8*float64(most) {
			t.Errorf("the workers ran %v tasks", c.resultsOf)
		}
		if c.mostQueued > c.queue || c.mostQueued < c.queue/2 {
			t.Errorf("at most %d were queued, in a queue of %d", c.mostQueued, c.queue)
		}
		if storing := 6000 * c.rowTime; c.elapsed > storing*11/10 {
			t.Errorf("took %v, where the store needs %v", c.elapsed, storing)
		}
	}
}

func TestLargeResultsDoNotCapParallelism(t *testing.T) {
	const workers, each, took = 63, 4, 10 * time.Second
	c := simulate(t, scenario{
		ranks: workers, rounds: []int64{workers * each},
		took: always(took), charge: always[int64](10_000_000), rowTime: 20 * ms,
	})
	if c.mostComputing != workers || c.elapsed > each*took*11/10 {
		t.Errorf("%d computed at once, and %d tasks each took %v", c.mostComputing, each, c.elapsed)
	}
	if c.mostQueued > c.queue {
		t.Errorf("%d were queued, in a queue of %d", c.mostQueued, c.queue)
	}
}

func TestResultsLargerThanTheQueueAreAdmittedOneByOne(t *testing.T) {
	c := simulate(t, scenario{ranks: 5, queue: mib, rounds: []int64{20}, charge: always[int64](3 * mib), rowTime: 50 * ms})
	if c.mostQueued != 3*mib {
		t.Errorf("%d were queued at once", c.mostQueued)
	}
}

func TestATrillionTasksStartAtOnceInTheSameMemory(t *testing.T) {
	run := func(tasks int64, until time.Duration) *campaign {
		c := newCampaign(t, scenario{ranks: 8, rounds: []int64{tasks}, took: always(ms), stops: []stop{{after: until, kill: true}}})
		c.runOnce()
		return c
	}
	if c := run(1e12, ms); c.mostComputing != 8 {
		t.Errorf("%d slots had started after a millisecond", c.mostComputing)
	}
	small, huge := run(1e5, time.Second), run(1e12, 4*time.Second)
	if huge.stored < 30_000 || huge.mostOpen > small.mostOpen {
		t.Errorf("stored %d tasks with up to %d open; a small sweep has %d open", huge.stored, huge.mostOpen, small.mostOpen)
	}
}

func TestEstimateForgetsSlowTasksOnceQuickOnesFollow(t *testing.T) {
	var e estimate
	for task := range int64(10_000) {
		e.observe(jump(100, time.Second, us)(task), 300)
		e.decay(1)
	}
	if e.mean() > ms {
		t.Errorf("the mean is still %v", e.mean())
	}
}

func TestNothingIsInHandWhileASlotWaits(t *testing.T) {
	s := New(Config{Slots: []Place{{Rank: 1}, {Rank: 2}}, Queue: 1 << 20})
	s.Add(1000)
	s.Join(0)
	task := s.Step(0)[0].Tasks[0]
	s.Succeeded(0, task, time.Millisecond, 0)
	s.Reported(0, 0)
	s.Step(0)
	if held, _ := s.Held(0); held < 2 || s.InHand() != time.Duration(held-1)*time.Millisecond {
		t.Errorf("a slot with %d tasks of 1 ms has %v in hand", held, s.InHand())
	}
	s.Join(1)
	if s.InHand() != 0 {
		t.Errorf("%v is in hand, though a slot is idle", s.InHand())
	}
}
