// Package shutdown decides how a run ends: why it stops early, by when each step of that must be
// over, and with which exit code.
//
// It is a pure state machine, like the scheduler. A stop goes through these steps, each no later
// than its deadline:
//
//	Drain: no more tasks are handed out
//	Halt: running tasks are cut off
//	the master stops waiting for workers (GivenUp)
//	Spool: what is not stored goes to the spool
//	the process ends (Overdue)
package shutdown

import (
	"time"

	"github.com/farmrun/farmrun/internal/event"
)

// Config is fixed for a run.
type Config struct {
	Started  time.Time
	Deadline time.Time     // by which the process must have ended; zero for none
	Grace    time.Duration // for running tasks, after a signal
	Kill     time.Duration // between cancelling an attempt and killing it
	// StopGrace is the further time that a cancelled attempt has, where tasks act on a stop themselves.
	// A signal then cancels them at once.
	StopGrace time.Duration
}

// Margin returns how long before its deadline a run stops handing out tasks, apart from StopGrace.
func Margin(started, deadline time.Time) time.Duration {
	return min(deadline.Sub(started)/5, time.Minute)
}

// A Cause is why a run stops early.
type Cause struct {
	Code     int
	Reason   string
	Relaunch bool // the ranks have failed and not the campaign, so new ones may help
	walltime bool
}

// Urgency is how much time a stop leaves.
type Urgency uint8

const (
	// Graceful lets running tasks finish within the grace.
	Graceful Urgency = iota
	// Prompt cuts running tasks off, and leaves the store its time.
	Prompt
	// WorkersLost is Prompt where the workers can no longer be waited for.
	WorkersLost
	// Immediate leaves a second for everything.
	Immediate
)

// An Effect is something that the caller must do at once.
type Effect struct {
	Kind   Kind
	Within time.Duration // the grace of a Drain; the time to the kill of a Halt
}

// Kind tells the effects apart. The package's comment has their meaning.
type Kind uint8

// The effects, in their order. Each comes at most once.
const (
	Drain Kind = iota
	Halt
	Spool
)

// A Shutdown is the end of one run.
type Shutdown struct {
	cfg        Config
	cause      *Cause    // nil until the run stops
	windDownAt time.Time // zero without a walltime, and once it has come

	haltAt, killAt, leaveAt, spoolAt, exitAt time.Time
	halted, spooled, abandoned               bool
}

// New returns the shutdown of a run that is not stopping.
func New(cfg Config) *Shutdown {
	s := &Shutdown{cfg: cfg}
	if !cfg.Deadline.IsZero() {
		s.windDownAt = cfg.Deadline.Add(-Margin(cfg.Started, cfg.Deadline) - cfg.StopGrace)
	}
	return s
}

// Stop starts to stop, or brings the deadlines forward. The first cause stands.
func (s *Shutdown) Stop(now time.Time, cause Cause, urgency Urgency) []Effect {
	grace, stopping, rest := time.Duration(0), s.cfg.StopGrace, s.cfg.Grace*3/2
	switch {
	case urgency == Graceful && stopping == 0:
		grace = s.cfg.Grace
	case urgency == WorkersLost:
		s.abandoned, stopping = true, 0
	case urgency == Immediate:
		stopping, rest = 0, time.Second
	}
	return s.begin(now, cause, grace, stopping, rest)
}

// begin takes the time until the halt, the time that tasks then have, and the time for all the rest.
func (s *Shutdown) begin(now time.Time, cause Cause, grace, stopping, rest time.Duration) []Effect {
	stopped := now.Add(grace + stopping)
	bringForward(&s.haltAt, now.Add(grace))
	bringForward(&s.killAt, stopped.Add(min(s.cfg.Kill, rest/6)))
	bringForward(&s.leaveAt, stopped.Add(rest/3))
	bringForward(&s.spoolAt, stopped.Add(rest*2/3))
	bringForward(&s.exitAt, stopped.Add(rest))
	if s.cause != nil {
		return nil
	}
	s.cause = &cause
	return []Effect{{Drain, grace}}
}

func bringForward(deadline *time.Time, to time.Time) {
	if deadline.IsZero() || to.Before(*deadline) {
		*deadline = to
	}
}

// Step returns what is due by now. Call it at each turn.
func (s *Shutdown) Step(now time.Time) (effects []Effect) {
	if !s.windDownAt.IsZero() && !now.Before(s.windDownAt) {
		s.windDownAt = time.Time{}
		stopping := min(s.cfg.StopGrace, s.cfg.Deadline.Sub(now))
		part := (s.cfg.Deadline.Sub(now) - stopping) * 2 / 5
		effects = s.begin(now, Cause{Code: event.ExitStopped, Reason: "stopped, as the walltime is near", walltime: true}, part, stopping, part)
	}
	if s.cause == nil {
		return effects
	}
	if !s.halted && !now.Before(s.haltAt) {
		s.halted = true
		effects = append(effects, Effect{Halt, s.killAt.Sub(s.haltAt)})
	}
	if !s.spooled && !now.Before(s.spoolAt) {
		s.spooled = true
		effects = append(effects, Effect{Kind: Spool})
	}
	return effects
}

// Stopping reports whether the run is ending early.
func (s *Shutdown) Stopping() bool { return s.cause != nil }

// Cause returns why the run is stopping, or nil. It never changes once there is one.
func (s *Shutdown) Cause() *Cause { return s.cause }

// GivenUp reports whether the tasks that workers still hold are to be left to the next run.
func (s *Shutdown) GivenUp(now time.Time) bool {
	return s.abandoned || s.cause != nil && now.After(s.leaveAt)
}

// OutOfTime reports whether Spool has come.
func (s *Shutdown) OutOfTime() bool { return s.spooled }

// Overdue reports whether the process must end without waiting for anything.
func (s *Shutdown) Overdue(now time.Time) bool { return s.cause != nil && now.After(s.exitAt) }
