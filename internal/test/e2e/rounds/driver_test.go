package rounds

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/test/e2e"
	"github.com/farmrun/farmrun/internal/test/testbed"
)

func squares(n int) string { return list(n, func(i int) int { return i * i }) }

func TestMapReturnsResultsInInputOrder(t *testing.T) {
	c := newCampaign(t, "driver: order, n: 3000")
	release := hold(t, c)
	p := c.Start("-np", "5")
	p.Await("a later task is stored", func() bool {
		rows, _ := c.TryQuery("SELECT 1 FROM sweep_square LIMIT 1")
		return len(rows) > 0
	})
	release()
	expectPrinted(t, p, squares(3000))
	if c.Number("SELECT count(*) FROM sweep_square WHERE _seq < (SELECT _seq FROM sweep_square WHERE i = 0)") == 0 {
		t.Error("the first task also ended first, so the test shows nothing")
	}
}

func TestMapErrorNamesEachFailureAndIsReplayed(t *testing.T) {
	c := newCampaign(t, "driver: failures", "retries: 1")
	want := []string{"[10 0 12 0 14 0 16 0]", "1: no luck", "3: never", "5: panic: oh dear", "7: the process exited with code 3"}
	p := c.Run("-np", "3")
	expectPrinted(t, p, want...)
	expectCounts(t, p, 8, 4, 4, 8)

	c.Write("mended", "")
	p = c.Run("-np", "3")
	expectPrinted(t, p, want...)
	expectCounts(t, p, 8, 4, 4, 0)

	p = c.Run("-np", "3", "--retry-failed")
	expectPrinted(t, p, "[10 11 12 13 14 15 16 17]")
	expectCounts(t, p, 8, 8, 0, 4)
	expect(t, "attempts", journal(c), map[string]int{"0": 1, "1": 3, "2": 1, "3": 2, "4": 1, "5": 3, "6": 1, "7": 3})
	expect(t, "failures", c.Number("SELECT count(*) FROM sweep_failures"), 0)
}

func TestConcurrentMapsOfSeveralFunctions(t *testing.T) {
	c := newCampaign(t, "driver: chains, n: 500")
	for _, ran := range []int64{1500, 0} {
		p := c.Run("-np", "4")
		expectPrinted(t, p, list(500, func(i int) int { return -2*i - 1 }))
		expectCounts(t, p, 1500, 1500, 0, ran)
		if strings.Contains(p.Stderr(), "stray") {
			t.Error("a replay in another order was taken for one that strays")
		}
	}
}

func TestMapTakesMapsNothingAndNoUnregisteredFunction(t *testing.T) {
	c := newCampaign(t, "driver: shapes")
	for _, ran := range []int64{4, 0} {
		p := c.Run("-np", "2")
		expectPrinted(t, p, `the function "unregistered" was not passed to farm.Main, so the workers do not have it`,
			"[]", "[map[keys:2] map[keys:0] map[keys:0] map[keys:1]]")
		expectCounts(t, p, 4, 4, 0, ran)
	}
}

func TestParamsFillTheDriversStruct(t *testing.T) {
	c := newCampaign(t, "driver: params, HOW: 1.10, wait: 90s, texts: {value: [a, 007]}")
	expectPrinted(t, c.Run("-np", "2"), "{Driver:params How:1.10 N:10 Texts:[a 007] Wait:1m30s}")
	newCampaign(t, "driver: params, wiat: 1s").Run("-np", "2").Expect(1, `sweep.yaml:1.*"wiat".*"wait"`)
	newCampaign(t, "driver: params, n: [1, 2]").Run("-np", "2").Expect(2, `sweep.yaml:1.*"n" is not a constant`)
}

func TestRepeatUnderADriverIsRefused(t *testing.T) {
	newCampaign(t, "driver: order", "repeat: 5").Run("-np", "2").Expect(2, "sweep.yaml:2.*repeat")
}

func TestRandomStreamsFollowTheSeedAlone(t *testing.T) {
	draws := func(seed, np string) []string {
		return strings.Fields(strings.Join(printed(newCampaign(t, "driver: random", "seed: "+seed).Run("-np", np).Expect(0)), " "))
	}
	first, other := draws("1", "1"), draws("2", "1")
	expect(t, "draws on more ranks", draws("1", "4"), first)
	if len(first) != 5 || !strings.HasPrefix(first[4], "[2:") {
		t.Fatalf("got %q, want two draws of the driver and replicates 0 to 2", first)
	}
	seen := map[string]bool{}
	for _, draw := range slices.Concat(first, other) {
		seen[strings.Trim(draw[strings.Index(draw, ":")+1:], "]")] = true
	}
	expect(t, "distinct draws under two seeds", len(seen), 10)
}

func TestDriverPrintsToStdoutAndTasksToStderr(t *testing.T) {
	e2e.EachMPI(t, func(t *testing.T, m testbed.MPI) {
		c := newCampaign(t, "driver: words, texts: {value: [one two, three]}")
		c.Launcher = e2e.Under(m)
		expectPrinted(t, c.Run("-np", "2").Expect(0, "a task says three"), "[one two]", "[three]")
	})
}

func TestSummaryHasALineOfItsOwn(t *testing.T) {
	run := func(t *testing.T, l e2e.Launcher) {
		c := newCampaign(t, "driver: end, how: half a line")
		c.Launcher = l
		p := c.Run("-np", "2")
		expectPrinted(t, p, "[0 -1 -2]", "no newline")
		expectCounts(t, p, 3, 3, 0, 3)
	}
	t.Run("local", func(t *testing.T) { run(t, e2e.Launcher{}) })
	t.Run("mpi", func(t *testing.T) { run(t, e2e.Under(testbed.MPIs(t)[1])) })
}

