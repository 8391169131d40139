package scheduler

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"
)

func (c *campaign) startsOn(host int) (n int) {
	for _, h := range c.histories {
		for _, place := range h.places {
			n += count(place.Host == host)
		}
	}
	return n
}

func TestBadHostEatsNothingAndIsSetAside(t *testing.T) {
	for _, retries := range []int{0, 2} {
		for _, bad := range []int{1, 3} {
			t.Run(fmt.Sprintf("%d of 4 hosts, %d retries", bad, retries), func(t *testing.T) {
				c := simulate(t, scenario{
					hosts: 4, ranks: 4, retries: retries, trial: 100, rounds: []int64{1000},
					took: always(100 * ms), ending: badHosts(bad),
				})
				if failed := c.failed(); len(failed) > 0 {
					t.Errorf("%d tasks failed", len(failed))
				}
				for host := range 4 {
					if c.setAside[host] != (host < bad) || host < bad && c.startsOn(host) > 50 {
						t.Errorf("host %d: set aside %v, after %d attempts", host, c.setAside[host], c.startsOn(host))
					}
				}
			})
		}
	}
}

func TestBadHostEatsNothingOfAShortCampaign(t *testing.T) {
	for tasks := int64(12); tasks < 40; tasks++ {
		c := simulate(t, scenario{hosts: 2, ranks: 4, rounds: []int64{tasks}, took: always(time.Second), ending: badHosts(1)})
		if failed := c.failed(); len(failed) > 0 {
			t.Errorf("%d of %d tasks failed", len(failed), tasks)
		}
	}
}

func TestBadHostEatsNothingOfADriversRounds(t *testing.T) {
	c := simulate(t, scenario{hosts: 2, ranks: 8, rounds: []int64{16, 16, 16, 16}, took: always(time.Second), ending: badHosts(1)})
	if failed := c.failed(); len(failed) > 0 {
		t.Errorf("%d tasks failed", len(failed))
	}
}

func TestMendedHostIsUsedAgain(t *testing.T) {
	c := simulate(t, scenario{hosts: 2, ranks: 2, rounds: []int64{600}, took: always(100 * ms), ending: func(a attempt) ending {
		if a.host == 0 && a.now < 3*time.Second {
			return failsAtOnce
		}
		return succeeds
	}})
	if aside, told := c.setAside[0]; aside || !told || c.startsOn(0) < 200 || len(c.failed()) > 0 {
		t.Errorf("set aside: %v; %d attempts on the host; %d tasks failed", c.setAside, c.startsOn(0), len(c.failed()))
	}
}

func TestFewQuickFailuresLeaveNoSlotIdleBesideLongTasks(t *testing.T) {
	for _, quick := range []int64{5, 40, 64} {
		c := newCampaign(t, scenario{
			hosts: 2, ranks: 64, rounds: []int64{1000}, took: always(10 * time.Minute), ending: func(a attempt) ending {
				if a.task < quick && a.try == 1 {
					return failsAtOnce
				}
				return succeeds
			},
			stops: []stop{{after: 5 * time.Second, kill: true}},
		})
		if busy := c.runOnce().computing; busy != 128 {
			t.Errorf("after %d quick failures, %d of 128 slots were busy", quick, busy)
		}
	}
}

func TestFlakyCampaignSetsNoHostAsideForGood(t *testing.T) {
	for seed := range uint64(20) {
		c := simulate(t, scenario{
			seed: seed, hosts: 4, ranks: 2, retries: 2, rounds: []int64{1500}, took: always(50 * ms), ending: flaky(seed, 0.5, fails),
		})
		for host := range 4 {
			others := c.startsOn((host + 1) % 4)
			if c.startsOn(host) < others*2/3 {
				t.Errorf("seed %d, host %d: set aside %v, with %d attempts to the next one's %d", seed, host, c.setAside[host], c.startsOn(host), others)
			}
		}
	}
}

func TestAStretchOfBadTasksIsNotBlamedOnHosts(t *testing.T) {
	c := simulate(t, scenario{hosts: 3, ranks: 2, rounds: []int64{900}, ending: func(a attempt) ending {
		if a.task/300 == 1 {
			return fails
		}
		return succeeds
	}})
	if len(c.failed()) != 300 || len(c.setAside) > 0 || c.elapsed > 2*oneAtATime(c) {
		t.Errorf("%d tasks failed in %v, and hosts were set aside: %v", len(c.failed()), c.elapsed, c.setAside)
	}
}

