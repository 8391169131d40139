package faults_test

import (
	"fmt"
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
		s := newScene(t, 200, "")
		s.Launcher = l
		p := s.startUpTo(30)
		for i, victim := range []func() int{
			func() int { return p.Rank(2).PID },
			func() int { return p.Rank(0).PID },
			func() int { // the launcher, and not the shell that clears up after it
				all := testbed.Descendants(p.PID)
				return all[slices.IndexFunc(all, func(q testbed.Process) bool { return !slices.Contains(q.Args(), "/bin/sh") })].PID
			},
		} {
			s.must(syscall.Kill(victim(), syscall.SIGKILL))
			p.AwaitStderr(fmt.Sprintf("(?s)(launching again.*){%d}", i+1))
			s.gate(30 * (i + 2))
			s.awaitGate(p, 30*(i+2))
			s.awaitStored(p)
		}
		s.openGate()
		s.expect("tasks in the summary", int(p.Expect(0).Summary().Ran), s.total)
		s.expectUnharmed()
		s.expect("stored tasks that ran again", s.repeats(), 0)
	})
}

// Open MPI answers a rank's death with SIGTERM to the others, which is no order to stop.
func TestDeathOfAnIdleRankIsNoStop(t *testing.T) {
	eachMPI(t, func(t *testing.T, l e2e.Launcher) {
		s := newScene(t, 30, "", "FARMRUN_TIME_SCALE=0.05")
		s.Launcher = l
		p := s.startUpTo(29)
		p.Rank(1 + s.journal("wait")[0].rank%workers).Signal(syscall.SIGKILL)
		p.AwaitStderr("launching again")
		s.openGate()
		p.Expect(0)
		s.expectUnharmed()
	})
}

func TestLaunchesThatFinishNothingGiveUp(t *testing.T) {
	eachMPI(t, func(t *testing.T, l e2e.Launcher) {
		s := newScene(t, 30, "", tenth)
		s.Launcher = l
		s.Write("faults", "*=rank")
		p := s.start().Expect(69, "launching again does not help")
		s.expect("relaunches", strings.Count(p.Stderr(), "launching again to go on"), 2)
		s.ExpectNoProcess()
		s.resume()
		s.expectUnharmed()
	})
}

// One of the frozen ranks wakes with a result that is stored by then, and one never does.
// The third is inside one task all the while, and must not be taken for dead.
func TestFrozenRanksLoseTheirTasks(t *testing.T) {
	eachMPI(t, func(t *testing.T, l e2e.Launcher) {
		s := newScene(t, 150, "  ms: 20", tenth)
		s.Launcher = l
		p := s.startUpTo(20)
		waking, frozen := p.Rank(1), p.Rank(2)
		waking.Signal(syscall.SIGSTOP)
		frozen.Signal(syscall.SIGSTOP)
		p.AwaitStderr(`(?s)rank [12] on \S+ \(and 1 other rank\) has been silent|has been silent.*has been silent`)
		s.gate(s.total - 1)
		p.Await("rank 3 runs the others' tasks", func() bool { return s.Stored() >= 20+workers && s.repeats() >= 2 })
		waking.Signal(syscall.SIGCONT)
		p.AwaitStderr(`rank 1 on \S+ is back`)
		s.openGate()
		if p.Expect(0); strings.Contains(p.Stderr(), "rank 3") || strings.Contains(p.Stderr(), "launching again") {
			t.Error("a healthy rank was given up")
		}
		s.expectUnharmed()
	})
}

func TestFrozenRankLetsTheUsersOwnLauncherExit(t *testing.T) {
	eachMPI(t, func(t *testing.T, l e2e.Launcher) {
		s := newScene(t, 60, "", "FARMRUN_TIME_SCALE=0.05")
		s.Launcher = l
		s.gate(20)
		p := s.Launch(workers+1, s.Program)
		s.awaitGate(p, 20)
		p.Rank(2).Signal(syscall.SIGSTOP)
		s.openGate()
		p.Expect(0, "60 of 60 tasks done")
		s.expectUnharmed()
	})
}

func TestFrozenMasterIsReplaced(t *testing.T) {
	eachMPI(t, func(t *testing.T, l e2e.Launcher) {
		s := newScene(t, 60, "", "FARMRUN_TIME_SCALE=0.05")
		s.Launcher = l
		p := s.startUpTo(20)
		p.Rank(0).Signal(syscall.SIGSTOP)
		s.openGate()
		p.Expect(0, "rank 0 was silent.*launching again")
		s.expectUnharmed()
	})
}

// A job that the scheduler suspends has no silent rank and no late task when it wakes.
func TestSuspendedRunGoesOn(t *testing.T) {
	t.Parallel()
	s := newScene(t, 60, "timeout: 30s", tenth)
	p := s.startUpTo(20)
	all := s.Marker.Processes()
	for _, q := range all {
		q.Signal(syscall.SIGSTOP)
	}
	time.Sleep(silence*2 + time.Second) // the fault itself
	for _, q := range all {
		q.Signal(syscall.SIGCONT)
	}
	s.openGate()
	if strings.Contains(p.Expect(0).Stderr(), "silent") {
		t.Error("a rank was taken for dead")
	}
	s.expectUnharmed()
}

func TestStallReportNamesWhoWaits(t *testing.T) {
	t.Parallel()
	s := newScene(t, 30, "", tenth)
	proxy := s.proxy()
	p := s.startUpTo(20)
	proxy.Cut()
	s.gate(29)
	p.AwaitStderr(`no task has finished for .*:\n  the master waits for the store since \d\d:\d\d:\d\d .*\n` +
		`  rank \d on \S+ waits for the task fickle\(i=30\) since \d\d:\d\d:\d\d`)
	proxy.Mend()
	s.openGate()
	p.Expect(0)
	s.expectUnharmed()
}
