package faults_test

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/farmrun/farmrun/internal/test/e2e"
)

// watchFiles returns a check that a run has left no temporary file. Call it before the run.
func (f *fixture) watchFiles() (note, check func()) {
	tmp, err := os.MkdirTemp("", "farm") // short, since MPI puts sockets there
	f.must(err)
	f.t.Cleanup(func() { _ = os.RemoveAll(tmp) })
	f.Env = append(f.Env, "TMPDIR="+tmp)
	var shared string
	note = func() {
		for _, q := range f.Marker.Processes() {
			for _, arg := range q.Args() {
				if strings.HasPrefix(arg, "/dev/shm/farmrun-job-") {
					shared = arg
				}
			}
		}
	}
	return note, func() {
		f.t.Helper()
		f.ExpectNoProcess()
		left, _ := os.ReadDir(tmp)
		if _, err := os.Stat(shared); err == nil || len(left) > 0 {
			f.t.Errorf("left behind: %v in TMPDIR; of %q: %v", left, shared, err)
		}
	}
}

func (f *fixture) expectStopped(p *e2e.Process, stderr ...string) {
	f.t.Helper()
	f.expectEnded(p, 75, stderr...)
}

func (f *fixture) expectEnded(p *e2e.Process, code int, stderr ...string) {
	f.t.Helper()
	p.Expect(code, stderr...)
	f.ExpectNoProcess()
	f.expect("results of the tasks that finished", f.Stored(), len(f.journal("end")))
	f.expect("failures", f.count(e2e.Failures), 0)
}

func TestSignalLetsRunningTasksFinish(t *testing.T) {
	eachLauncher(t, func(t *testing.T, l e2e.Launcher) {
		f := newFixture(t, 400, "  ms: 5")
		f.Launcher = l
		note, check := f.watchFiles()
		for i, name := range []string{"SIGINT", "SIGTERM", "SIGUSR1"} {
			last := 20 + len(f.journal("start"))
			p := f.startUpTo(last)
			note()
			before := f.Stored()
			// To the whole group, as a terminal sends it.
			f.must(syscall.Kill(-p.PID, []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGUSR1}[i]))
			p.AwaitStderr(name + "; running tasks have 10s to finish")
			f.gate(f.total)
			f.expectStopped(p, "run the same command again")
			if f.Stored() < before+workers || f.Stored() == f.total {
				t.Fatalf("%s: %d results before and %d after", name, before, f.Stored())
			}
			check()
		}
		f.resume()
		f.expectNoAttemptLost()
	})
}

// Slurm signals every process of a job, and the tasks die of it.
func TestSignalToEveryProcessFailsNoTask(t *testing.T) {
	eachLauncher(t, func(t *testing.T, l e2e.Launcher) {
		f := newFixture(t, 60, "retries: 0")
		f.Launcher = l
		p := f.startUpTo(20)
		for _, q := range f.Marker.Processes() {
			q.Signal(syscall.SIGTERM)
		}
		f.expectStopped(p, "SIGTERM")
		f.resume()
		f.expectNoAttemptLost()
	})
}

func TestSignalThroughTheUsersOwnLauncher(t *testing.T) {
	eachMPI(t, func(t *testing.T, l e2e.Launcher) {
		f := newFixture(t, 60, "retries: 0", tenth)
		f.Launcher = l
		f.gate(20)
		p := f.Launch(workers+1, f.Program)
		f.awaitGate(p, 20)
		f.awaitStored(p) // now, since the stop leaves a commit only 2 s
		p.Signal(syscall.SIGUSR1)
		code := 75
		if !l.MPI.OpenMPI && p.Code() == 0 { // a launcher that has passed a signal on may drop its ranks' codes
			code = 0
		}
		f.expectEnded(p, code, "stopped by SIGUSR1; run the same command again")
		f.resume()
		f.expectNoAttemptLost()
	})
}

