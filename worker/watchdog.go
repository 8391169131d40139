package worker

import (
	"time"

	"github.com/farmrun/farmrun/internal/clock"
	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/worker/internal/taskprocess"
)

// leastPatience is how long a task may run before those behind it are given back, where
// tasks are expected to be short.
const leastPatience = 100 * time.Millisecond

// slowestStart is how long a program may take to reach farm.Main.
var slowestStart = 10 * clock.Silence

// A watchdog times one task process from outside. It has no clock and does no I/O.
type watchdog struct {
	timeout   time.Duration // of an attempt, or 0
	startedAt time.Duration
	activeAt  time.Duration // when no task last waited to be claimed by an idle process
	claimed   uint32
	claimedAt time.Duration // when the running task was first seen
}

// An observation is the state of the shared memory at one moment.
type observation struct {
	claimed     uint32 // changes with each start of a task
	unclaimed   int
	midTask     bool
	gaveResults bool
	ready, busy bool
}

type verdict uint8

const (
	healthy      verdict = iota
	slow                 // the tasks behind the running one should go to others
	overdue              // the process must be killed
	neverStarted         // likewise, and it never got as far as its first task
)

func newWatchdog(now, timeout time.Duration) watchdog {
	return watchdog{timeout: timeout, startedAt: now, activeAt: now, claimedAt: now}
}

func (w *watchdog) age(now time.Duration) time.Duration     { return now - w.startedAt }
func (w *watchdog) running(now time.Duration) time.Duration { return now - w.claimedAt }

// observe judges the process, whose tasks are expected to take mean, and says why it must be killed.
func (w *watchdog) observe(now time.Duration, o observation, mean time.Duration) (v verdict, why string) {
	if o.claimed != w.claimed || !o.busy {
		w.claimed, w.claimedAt = o.claimed, now
	}
	if o.midTask || o.unclaimed == 0 || o.gaveResults {
		w.activeAt = now
	}
	switch idle := now - w.activeAt; {
	case o.ready && idle > clock.Silence:
		return overdue, "it took up no task for " + event.Duration(idle)
	case idle > slowestStart:
		return neverStarted, "it took up no task for " + event.Duration(idle)
	case o.midTask && w.timeout > 0 && w.running(now) >= w.timeout+clock.Kill:
		return overdue, taskprocess.TimedOut(w.timeout) + ", and had to be killed"
	case o.midTask && w.running(now) >= max(leastPatience, 3*mean):
		return slow, ""
	}
	return healthy, ""
}
