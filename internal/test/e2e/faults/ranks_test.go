package faults_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/farmrun/farmrun/internal/test/e2e"
	"github.com/farmrun/farmrun/internal/test/testbed"
)

func TestJobThatDiesIsLaunchedAgain(t *testing.T) {
	eachMPI(t, func(t *testing.T, l e2e.Launcher) {
		f := newFixture(t, 200, "")
		f.Launcher = l
		p := f.startUpTo(30)
		for i, victim := range []func() int{
			func() int { return p.Rank(2).PID },
			func() int { return p.Rank(0).PID },
			func() int { // the launcher, and not the shell that clears up after it
				all := testbed.Descendants(p.PID)
				return all[slices.IndexFunc(all, func(q testbed.Process) bool { return !slices.Contains(q.Args(), "/bin/sh") })].PID
			},
		} {
			f.must(syscall.Kill(victim(), syscall.SIGKILL))
			p.AwaitStderr(fmt.Sprintf("(?s)(launching again.*){%d}", i+1))
			f.gate(30 * (i + 2))
			f.awaitGate(p, 30*(i+2))
			f.awaitStored(p)
		}
		f.openGate()
		f.expect("tasks in the summary", int(p.Expect(0).Summary().Ran), f.total)
		f.expectNoAttemptLost()
		f.expect("stored tasks that ran again", f.repeats(), 0)
	})
}

// Open MPI answers a rank's death with SIGTERM to the others, which is no order to stop.
func TestDeathOfAnIdleRankIsNoStop(t *testing.T) {
	eachMPI(t, func(t *testing.T, l e2e.Launcher) {
		f := newFixture(t, 30, "", twentieth)
		f.Launcher = l
		p := f.startUpTo(29)
		p.Rank(1 + f.journal("wait")[0].rank%workers).Signal(syscall.SIGKILL)
		p.AwaitStderr("launching again")
		f.openGate()
		p.Expect(0)
		f.expectNoAttemptLost()
	})
}

func TestLaunchesThatFinishNothingGiveUp(t *testing.T) {
	eachMPI(t, func(t *testing.T, l e2e.Launcher) {
		f := newFixture(t, 30, "", tenth)
		f.Launcher = l
		f.Write("faults", "*=rank")
		p := f.start().Expect(69, "launching again does not help")
		f.expect("relaunches", strings.Count(p.Stderr(), "launching again to go on"), 2)
		f.ExpectNoProcess()
		f.resume()
		f.expectNoAttemptLost()
	})
}

// One of the frozen ranks wakes with a result that is stored by then, and one never does.
// The third is inside one task all the while, and must not be taken for dead.
func TestFrozenRanksLoseTheirTasks(t *testing.T) {
	eachMPI(t, func(t *testing.T, l e2e.Launcher) {
		f := newFixture(t, 150, "  ms: 20", tenth)
		f.Launcher = l
		p := f.startUpTo(20)
		waking, frozen := p.Rank(1), p.Rank(2)
		waking.Signal(syscall.SIGSTOP)
		frozen.Signal(syscall.SIGSTOP)
		p.AwaitStderr(`(?s)rank [12] on \S+ \(and 1 other rank\) has been silent|has been silent.*has been silent`)
		f.gate(f.total - 1)
		p.Await("rank 3 runs the others' tasks", func() bool { return f.Stored() >= 20+workers && f.repeats() >= 2 })
		waking.Signal(syscall.SIGCONT)
		p.AwaitStderr(`rank 1 on \S+ is back`)
		f.openGate()
		p.Expect(0)
		if strings.Contains(p.Stderr(), "rank 3") || strings.Contains(p.Stderr(), "launching again") {
			t.Error("a healthy rank was given up")
		}
		f.expectNoAttemptLost()
	})
}

