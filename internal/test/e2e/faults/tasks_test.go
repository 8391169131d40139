package faults_test

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/farmrun/farmrun/internal/test/e2e"
	"github.com/farmrun/farmrun/internal/test/testbed"
)

func TestTaskFailsAlone(t *testing.T) {
	victims := []struct{ fault, kind, error, stderr string }{
		{"loop", "timeout", "timeout of 2s, and had to be killed", ""},
		{"slow", "timeout", "timeout of 2s$", ""},
		{"error", "error", "^no convergence at step 90$", ""},
		{"panic", "panic", "in the task", `main\.injectFault`},
		{"nil", "panic", "nil pointer", `main\.injectFault`},
		{"goroutine", "panic", "in a goroutine", `created by main\.injectFault`},
		{"exit", "exit", "code 3", "^stderr of task 210\n$"},
		{"exit0", "exit", "code 0", ""},
		{"segfault", "signal", "fault|SIGSEGV", `main\.injectFault`},
		{"oom", "signal", "SIGKILL.*memory", ""},
	}
	const apart = 30
	host, _ := os.Hostname()
	eachLauncher(t, func(t *testing.T, l e2e.Launcher) {
		f := newFixture(t, 400, "retries: 1\ntimeout: 2s", half)
		f.Launcher = l
		var faults string
		for i, v := range victims {
			faults += fmt.Sprintf("%d=%s ", (i+1)*apart, v.fault)
		}
		f.Write("faults", faults)
		f.start().Expect(1, "390 of 400 tasks done, 10 failed")
		f.expectComplete(len(victims))
		f.expect("attempts", len(f.journal("start")), f.total+len(victims))
		f.expect("neighbours that lost an attempt", f.count(e2e.Results+" WHERE _attempts > 1"), 0)
		f.expect("attempts that saw their context end", len(f.journal("cancel")), 2)
		for i, row := range f.Query("SELECT i, kind, error, stderr, host, _attempts FROM " + e2e.Failures + " ORDER BY i") {
			v := victims[i]
			for j, want := range []string{fmt.Sprintf("^%d$", (i+1)*apart), v.kind, v.error, v.stderr, regexp.QuoteMeta(host), "^2$"} {
				if !regexp.MustCompile(want).MatchString(row[j]) {
					t.Errorf("%s: %q does not match %q", v.fault, row[j], want)
				}
			}
		}
	})
}

func TestRetryBacksOffAndChangesWorker(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 30, "")
	f.Write("faults", "7=twice 8=permanent")
	f.start().Expect(1, "negative mass")
	f.expectComplete(1)
	f.expect("attempts after Permanent", len(f.journalOf("start", 8)), 1)
	f.expect("results at the third attempt", f.count(e2e.Results+" WHERE i = 7 AND _attempts = 3"), 1)
	starts := f.journalOf("start", 7)
	if starts[1].rank == starts[0].rank || starts[2].rank == starts[1].rank {
		t.Errorf("the attempts ran on ranks %d, %d and %d", starts[0].rank, starts[1].rank, starts[2].rank)
	}
	// A busy master counts a wait from before the attempt that fails has begun, but never from before the one ahead of it.
	if pause := starts[2].at.Sub(starts[0].at); pause < 180*time.Millisecond {
		t.Errorf("the third attempt came %v after the first", pause)
	}
}

func TestFailuresAreGroupedAndWaitForRetryFailed(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 30, "retries: 0")
	f.Write("faults", "3=error 11=error 20=error 5=exit 6=exit")
	f.start().Expect(1, `3 failures \(error\): no convergence.*\n.*i=3`, `2 failures \(exit\).*\n.*i=5.*\n.*stderr of task 5`, "--retry-failed")
	f.expectComplete(5)
	f.Write("faults", "3=panic")
	f.expect("tasks run without --retry-failed", int(f.start().Expect(1).Summary().Ran), 0)
	f.expect("tasks run with it", int(f.start("--retry-failed").Expect(1, `1 failure \(panic\)`).Summary().Ran), 5)
	f.expectComplete(1)
}

func TestMaxFailuresGivesUp(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 5000, "retries: 0\nmax_failures: 3", half)
	f.Write("faults", "1=error 2=error 3=error")
	f.gate(3)
	f.start().Expect(69, "3 failed tasks.*max_failures")
	f.expect("failures", f.count(e2e.Failures), 3)
	f.resume("--retry-failed")
	f.expectNoAttemptLost()
}

func TestMaxFailuresCountsAcrossLaunches(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 60, "retries: 0\nmax_failures: 3", half)
	f.Write("faults", "1=error 2=error 50=error")
	f.gate(20)
	p := f.start()
	f.awaitGate(p, 20)
	p.Await("two failures are stored", func() bool { return f.Stored() >= 18 && f.count(e2e.Failures) == 2 })
	testbed.Descendants(p.PID)[0].Signal(syscall.SIGKILL)
	p.AwaitStderr("launching again")
	f.gate(55)
	p.Expect(69, "3 failed tasks.*max_failures")
	f.Write("faults", "56=error 57=error")
	f.openGate()
	f.start().Expect(1)
	f.expectComplete(5)
}