func TestTasksThatOutlastTheGraceAreNoFailures(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 60, "retries: 0")
	f.Write("faults", "21=uncancellable")
	p := f.startUpTo(20)
	p.Signal(syscall.SIGTERM)
	f.expectStopped(p)
	f.expect("tasks that were cancelled", len(f.journal("cancel")), workers-len(f.journalOf("wait", 21)))
	f.resume()
	f.expectNoAttemptLost()
}

func TestSecondInterruptStopsAtOnce(t *testing.T) {
	eachLauncher(t, func(t *testing.T, l e2e.Launcher) {
		f := newFixture(t, 60, "retries: 0", "FARMRUN_TIME_SCALE=100") // the grace outlasts the test
		f.Launcher = l
		f.Write("faults", "*=uncancellable")
		note, check := f.watchFiles()
		p := f.startUpTo(20)
		note()
		p.Signal(syscall.SIGINT)
		p.AwaitStderr("press Ctrl-C again")
		p.Signal(syscall.SIGINT)
		f.expectStopped(p)
		check()
		f.resume()
		f.expectNoAttemptLost()
	})
}

func TestRunEndsWithinItsWalltime(t *testing.T) {
	t.Parallel()
	for _, source := range []string{"config", "slurm"} {
		t.Run(source, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t, 60, "retries: 0")
			f.Write("faults", "*=uncancellable")
			f.gate(20)
			start, args := time.Now(), []string{"--set", "walltime=" + walltime.String()}
			end := start.Add(walltime)
			if source == "slurm" {
				end, args = end.Truncate(time.Second), nil
				f.Env = []string{"SLURM_JOB_ID=1", fmt.Sprint("SLURM_JOB_END_TIME=", end.Unix())}
			}
			p := f.start(args...)
			p.AwaitStderr("walltime is near")
			if left := time.Until(end); left > end.Sub(start)/5 {
				t.Errorf("stopped with %v left", left)
			}
			p.Wait()
			if time.Now().After(end) {
				t.Errorf("ended %v late", time.Since(end))
			}
			f.expectStopped(p)
			f.Env = nil
			f.resume()
			f.expectNoAttemptLost()
		})
	}
}

func TestWalltimeInWhichNothingFinishesIsExit69(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 10, "")
	f.gate(0)
	f.start("--set", "walltime="+walltime.String()).Expect(69, "before any task finished")
	f.resume()
	f.expectNoAttemptLost()
}

func TestNothingOutlivesAKilledFarmrun(t *testing.T) {
	eachLauncher(t, func(t *testing.T, l e2e.Launcher) {
		f := newFixture(t, 60, "retries: 0")
		f.Launcher = l
		f.Write("faults", "*=uncancellable")
		note, check := f.watchFiles()
		p := f.startUpTo(20)
		note()
		p.Signal(syscall.SIGKILL)
		check()
		f.resume()
		f.expectNoAttemptLost()
	})
}

func TestDaemonOfATaskDoesNotOutliveTheRun(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 10, "")
	f.Write("faults", "5=daemon")
	f.start().Expect(0)
	f.expectNoAttemptLost()
}

// A power cut leaves a dead owner, which needs no clean-up. The loss is counted in tasks and not
// on the clock, which goes on while a busy machine holds the whole run up.
func TestHardKillCostsUnderASecondOfResults(t *testing.T) {
	const perSecond = workers * 100 // of tasks that take 10 ms
	eachMPI(t, func(t *testing.T, l e2e.Launcher) {
		f := newFixture(t, 600, "  ms: 10")
		f.Launcher = l
		f.gate(f.total - 1)
		p := f.start()
		p.Await("tasks have run for over a second", func() bool { return len(f.journal("end")) > 400 })
		p.KillAll()
		stored := map[string]bool{}
		for _, row := range f.Query("SELECT i FROM " + e2e.Results) {
			stored[row[0]] = true
		}
		ends := f.journal("end")
		for i, e := range ends[:len(ends)-perSecond] {
			if !stored[fmt.Sprint(e.task)] {
				t.Fatalf("task %d was lost, though %d others finished after it", e.task, len(ends)-1-i)
			}
		}
		f.resume()
		f.expectNoAttemptLost()
	})
}