func TestCampaignWhoseFirstHundredFailGivesUp(t *testing.T) {
	for _, hosts := range []int{1, 3} {
		for _, retries := range []int{0, 2} {
			sc := scenario{hosts: hosts, ranks: 3, retries: retries, trial: 100, rounds: []int64{1e9}, ending: badHosts(hosts)}
			if c := simulate(t, sc); !c.trialFailed || c.stored < 100 || len(c.histories) > 1000 || c.elapsed > 10*time.Second {
				t.Errorf("%d hosts, %d retries: hopeless %v after %v, with %d tasks tried and %d stored",
					hosts, retries, c.trialFailed, c.elapsed, len(c.histories), c.stored)
			}
		}
	}
}

func TestOneSuccessInTheFirstHundredKeepsTheCampaignGoing(t *testing.T) {
	c := simulate(t, scenario{ranks: 3, retries: 1, trial: 100, rounds: []int64{300}, ending: func(a attempt) ending {
		if a.task == 99 && a.try == 2 {
			return succeeds
		}
		return fails
	}})
	if c.trialFailed || len(c.failed()) != 299 {
		t.Errorf("hopeless %v, with %d failures", c.trialFailed, len(c.failed()))
	}
}

func TestRetryRunsOnAnotherWorker(t *testing.T) {
	for name, sc := range map[string]scenario{"rank": {ranks: 2, slots: 2}, "host": {hosts: 2, ranks: 2}} {
		sc.retries, sc.rounds = 1, []int64{400}
		sc.ending = func(a attempt) ending {
			if a.task%20 == 19 && a.try == 1 {
				return fails
			}
			return succeeds
		}
		c := simulate(t, sc)
		for task := 19; task < 400; task += 20 {
			if p := c.histories[task].places; len(p) != 2 || p[0].Rank == p[1].Rank || name == "host" && p[0].Host == p[1].Host {
				t.Errorf("task %d should move to another %s, and ran at %v", task, name, p)
			}
		}
	}
}

func TestRetryIsNotBouncedBetweenABusyWorkerAndAnIdleOne(t *testing.T) {
	c := simulate(t, scenario{ranks: 2, retries: 1, rounds: []int64{3}, took: jump(1, 2900*ms, time.Second), ending: func(a attempt) ending {
		if a.task > 0 && a.try == 1 {
			return fails
		}
		return succeeds
	}})
	if c.recalls > 2 {
		t.Errorf("%d recalls for two retries", c.recalls)
	}
}

func TestRetriesBackOffEvenOnTheOnlyWorker(t *testing.T) {
	c := simulate(t, scenario{retries: 3, rounds: []int64{1}, ending: broken(0, 1, fails)})
	if waits := (100 + 200 + 400) * ms; c.elapsed < waits || c.elapsed > 2*waits || c.failed()[0].attempts != 4 {
		t.Errorf("took %v for %+v", c.elapsed, *c.failed()[0])
	}
}

func TestPermanentFailureIsNotRetried(t *testing.T) {
	c := simulate(t, scenario{ranks: 2, retries: 5, rounds: []int64{10}, ending: broken(0, 1, failsForGood)})
	if len(c.failed()) != 10 || c.startsOn(0) != 10 {
		t.Errorf("%d failures in %d attempts", len(c.failed()), c.startsOn(0))
	}
}

func TestCrashCostsItsNeighboursNoAttempt(t *testing.T) {
	crash := broken(7, 0.02, crashes)
	c := simulate(t, scenario{ranks: 3, retries: 1, rounds: []int64{3000}, took: always(100 * us), ending: crash})
	for task, h := range c.histories {
		want := crash(attempt{task: int64(task)})
		if attempts := 1 + count(want == crashes); h.record.ending != want || h.record.attempts != attempts || len(h.places) != attempts {
			t.Fatalf("task %d ran at %v and is stored as %+v", task, h.places, *h.record)
		}
	}
}

func TestFrozenRankComesBackAndItsLateResultsAreDropped(t *testing.T) {
	c := simulate(t, scenario{ranks: 2, rounds: []int64{2000}, freezes: []freeze{{0, span{time.Second, 4 * time.Second}}}})
	if c.lateResults == 0 || len(c.failed()) > 0 || c.resultsOf[0] < 700 {
		t.Errorf("%d late results, %d failures, and the slots ran %v", c.lateResults, len(c.failed()), c.resultsOf)
	}
}

