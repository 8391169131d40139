package master

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/farmrun/farmrun/internal/clock"
	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/protocol"
	"github.com/farmrun/farmrun/internal/store"
)

var errOutOfTime = errors.New("the store did not answer before the run had to end")

// stop is how a run ends early. It goes through these steps, each no later than its time:
// no more tasks are handed out; running ones are cut off; the master stops waiting for
// workers; what is not stored is spooled; the process ends.
type stop struct {
	stopping    bool
	code        int
	reason      string
	relaunch    bool
	walltime    bool // is the reason
	halted      bool
	unaccounted bool // the scheduler's tasks can no longer be waited for

	windDownAt                       time.Time // zero without a walltime
	haltAt, leaveAt, spoolAt, exitAt time.Time

	opening, finishing       context.Context // end at the first step, and at spoolAt
	endOpening, endFinishing context.CancelCauseFunc
	abandonStore             context.CancelCauseFunc
	blockedSince             time.Duration
}

func (m *master) startStop() {
	m.opening, m.endOpening = context.WithCancelCause(context.Background())
	m.finishing, m.endFinishing = context.WithCancelCause(context.Background())
	if !m.Deadline.IsZero() {
		m.windDownAt = m.Deadline.Add(-Margin(m.Started, m.Deadline))
	}
}

// begin starts to stop, or brings the steps forward. The first reason stands.
func (m *master) begin(code int, reason string, grace, rest time.Duration) {
	if !m.stopping {
		m.stopping, m.code, m.reason = true, code, reason
		m.endOpening(errors.New(reason))
		if m.scheduler != nil {
			if m.scheduler.Drain(); grace > 0 && !m.quiet() && !m.relaunch {
				m.notice(fmt.Sprintf("%s; running tasks have %s to finish", reason, event.Duration(grace)))
			}
		}
	}
	halt := time.Now().Add(grace)
	for at, to := range map[*time.Time]time.Time{
		&m.haltAt: halt, &m.leaveAt: halt.Add(rest / 3), &m.spoolAt: halt.Add(rest * 2 / 3), &m.exitAt: halt.Add(rest),
	} {
		if at.IsZero() || to.Before(*at) {
			*at = to
		}
	}
}

func (m *master) stopWithGrace(code int, reason string) {
	m.begin(code, reason, clock.Grace, clock.Grace*3/2)
}

func (m *master) stopAtOnce(code int, reason string) { m.begin(code, reason, 0, clock.Grace*3/2) }

// stopForSignal takes a signal that reached a rank. SIGTERM is also how a launcher ends a job
// that has lost a rank. A supervisor can tell: a real stop reaches it too.
func (m *master) stopForSignal(name string) {
	if name == "SIGTERM" && m.Supervised && m.Transport == "mpi" && !m.stopping {
		m.relaunch = true
		m.stopWithGrace(event.ExitStopped, "the MPI job is being ended")
		return
	}
	m.stopWithGrace(event.ExitStopped, "stopped by "+name)
}

func (m *master) stopForRelaunch(reason string) {
	m.relaunch = m.relaunch || !m.stopping
	m.unaccounted = true
	m.stopAtOnce(event.ExitGaveUp, reason)
}

func (m *master) watchStop(now time.Time) {
	select {
	case signal := <-m.Signals:
		m.stopForSignal(protocol.SignalName(signal))
	case order := <-m.Stops:
		if m.relaunch = m.relaunch || order.Relaunch && !m.stopping; order.AtOnce {
			m.begin(event.ExitStopped, order.Reason, 0, time.Second)
		} else {
			m.stopWithGrace(event.ExitStopped, order.Reason)
		}
	default:
	}
	if !m.windDownAt.IsZero() && !now.Before(m.windDownAt) {
		left := time.Until(m.Deadline)
		m.windDownAt, m.walltime = time.Time{}, !m.stopping
		m.begin(event.ExitStopped, "stopped, as the walltime is near", left*2/5, left*2/5)
	}
	if m.haltAt.IsZero() {
		return
	}
	if !m.halted && !now.Before(m.haltAt) {
		m.halted = true
		m.sendAll(protocol.Halt{Within: min(clock.Kill, m.leaveAt.Sub(m.haltAt)/2)}, working)
	}
	if !now.Before(m.spoolAt) {
		m.endFinishing(errOutOfTime)
	}
}

// givenUp reports whether the tasks that workers still hold are to be left to the next run.
func (m *master) givenUp() bool {
	return m.unaccounted || !m.leaveAt.IsZero() && time.Now().After(m.leaveAt)
}

func (m *master) overdue() bool { return !m.exitAt.IsZero() && time.Now().After(m.exitAt) }

// computing reports whether anything goes on that does not wait for the store.
func (m *master) computing() bool {
	s := m.scheduler
	if s.Settled() {
		return m.driver != nil && !clock.Closed(m.driver.Returned) && (m.blocking == nil || m.step != nil)
	}
	return s.Waiters() == 0 || s.Waiters()+s.Idle() < s.Live()
}

// watchWriter returns the writer's room to the scheduler, and ends a run that has only a
// lost store left to wait for.
func (m *master) watchWriter(now time.Time) {
	if m.writer == nil {
		return
	}
	before := m.written
	m.written = m.writer.look()
	computing := false
	if s := m.scheduler; s != nil {
		s.Stored(m.written.freed - before.freed)
		if s.Waiters() > 0 || m.stopping {
			m.queue.hurry()
		}
		computing = m.written.away != nil && m.computing()
	}
	if m.written.away == nil || computing {
		m.blockedSince = m.now
	} else if m.now-m.blockedSince > clock.StoreAway {
		m.abandonStore(fmt.Errorf("gave up after %s: %w", event.Duration(now.Sub(m.written.awaySince)), m.written.away))
	}
	if err := m.written.err; err != nil && before.err == nil && !errors.Is(err, errOutOfTime) {
		m.unaccounted = m.unaccounted || errors.Is(err, store.ErrFenced)
		m.stopAtOnce(event.ExitGaveUp, err.Error())
	}
}
