package rounds

import (
	"fmt"
	"strconv"
	"syscall"
	"testing"

	"github.com/farmrun/farmrun/internal/test/e2e"
)

func TestFloodedRoundsEndWithTheOneRankAnswer(t *testing.T) {
	const params = "driver: flood, n: 3000"
	alone := printed(newCampaign(t, params).Run("-np", "1").Expect(0))
	if len(alone) != 1 || alone[0] == "1" {
		t.Fatalf("one rank printed %q, want the state after all rounds", alone)
	}
	everywhere(t, func(t *testing.T, l e2e.Launcher) {
		c := newCampaign(t, params)
		c.Launcher = l
		expectPrinted(t, c.Run("-np", "4"), alone...)
	})
}

func TestUnevenExchangeDoesNotDeadlock(t *testing.T) {
	exchange := func(t *testing.T, l e2e.Launcher, members int) {
		c := newCampaign(t, "driver: exchange, n: 3000000", "retries: 0")
		c.Launcher = l
		expectPrinted(t, c.Run("-np", strconv.Itoa(members+1)), same(members, 6*members))
	}
	for members := 1; members <= 9; members++ {
		t.Run(fmt.Sprintf("local/%d", members), func(t *testing.T) { exchange(t, e2e.Launcher{}, members) })
	}
	sizes := []int{9, 2, 4, 5}
	everywhere(t, func(t *testing.T, l e2e.Launcher) {
		sizes = append(sizes[1:], sizes[0])
		exchange(t, l, sizes[0])
	})
}

func TestLargeBroadcastFromEveryRootDoesNotHang(t *testing.T) {
	everywhere(t, func(t *testing.T, l e2e.Launcher) {
		c := newCampaign(t, "driver: broadcast, n: 10000000", "retries: 0")
		c.Launcher = l
		expectPrinted(t, c.Run("-np", "8"), same(7, 7))
	})
}

func TestMemberThatGoesWrongIsNamedToAll(t *testing.T) {
	for _, test := range []struct {
		how, cause string
		attempts   int
	}{
		{"fails", "no luck", 2},
		{"fails for good", "never", 1},
		{"panics", "panic: oh dear", 2},
		{"panics in a goroutine", "panic: oh dear", 2},
		{"exits", "exited with code 3", 2},
		{"is killed", "SIGKILL", 2},
		{"returns early", "returned early", 2},
		{"makes another call", "called Gather", 2},
		{"names another root", "root 2", 2},
	} {
		t.Run(test.how, func(t *testing.T) {
			c := newCampaign(t, "driver: faulty, how: "+test.how, "retries: 1")
			p, cause := c.Run("-np", "4"), ".*"+test.cause+".*"
			expectMatches(t, p, `\[0 0 0\]`, "0: team member 1 "+cause, "1: "+cause, "2: team member 1 "+cause, `\[10 11 12\]`)
			expectCounts(t, p, 6, 3, 3, 6)
			expect(t, "attempts", journal(c)[test.how], test.attempts)
		})
	}
}

func TestCrashedMemberEndsNoMPIJob(t *testing.T) {
	acrossHosts(t, func(t *testing.T, l e2e.Launcher) {
		c := newCampaign(t, "driver: faulty, how: is killed", "retries: 0")
		c.Launcher = l
		expectMatches(t, c.Run("-np", "4"), `\[0 0 0\]`, "0: team member 1 .*", "1: .*SIGKILL.*", "2: team member 1 .*", `\[10 11 12\]`)
	})
}

func TestStepIsRetriedAsAWhole(t *testing.T) {
	c := newCampaign(t, "driver: faulty, how: fails once")
	expectPrinted(t, c.Run("-np", "4"), "[10 11 12]", "[10 11 12]")
	expect(t, "members with two attempts", c.Number("SELECT count(*) FROM sweep_faulty WHERE _attempts = 2"), 3)
}

// The healthy step that follows has the same timeout, which must be enough on a busy machine.
func TestTimeoutEndsAStep(t *testing.T) {
	t.Parallel()
	c := newCampaign(t, "driver: faulty, how: waits", "retries: 0", "timeout: 5s")
	expectMatches(t, c.Run("-np", "3"), `\[0 0\]`, "0: .*(timeout|member 1).*", "1: .*timeout.*", `\[10 11\]`)
}

func TestFailedStepIsReplayedUntilRetryFailed(t *testing.T) {
	c := newCampaign(t, "driver: faulty, how: fails", "retries: 0")
	first := printed(c.Run("-np", "3").Expect(0))
	c.Write("mended", "")
	expectPrinted(t, c.Run("-np", "3"), first...)
	p := c.Run("-np", "3", "--retry-failed")
	expectPrinted(t, p, "[10 11]", "[10 11]")
	expectCounts(t, p, 4, 4, 0, 2)
	expect(t, "failures", c.Number("SELECT count(*) FROM sweep_failures"), 0)
}

func TestStepThatIsCutOffStoresNothing(t *testing.T) {
	t.Parallel()
	c := newCampaign(t, "driver: faulty, how: waits")
	c.Env = []string{"FARMRUN_TIME_SCALE=0.5"}
	p := c.Start("-np", "4")
	p.Await("member 1 waits", func() bool { return journal(c)["waits"] > 0 })
	p.Signal(syscall.SIGTERM)
	p.Expect(75)
	c.Write("mended", "")
	p = c.Run("-np", "4")
	expectPrinted(t, p, "[10 11 12]", "[10 11 12]")
	expectCounts(t, p, 6, 6, 0, 6)
}

func TestTeamSizeIsPartOfAStepsIdentity(t *testing.T) {
	c := newCampaign(t, "driver: broadcast")
	expectPrinted(t, c.Run("-np", "4"), "[3 3 3]")
	expectPrinted(t, c.Run("-np", "3"), "[2 2]")
	p := c.Run("-np", "4")
	expectPrinted(t, p, "[3 3 3]")
	expectCounts(t, p, 3, 3, 0, 0)
}

func TestStepsAndRoundsAlternate(t *testing.T) {
	for _, config := range []string{"queue: 1MiB", "slots: 3", "isolation: none"} {
		t.Run(config, func(t *testing.T) {
			p := newCampaign(t, "driver: steps, n: 50", config).Run("-np", "4")
			expectPrinted(t, p, strconv.Itoa(50*(0+1+2)))
			expectCounts(t, p, 650, 650, 0, 650)
		})
	}
}