// The frozen rank's command ends first, and it is the other's result that is stored.
func TestFilesAndRowAreOfOneAttempt(t *testing.T) {
	c := e2e.New(t, "", `command: sh task.sh {_out} $FARM_TASK_RANK`+"\nparams: {n: 1}")
	c.Write("task.sh", "echo $2 | tee $1/rank; touch started$2; until [ -e go$2 ]; do sleep 0.02; done; touch ended$2")
	c.Launcher, c.Env = e2e.Under(testbed.MPIs(t)[0]), []string{tenth}
	exists := func(name string) func() bool {
		return func() bool {
			_, err := os.Stat(c.Path(name))
			return err == nil
		}
	}
	p := c.Start("-np", "3")
	p.Await("rank 1 runs the task", exists("started1"))
	p.Rank(1).Signal(syscall.SIGSTOP)
	p.Await("rank 2 runs it", exists("started2"))
	c.Write("go1", "")
	p.Await("the first attempt ends", exists("ended1"))
	p.Rank(1).Signal(syscall.SIGCONT)
	p.AwaitStderr("is back")
	c.Write("go2", "")
	p.Expect(0)
	row := c.Query("SELECT stdout, _out FROM " + e2e.Results)[0]
	if file := c.Read(row[1] + "/rank"); strings.TrimSpace(row[0]) != "2" || file != "2\n" {
		t.Errorf("the row is of rank %q, and the file of rank %q", row[0], file)
	}
}

func TestJobWithAFrozenRelayIsLaunchedAgain(t *testing.T) {
	eachMPI(t, func(t *testing.T, l e2e.Launcher) {
		f := newFixture(t, 60, "fanout: 3", tenth)
		f.Launcher = l
		f.gate(20)
		p := f.Start("-np", "10")
		f.awaitGate(p, 20)
		p.Rank(1).Signal(syscall.SIGSTOP)
		p.AwaitStderr(`rank 1 on \S+, which is a relay, was lost; launching again`)
		f.openGate()
		p.Expect(0)
		f.expectNoAttemptLost()
	})
}

func TestFrozenRankLetsTheUsersOwnLauncherExit(t *testing.T) {
	eachMPI(t, func(t *testing.T, l e2e.Launcher) {
		f := newFixture(t, 60, "", twentieth)
		f.Launcher = l
		f.gate(20)
		p := f.Launch(workers+1, f.Program)
		f.awaitGate(p, 20)
		p.Rank(2).Signal(syscall.SIGSTOP)
		f.openGate()
		p.Expect(0, "60 of 60 tasks done")
		f.expectNoAttemptLost()
	})
}

func TestFrozenMasterIsReplaced(t *testing.T) {
	eachMPI(t, func(t *testing.T, l e2e.Launcher) {
		f := newFixture(t, 60, "", twentieth)
		f.Launcher = l
		p := f.startUpTo(20)
		p.Rank(0).Signal(syscall.SIGSTOP)
		f.openGate()
		p.Expect(0, "rank 0 was silent.*launching again")
		f.expectNoAttemptLost()
	})
}

// A job that the scheduler suspends has no silent rank and no late task when it wakes.
func TestSuspendedRunGoesOn(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 60, "timeout: 15s", tenth)
	p := f.startUpTo(20)
	all := f.Marker.Processes()
	for _, q := range all {
		q.Signal(syscall.SIGSTOP)
	}
	time.Sleep(16 * time.Second) // the fault itself, which outlasts the timeout and the lease
	for _, q := range all {
		q.Signal(syscall.SIGCONT)
	}
	f.gate(30) // by when a task that had timed out would have noticed
	f.awaitGate(p, 30)
	f.openGate()
	if strings.Contains(p.Expect(0).Stderr(), "silent") {
		t.Error("a rank was taken for dead")
	}
	f.expectNoAttemptLost()
}

func TestStallReportNamesWhoWaits(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 30, "", tenth)
	proxy := f.proxy()
	p := f.startUpTo(20)
	proxy.Cut()
	f.gate(29)
	p.AwaitStderr(`no task has finished for .*:\n  the master waits for the store since \d\d:\d\d:\d\d .*\n` +
		`  rank \d on \S+ waits for the task faulty\(i=30\) since \d\d:\d\d:\d\d`)
	proxy.Mend()
	f.openGate()
	p.Expect(0)
	f.expectNoAttemptLost()
}
