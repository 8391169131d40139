package faults_test

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/farmrun/farmrun/internal/test/e2e"
	"github.com/farmrun/farmrun/internal/test/testbed"
)

// watchFiles returns a check that a run has left no temporary file. Call it before the run.
func (s *scene) watchFiles() (note, check func()) {
	tmp, err := os.MkdirTemp("", "farm") // short, since MPI puts sockets there
	s.must(err)
	s.t.Cleanup(func() { _ = os.RemoveAll(tmp) })
	s.Env = append(s.Env, "TMPDIR="+tmp)
	var shared string
	note = func() {
		for _, q := range s.Marker.Processes() {
			for _, arg := range q.Args() {
				if strings.HasPrefix(arg, "/dev/shm/farmrun-job-") {
					shared = arg
				}
			}
		}
	}
	return note, func() {
		s.t.Helper()
		s.ExpectNoProcess()
		left, _ := os.ReadDir(tmp)
		if _, err := os.Stat(shared); err == nil || len(left) > 0 {
			s.t.Errorf("left behind: %v in TMPDIR; of %q: %v", left, shared, err)
		}
	}
}

func (s *scene) expectStopped(p *e2e.Process, stderr ...string) {
	s.t.Helper()
	s.expectEnded(p, 75, stderr...)
}

func (s *scene) expectEnded(p *e2e.Process, code int, stderr ...string) {
	s.t.Helper()
	p.Expect(code, stderr...)
	s.ExpectNoProcess()
	s.expect("results of the tasks that finished", s.Stored(), len(s.journal("end")))
	s.expect("failures", s.count(e2e.Failures), 0)
}

func TestSignalLetsRunningTasksFinish(t *testing.T) {
	eachLauncher(t, func(t *testing.T, l e2e.Launcher) {
		s := newScene(t, 400, "  ms: 5")
		s.Launcher = l
		note, check := s.watchFiles()
		for i, name := range []string{"SIGINT", "SIGTERM", "SIGUSR1"} {
			last := 20 + len(s.journal("start"))
			p := s.startUpTo(last)
			note()
			before := s.Stored()
			// To the whole group, as a terminal sends it.
			s.must(syscall.Kill(-p.PID, []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGUSR1}[i]))
			p.AwaitStderr(name + "; running tasks have 10s to finish")
			s.gate(s.total)
			s.expectStopped(p, "run the same command again")
			if s.Stored() < before+workers || s.Stored() == s.total {
				t.Fatalf("%s: %d results before and %d after", name, before, s.Stored())
			}
			check()
		}
		s.resume()
		s.expectUnharmed()
	})
}

// Slurm signals every process of a job, and the tasks die of it.
func TestSignalToEveryProcessFailsNoTask(t *testing.T) {
	eachLauncher(t, func(t *testing.T, l e2e.Launcher) {
		s := newScene(t, 60, "retries: 0")
		s.Launcher = l
		p := s.startUpTo(20)
		for _, q := range s.Marker.Processes() {
			q.Signal(syscall.SIGTERM)
		}
		s.expectStopped(p, "SIGTERM")
		s.resume()
		s.expectUnharmed()
	})
}

func TestSignalThroughTheUsersOwnLauncher(t *testing.T) {
	eachMPI(t, func(t *testing.T, l e2e.Launcher) {
		s := newScene(t, 60, "retries: 0", tenth)
		s.Launcher = l
		s.gate(20)
		p := s.Launch(workers+1, s.Program)
		s.awaitGate(p, 20)
		p.Signal(syscall.SIGUSR1)
		code := 75
		if !l.MPI.OpenMPI && p.Code() == 0 { // a launcher that has passed a signal on may drop its ranks' codes
			code = 0
		}
		s.expectEnded(p, code, "stopped by SIGUSR1; run the same command again")
		s.resume()
		s.expectUnharmed()
	})
}

func TestTasksThatOutstayTheGraceAreNoFailures(t *testing.T) {
	t.Parallel()
	s := newScene(t, 60, "retries: 0", "FARMRUN_TIME_SCALE=0.25")
	s.Write("faults", "21=deaf")
	p := s.startUpTo(20)
	p.Signal(syscall.SIGTERM)
	s.expectStopped(p)
	s.expect("tasks that heeded their context", len(s.journal("cancel")), workers-len(s.journalOf("wait", 21)))
	s.resume()
	s.expectUnharmed()
}