func TestFrozenRelayLosesItsGroupAndAllComeBackWhenItThaws(t *testing.T) {
	c := simulate(t, scenario{hosts: 2, ranks: 3, fanout: 2, outlivesRelays: true, rounds: []int64{6000}, freezes: []freeze{{0, span{time.Second, 5 * time.Second}}}})
	group := map[int]int{1: 1, 2: 1, 3: 1}
	if !maps.Equal(c.losses, group) || !maps.Equal(c.returns, group) || c.runs != 1 || c.lateResults == 0 || len(c.failed()) > 0 {
		t.Errorf("in %d runs, lost %v and took back %v, with %d late results and %d failures", c.runs, c.losses, c.returns, c.lateResults, len(c.failed()))
	}
	if slices.Min(c.resultsOf) < 700 {
		t.Errorf("the slots ran %v", c.resultsOf)
	}
}

func TestBriefFreezeOfARelayCostsNothing(t *testing.T) {
	c := simulate(t, scenario{ranks: 6, fanout: 2, rounds: []int64{3000}, freezes: []freeze{{0, span{time.Second, 2 * time.Second}}}})
	if len(c.losses) > 0 || c.startsOn(0) != 3000 {
		t.Errorf("lost %v, and made %d attempts", c.losses, c.startsOn(0))
	}
}

func TestJobThatLosesARelayIsLaunchedAgain(t *testing.T) {
	c := simulate(t, scenario{hosts: 2, ranks: 3, fanout: 2, rounds: []int64{3000}, freezes: []freeze{{0, span{time.Second, never}}}})
	if c.relaunches != 1 || c.losses[1] != 1 || len(c.failed()) > 0 {
		t.Errorf("%d relaunches after losing %v, and %d failures", c.relaunches, c.losses, len(c.failed()))
	}
}

func TestLostRanksTasksGoToOthers(t *testing.T) {
	c := simulate(t, scenario{ranks: 3, rounds: []int64{300}, freezes: []freeze{{1, span{500 * ms, never}}}})
	if len(c.failed()) > 0 || c.elapsed > silence+time.Second {
		t.Errorf("%d failures after %v", len(c.failed()), c.elapsed)
	}
}

func TestResultFromASlotThatDoesNotHoldTheTaskIsADuplicate(t *testing.T) {
	s := New(Config{Slots: []Place{{Rank: 1}, {Rank: 2}}, Queue: mib})
	s.Join(0)
	s.Join(1)
	s.Add(2)
	s.Step(0)
	if s.Succeeded(1, 0, ms, 0) != 0 || s.Failed(1, 0, ms, 0, false) || s.Succeeded(0, 7, ms, 0) != 0 {
		t.Error("took a result from the wrong slot")
	}
	if first, second := s.Succeeded(0, 0, ms, 0), s.Succeeded(0, 0, ms, 0); first != 1 || second != 0 {
		t.Errorf("the same result took %d attempts and then %d", first, second)
	}
	if oldest := s.Oldest(); s.Settled() || len(oldest) != 1 || oldest[1] != 1 {
		t.Errorf("only task 1 should be open: %v", oldest)
	}
}

func TestStoreOutageBecomesBackpressure(t *testing.T) {
	c := simulate(t, scenario{
		ranks: 4, queue: mib, rounds: []int64{4000}, charge: always[int64](10 * kib), outages: []span{{time.Second, time.Minute}},
	})
	if c.mostQueued > c.queue || c.mostOpen > 100 || c.elapsed > 71*time.Second {
		t.Errorf("%d queued and %d open at most, in %v", c.mostQueued, c.mostOpen, c.elapsed)
	}
}

func TestStopStoresAllThatFinishedAndFailsNothing(t *testing.T) {
	for grace, stored := range map[time.Duration]int64{10 * time.Second: 12, 100 * ms: 8} {
		c := newCampaign(t, scenario{ranks: 4, rounds: []int64{100}, took: always(time.Second), stops: []stop{{after: 2500 * ms, grace: grace}}})
		c.runOnce()
		if c.stored != stored || len(c.failed()) > 0 || c.elapsed > 3100*ms {
			t.Errorf("with a grace of %v: %d stored and %d failed after %v", grace, c.stored, len(c.failed()), c.elapsed)
		}
	}
}

func TestKillCostsUnderASecondOfFinishedTasks(t *testing.T) {
	c := simulate(t, scenario{ranks: 4, rounds: []int64{2000}, stops: []stop{{after: 2 * time.Second, kill: true}}})
	if again := c.startsOn(0) - 2000; c.runs != 2 || again == 0 || again > 400 {
		t.Errorf("%d tasks ran again, in %d runs", again, c.runs)
	}
}
