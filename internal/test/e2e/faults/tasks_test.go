package faults_test

import (
	"fmt"
	"os"
	"regexp"
	"syscall"
	"testing"
	"time"

	"github.com/farmrun/farmrun/internal/test/e2e"
	"github.com/farmrun/farmrun/internal/test/testbed"
)

func TestTaskFailsAlone(t *testing.T) {
	victims := []struct{ fault, kind, error, stderr string }{
		{"loop", "timeout", "timeout of 1s, and had to be killed", ""},
		{"slow", "timeout", "timeout of 1s$", ""},
		{"error", "error", "^no convergence at step 90$", ""},
		{"panic", "panic", "in the task", `main\.misbehave`},
		{"nil", "panic", "nil pointer", `main\.misbehave`},
		{"goroutine", "panic", "in a goroutine", `created by main\.misbehave`},
		{"exit", "exit", "code 3", "^last words of 210\n$"},
		{"exit0", "exit", "code 0", ""},
		{"segfault", "signal", "fault|SIGSEGV", `main\.misbehave`},
		{"oom", "signal", "SIGKILL.*memory", ""},
	}
	const apart = 30
	host, _ := os.Hostname()
	eachLauncher(t, func(t *testing.T, l e2e.Launcher) {
		s := newScene(t, 400, "retries: 1\ntimeout: 1s", "FARMRUN_TIME_SCALE=0.25")
		s.Launcher = l
		var faults string
		for i, v := range victims {
			faults += fmt.Sprintf("%d=%s ", (i+1)*apart, v.fault)
		}
		s.Write("faults", faults)
		s.start().Expect(1, "390 of 400 tasks done, 10 failed")
		s.expectSettled(len(victims))
		s.expect("attempts", len(s.journal("start")), s.total+len(victims))
		s.expect("neighbours that lost an attempt", s.count(e2e.Results+" WHERE _attempts > 1"), 0)
		s.expect("attempts that saw their context end", len(s.journal("cancel")), 2)
		for i, row := range s.Query("SELECT i, kind, error, stderr, host, _attempts FROM " + e2e.Failures + " ORDER BY i") {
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
	s := newScene(t, 30, "")
	s.Write("faults", "7=twice 8=permanent")
	s.start().Expect(1, "negative mass")
	s.expectSettled(1)
	s.expect("attempts after Permanent", len(s.journalOf("start", 8)), 1)
	s.expect("results at the third attempt", s.count(e2e.Results+" WHERE i = 7 AND _attempts = 3"), 1)
	starts := s.journalOf("start", 7)
	for i := 1; i < len(starts); i++ {
		if pause := starts[i].at.Sub(starts[i-1].at); pause < 90*time.Millisecond<<(i-1) || starts[i].rank == starts[i-1].rank {
			t.Errorf("attempt %d came %v later, on rank %d after rank %d", i+1, pause, starts[i].rank, starts[i-1].rank)
		}
	}
}

func TestFailuresAreGroupedAndWaitForRetryFailed(t *testing.T) {
	t.Parallel()
	s := newScene(t, 30, "retries: 0")
	s.Write("faults", "3=error 11=error 20=error 5=exit 6=exit")
	s.start().Expect(1, `3 failures \(error\): no convergence.*\n.*i=3`, `2 failures \(exit\).*\n.*i=5.*\n.*last words of 5`, "--retry-failed")
	s.expectSettled(5)
	s.Write("faults", "3=panic")
	s.expect("tasks run without --retry-failed", int(s.start().Expect(1).Summary().Ran), 0)
	s.expect("tasks run with it", int(s.start("--retry-failed").Expect(1, `1 failure \(panic\)`).Summary().Ran), 5)
	s.expectSettled(1)
}

func TestMaxFailuresGivesUp(t *testing.T) {
	t.Parallel()
	s := newScene(t, 5000, "retries: 0\nmax_failures: 3", tenth)
	s.Write("faults", "1=error 2=error 3=error")
	s.gate(3)
	s.start().Expect(69, "3 failed tasks.*max_failures")
	s.expect("failures", s.count(e2e.Failures), 3)
	s.resume("--retry-failed")
	s.expectUnharmed()
}

func TestMaxFailuresCountsAcrossLaunches(t *testing.T) {
	t.Parallel()
	s := newScene(t, 60, "retries: 0\nmax_failures: 3", tenth)
	s.Write("faults", "1=error 2=error 50=error")
	s.gate(20)
	p := s.start()
	s.awaitGate(p, 20)
	p.Await("two failures are stored", func() bool { return s.Stored() >= 18 && s.count(e2e.Failures) == 2 })
	testbed.Descendants(p.PID)[0].Signal(syscall.SIGKILL)
	p.AwaitStderr("launching again")
	s.gate(55)
	p.Expect(69, "3 failed tasks.*max_failures")
	s.Write("faults", "56=error 57=error")
	s.openGate()
	s.start().Expect(1)
	s.expectSettled(5)
}

func TestHundredFailuresAtTheStartEndTheRun(t *testing.T) {
	t.Parallel()
	s := newScene(t, 20_000, "")
	s.Write("faults", "*=error")
	s.start().Expect(69, "first 100 tasks all failed", `\(error\): no convergence`)
	if failed := s.count(e2e.Failures); failed < 100 || failed > s.total/4 {
		t.Errorf("%d of %d tasks failed before the run ended", failed, s.total)
	}
	s.resume("--retry-failed")
	s.expectUnharmed()
}

func TestBadHostIsSetAside(t *testing.T) {
	hosts := testbed.NewHosts(t, 3)
	bad := hosts.Names()[2]
	s := newScene(t, 300, "  ms: 10\nretries: 0")
	s.Store, s.Launcher = testbed.NewPostgres(t).SocketURL(), e2e.Across(testbed.MPIs(t)[0], hosts)
	s.Write("faults", bad+"=error")
	s.start().Expect(0, "host "+bad+" .*set aside.*no convergence")
	s.expectUnharmed()
	if wasted := len(s.journal("start")) - s.total; wasted > s.total/3 {
		t.Errorf("the bad host took %d attempts", wasted)
	}
}

func TestTaskProcessThatNeverStartsEndsTheRun(t *testing.T) {
	t.Parallel()
	s := newScene(t, 30, "timeout: 1s", "FARMRUN_TIME_SCALE=0.03")
	s.Write("hang", "")
	if p := s.start(); p.Code() != 2 && p.Code() != 69 {
		t.Fatalf("exit status %d, want 2 or 69", p.Code())
	} else {
		p.Expect(p.Code(), "task process")
	}
	s.ExpectNoProcess()
	s.must(os.Remove(s.Path("hang")))
	s.Env = nil
	s.resume()
	s.expectUnharmed()
}