func TestSecondInterruptStopsAtOnce(t *testing.T) {
	eachLauncher(t, func(t *testing.T, l e2e.Launcher) {
		s := newScene(t, 60, "retries: 0", "FARMRUN_TIME_SCALE=100") // the grace outlasts the test
		s.Launcher = l
		s.Write("faults", "*=deaf")
		note, check := s.watchFiles()
		p := s.startUpTo(20)
		note()
		p.Signal(syscall.SIGINT)
		p.AwaitStderr("press Ctrl-C again")
		p.Signal(syscall.SIGINT)
		s.expectStopped(p)
		check()
		s.resume()
		s.expectUnharmed()
	})
}

func TestRunEndsWithinItsWalltime(t *testing.T) {
	testbed.LockMPI(t) // another package's ranks could take all of so short a walltime
	const walltime = 8 * time.Second
	for _, source := range []string{"config", "slurm"} {
		t.Run(source, func(t *testing.T) {
			t.Parallel()
			s := newScene(t, 60, "retries: 0")
			s.Write("faults", "*=deaf")
			s.gate(20)
			start, args := time.Now(), []string{"--set", "walltime=" + walltime.String()}
			end := start.Add(walltime)
			if source == "slurm" {
				end, args = end.Truncate(time.Second), nil
				s.Env = []string{"SLURM_JOB_ID=1", fmt.Sprint("SLURM_JOB_END_TIME=", end.Unix())}
			}
			p := s.start(args...)
			p.AwaitStderr("walltime is near")
			if left := time.Until(end); left > end.Sub(start)/5 {
				t.Errorf("stopped with %v left", left)
			}
			if p.Wait(); time.Now().After(end) {
				t.Errorf("ended %v late", time.Since(end))
			}
			s.expectStopped(p)
			s.Env = nil
			s.resume()
			s.expectUnharmed()
		})
	}
}

func TestWalltimeInWhichNothingFinishesNeedsAPerson(t *testing.T) {
	t.Parallel()
	s := newScene(t, 10, "")
	s.gate(0)
	s.start("--set", "walltime=4s").Expect(69, "before any task finished")
	s.resume()
	s.expectUnharmed()
}

func TestNothingOutlivesAKilledFarmrun(t *testing.T) {
	eachLauncher(t, func(t *testing.T, l e2e.Launcher) {
		s := newScene(t, 60, "retries: 0")
		s.Launcher = l
		s.Write("faults", "*=deaf")
		note, check := s.watchFiles()
		p := s.startUpTo(20)
		note()
		p.Signal(syscall.SIGKILL)
		check()
		s.resume()
		s.expectUnharmed()
	})
}

func TestDaemonOfATaskDoesNotOutliveTheRun(t *testing.T) {
	t.Parallel()
	s := newScene(t, 10, "")
	s.Write("faults", "5=daemon")
	s.start().Expect(0)
	s.expectUnharmed()
}

// A power cut leaves a dead owner, which needs no clean-up.
func TestHardKillCostsUnderASecondOfResults(t *testing.T) {
	eachMPI(t, func(t *testing.T, l e2e.Launcher) {
		s := newScene(t, 600, "  ms: 10")
		s.Launcher = l
		s.gate(s.total - 1)
		p := s.start()
		p.Await("tasks have run for over a second", func() bool { return len(s.journal("end")) > 400 })
		all := s.Marker.Processes()
		killed := time.Now()
		testbed.KillAll(all)
		p.KillAll()
		stored := map[string]bool{}
		for _, row := range s.Query("SELECT i FROM " + e2e.Results) {
			stored[row[0]] = true
		}
		for _, e := range s.journal("end") {
			if age := killed.Sub(e.at); !stored[fmt.Sprint(e.task)] && age > time.Second {
				t.Fatalf("task %d was lost, %v after it finished", e.task, age)
			}
		}
		s.resume()
		s.expectUnharmed()
	})
}
