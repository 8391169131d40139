package rounds

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/farmrun/farmrun/internal/test/e2e"
	"github.com/farmrun/farmrun/internal/test/testbed"
)

func TestDriverKilledAtRandomEndsWithTheSameAnswer(t *testing.T) {
	const rounds, tasks = 150, 150 * (6 + 2)
	params := fmt.Sprintf("driver: walk, n: %d", rounds)
	want := printed(newCampaign(t, params).Run("-np", "3").Expect(0))
	killAndResume := func(t *testing.T, store string, l e2e.Launcher, kills int) {
		c := newCampaign(t, params)
		c.Store, c.Launcher = store, l
		rng := rand.New(rand.NewPCG(7, uint64(kills)))
		for kill := range kills {
			p := c.Start("-np", "3")
			moment := fmt.Sprintf("round %d\n", (kill*(rounds-20)+rng.IntN(rounds-20))/kills)
			p.Await(moment, func() bool { return strings.Contains(p.Stdout(), moment) })
			time.Sleep(time.Duration(rng.IntN(5000)) * time.Microsecond) // into the round
			p.KillAll()
		}
		p := c.Run("-np", "3")
		expectPrinted(t, p, want...)
		if s := p.Summary(); s.Done != tasks || s.Ran == tasks {
			t.Errorf("the last run has %d results and ran %d, want %d and fewer", s.Done, s.Ran, tasks)
		}
		expect(t, "rows", c.Number("SELECT (SELECT count(*) FROM sweep_mix) + (SELECT count(*) FROM sweep_sum)"), tasks)
	}
	e2e.EachStore(t, func(t *testing.T, store string) { killAndResume(t, store, e2e.Launcher{}, 8) })
	e2e.EachMPI(t, func(t *testing.T, m testbed.MPI) { killAndResume(t, "", e2e.Under(m), 2) })
}

func TestDriverOutlivesAKilledRank(t *testing.T) {
	const params = "driver: walk, n: 150"
	want := printed(newCampaign(t, params).Run("-np", "3").Expect(0))
	c := newCampaign(t, params)
	c.Launcher = e2e.Under(testbed.MPIs(t)[1])
	release := hold(t, c) // so that the run cannot end before the kill
	p := c.Start("-np", "3")
	rank := p.Rank(1)
	p.Await("some rounds are over", func() bool { return strings.Contains(p.Stdout(), "round 30\n") })
	testbed.KillAll([]testbed.Process{rank})
	p.AwaitStderr("launching again")
	release()
	got := printed(p.Expect(0))
	expect(t, "the answer", got[len(got)-1], want[len(want)-1])
	expect(t, "starts of the driver", strings.Count(p.Stdout(), "round 0\n"), 2)
}

func TestReplayIsExactWhereColumnsAreNot(t *testing.T) {
	e2e.EachStore(t, func(t *testing.T, store string) {
		c := newCampaign(t, "driver: exact")
		c.Store = store
		for range 2 {
			expectPrinted(t, c.Run("-np", "2"), `["a\x00\xffb" -0 7ff8000000000abc 18446744073709551615 `+
				`1970-01-01T00:00:01.123456789Z []int(nil) []int{} map[k:[-Inf -0]] 0.1]`)
		}
		expect(t, "attempts", journal(c)["extremes"], 1)
	})
}

func TestReplayMatchesAnEditedResultsFieldsByName(t *testing.T) {
	c := newCampaign(t, "driver: rebuilt")
	expectPrinted(t, c.Run("-np", "2"), "[{1 2}]")
	c.Env = []string{"DRIVERS_REBUILT=1"}
	expectPrinted(t, c.Run("-np", "2"), "[{0 2 1} {3 2 1}]")
}

func TestReplayThatStraysGetsANotice(t *testing.T) {
	run := func(c *e2e.Campaign, texts string, args ...string) *e2e.Process {
		c.Configure("params: {driver: words, texts: {value: [" + texts + "]}}")
		return c.Run(append(args, "-np", "2")...)
	}
	t.Run("by its end", func(t *testing.T) {
		c := newCampaign(t, "")
		run(c, "a b, c").Expect(0)
		if p := run(c, "a b, c, d").Expect(0); strings.Contains(p.Stderr(), "stray") {
			t.Error("a driver that only goes further was said to stray")
		}
		expectCounts(t, run(c, "a b, x, d").Expect(0, "replay strayed.* 1 stored task"), 4, 4, 0, 1)
		expect(t, "export", c.Do("export", "--function", "echo").Expect(0).Stdout(), "word,result\na,a\nb,b\nx,x\nd,d\n")
		expect(t, "rows", c.Number("SELECT count(*) FROM sweep_echo"), 5)
	})
	t.Run("in a run that is stopped", func(t *testing.T) {
		c := newCampaign(t, "")
		run(c, "a b, c", "--limit", "2").Expect(75)
		run(c, "x y, z", "--limit", "2").Expect(75, "stray")
	})
}

func TestGoroutinesThatResumeInAnotherOrderDoNotStray(t *testing.T) {
	c := newCampaign(t, "driver: turns, how: a, n: 3")
	c.Run("-np", "2", "--limit", "2").Expect(75)
	p := c.Run("-np", "2", "--set", "params.how=b").Expect(0)
	expectCounts(t, p, 6, 6, 0, 4)
	if strings.Contains(p.Stderr(), "stray") {
		t.Error("a driver that resumed in full was said to stray")
	}
}