func TestFailedDriverIsExit1AndKeepsItsResults(t *testing.T) {
	for how, message := range map[string]string{"error": "the driver failed: it diverged", "panic": `(?s)panic: it diverged.*maps\.go`} {
		t.Run(how, func(t *testing.T) {
			c := newCampaign(t, "driver: end, how: "+how)
			c.Run("-np", "2").Expect(1, message)
			c.Write("mended", "")
			expectCounts(t, c.Run("-np", "2").Expect(0), 3, 3, 0, 0)
		})
	}
}

func TestDriverThatExitsIsExit1AndKeepsItsResults(t *testing.T) {
	run := func(t *testing.T, l e2e.Launcher, how string, messages ...string) {
		c := newCampaign(t, "driver: end, how: "+how)
		c.Launcher = l
		p := c.Run("-np", "2").Expect(1, messages...)
		expect(t, "stdout", printed(p), []string{"[0 -1 -2]"})
		expect(t, "results", c.Number("SELECT count(*) FROM sweep_negate"), 3)
		c.ExpectNoProcess()
	}
	run(t, e2e.Launcher{}, "exit 0", "the driver failed.*exit status 0")
	e2e.EachMPI(t, func(t *testing.T, m testbed.MPI) {
		run(t, e2e.Under(m), "fatal", "it diverged", "the driver failed.*exit status 1")
	})
}

func TestKilledDriverIsLaunchedAgain(t *testing.T) {
	p := newCampaign(t, "driver: end, how: killed").Run("-np", "2").Expect(0, "driver's process was killed.*launching again")
	expectCounts(t, p, 3, 3, 0, 3)
}

func TestDriverRunsInTheMasterWithoutIsolation(t *testing.T) {
	c := newCampaign(t, "driver: end, how: exit 0", "isolation: none")
	c.Env = []string{"FARMRUN_TIME_SCALE=0.2"}
	c.Run("-np", "2").Expect(69, "os.Exit.*isolation: none")
}

func TestStoppedDriverIsExit75HoweverItReturns(t *testing.T) {
	t.Parallel()
	for _, how := range []string{"rounds", "context's error", "nil", "uncancellable"} {
		t.Run(how, func(t *testing.T) {
			t.Parallel()
			c := newCampaign(t, "driver: end, how: "+how)
			c.Env = []string{"FARMRUN_TIME_SCALE=0.5"}
			p := c.Start("-np", "2")
			p.Await("the driver waits", func() bool { return journal(c)["waiting"] > 0 })
			p.Signal(syscall.SIGTERM)
			p.Expect(75, "stopped by SIGTERM")
			expect(t, "results", c.Number("SELECT count(*) FROM sweep_negate"), 3)
			c.ExpectNoProcess()
		})
	}
}

func TestStatusCountsWhatIsLeftOfARound(t *testing.T) {
	e2e.EachStore(t, func(t *testing.T, store string) {
		c := newCampaign(t, "driver: end, how: rounds")
		c.Store = store
		hold(t, c)
		p := c.Start("-np", "3")
		p.Await("status shows the one task that is held", func() bool {
			return strings.Contains(c.Do("status").Wait().Stdout(), "5 in all, 4 done, 0 failed, 1 left")
		})
		p.KillAll()
		expectCounts(t, c.Do("status", "--json").Expect(0), 5, 4, 0, 0)
	})
}

func TestLimitStopsADriverWithinARound(t *testing.T) {
	c := newCampaign(t, "driver: words, texts: {value: [a b c, d e f, g]}")
	p := c.Run("-np", "3", "--limit", "4").Expect(75, "--limit")
	expect(t, "stdout", printed(p), []string{"[a b c]"})
	expect(t, "attempts", journal(c), map[string]int{"a": 1, "b": 1, "c": 1, "d": 1})
	p = c.Run("-np", "3", "--limit", "3") // just enough
	expectPrinted(t, p, "[a b c]", "[d e f]", "[g]")
	expectCounts(t, p, 7, 7, 0, 3)
}

func TestTaskPastTheStoresLimitFailsAlone(t *testing.T) {
	p := newCampaign(t, fmt.Sprintf("driver: oversized, n: %d", store.MaxTaskBytes+1)).Run("-np", "2")
	expectMatches(t, p, `\[1 0 3145728 0 2\]`, "1: .*result.*256 MiB.*", "3: .*parameters.*256 MiB.*Share")
	expectCounts(t, p, 5, 3, 2, 5)
}

func TestExportStatusAndSinksSeeEachFunctionsTable(t *testing.T) {
	e2e.EachStore(t, func(t *testing.T, store string) {
		c := newCampaign(t, "driver: order, n: 3", "sinks: [{type: csv, path: out.csv}]")
		c.Store = store
		c.Run("-np", "1").Expect(0)
		const table = "i,result\n0,0\n1,1\n2,4\n"
		expect(t, "export", c.Do("export", "--function", "square").Expect(0).Stdout(), table)
		c.Do("export").Expect(2, "--function", "square")
		expect(t, "sink", c.Read("out_square.csv"), table)
		expectCounts(t, c.Do("status", "--json").Expect(0), 3, 3, 0, 0)

		c.Do("forget", "--where", "i = 1", "--yes").Expect(0)
		expectCounts(t, c.Run("-np", "1").Expect(0), 3, 3, 0, 1)

		c.Run("-np", "1", "--set", "params.driver=failures", "--set", "retries=0").Expect(0)
		expectCounts(t, c.Do("status", "--json").Expect(0), 8, 4, 4, 0)
		failed := c.Do("export", "--function", "fragile", "--failed").Expect(0).Stdout()
		if !strings.HasPrefix(failed, "i,_kind,_error,_stderr\n1,error,no luck,") {
			t.Errorf("the failures are exported as\n%s", failed)
		}
	})
}