func TestHundredFailuresAtTheStartEndTheRun(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 20_000, "")
	f.Write("faults", "*=error")
	f.start().Expect(69, "first 100 tasks all failed", `\(error\): no convergence`)
	if failed := f.count(e2e.Failures); failed < 100 || failed > f.total/4 {
		t.Errorf("%d of %d tasks failed before the run ended", failed, f.total)
	}
	f.resume("--retry-failed")
	f.expectNoAttemptLost()
}

func TestBadStartOfASweepDoesNotEndTheRun(t *testing.T) {
	for name, sweep := range map[string]string{
		"replicates of one point": "params: {n: [0, 1, 2]}\nrepeat: 250",
		"points of one value":     "params: {n: [0, 1, 2], m: {range: [1, 250]}}",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := e2e.New(t, "", "command: expr 10 / {n}\nretries: 0\n"+sweep)
			c.Run().Expect(1, "500 of 750 tasks done, 250 failed")
			c.ExpectEachTaskOnce(750)
		})
	}
}

func TestCommandThatFailsEverywhereEndsTheRunEarly(t *testing.T) {
	t.Parallel()
	c := e2e.New(t, "", "command: expr {n} / 0\nretries: 0\nparams: {n: [0, 1, 2]}\nrepeat: 1000000")
	if failed := c.Run().Expect(69, "all over the sweep").Summary().Failed; failed > 20_000 {
		t.Errorf("%d tasks failed before the run ended", failed)
	}
}

func TestMissingScratchFolderIsChargedToNoTask(t *testing.T) {
	t.Parallel()
	c := e2e.New(t, "", "command: ls {_scratch}; test {n} != 3 || rm -r tmp\nparams: {n: {range: [1, 20]}}")
	c.Env = []string{"TMPDIR=" + c.Path("tmp"), tenth}
	c.Run("-np", "2").Expect(2, `cannot make {_scratch}: .*tmp.*set TMPDIR`)
	for _, code := range []int{69, 0} { // the third task removes it
		if err := os.Mkdir(c.Path("tmp"), 0o777); err != nil {
			t.Fatal(err)
		}
		if failed := c.Run("-np", "2").Expect(code).Summary().Failed; failed > 0 {
			t.Errorf("%d tasks failed", failed)
		}
	}
	c.ExpectEachTaskOnce(20)
}

func TestLowLimitsAreNamed(t *testing.T) {
	for limit, want := range map[string]string{
		"-f 4096": "ulimit -f.* is \\d+ KiB, and at least 9232 KiB are needed",
		"-n 64":   "ulimit -n.* is 64, and about \\d+ are needed",
	} {
		t.Run(limit, func(t *testing.T) {
			t.Parallel()
			c := e2e.New(t, "", "command: echo {n}\nparams: {n: {range: [1, 100]}}\nslots: 30")
			c.Exec("sh", "-c", "ulimit "+limit+` && exec "$@"`, "sh", c.Farmrun, "--launcher", "local", "-np", "2", e2e.Config).Expect(2, want)
		})
	}
}

func TestBadHostIsSetAside(t *testing.T) {
	hosts := testbed.NewHosts(t, 3)
	bad := hosts.Names()[2]
	f := newFixture(t, 300, "  ms: 10\nretries: 0")
	f.Store, f.Launcher = testbed.NewPostgres(t).SocketURL(), e2e.Across(testbed.MPIs(t)[0], hosts)
	f.Write("faults", bad+"=error")
	// Tasks pass the gate one by one, so that some are left however late the bad host starts.
	last := 0
	f.gate(last)
	p := f.start()
	p.Await("the bad host is set aside", func() bool {
		if len(f.journal("wait")) > 0 {
			last++
			f.gate(last)
		}
		return strings.Contains(p.Stderr(), "set aside")
	})
	f.openGate()
	p.Expect(0, "host "+bad+" .*set aside.*no convergence")
	f.expectNoAttemptLost()
	if wasted := len(f.journal("start")) - f.total; wasted > f.total/3 {
		t.Errorf("the bad host took %d attempts", wasted)
	}
}

func TestTaskProcessThatNeverStartsEndsTheRun(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 30, "timeout: 1s", twentieth)
	f.Write("hang", "")
	p := f.start()
	if p.Code() != 2 && p.Code() != 69 {
		t.Fatalf("exit status %d, want 2 or 69", p.Code())
	}
	p.Expect(p.Code(), "task process")
	f.ExpectNoProcess()
	f.must(os.Remove(f.Path("hang")))
	f.Env = nil
	f.resume()
	f.expectNoAttemptLost()
}
