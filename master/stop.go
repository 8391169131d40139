package master

import (
	"errors"
	"fmt"
	"syscall"
	"time"

	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/protocol"
	"github.com/farmrun/farmrun/master/internal/membership"
	"github.com/farmrun/farmrun/master/internal/shutdown"
)

func (m *master) stopFor(cause shutdown.Cause, urgency shutdown.Urgency) {
	m.applyShutdown(m.shutdown.Stop(time.Now(), cause, urgency))
}

func (m *master) stop(code int, reason string, urgency shutdown.Urgency) {
	m.stopFor(shutdown.Cause{Code: code, Reason: reason}, urgency)
}

// stopForRelaunch ends a job whose ranks have failed, so that new ones can go on.
func (m *master) stopForRelaunch(reason string) {
	m.stopFor(shutdown.Cause{Code: event.ExitGaveUp, Reason: reason, Relaunch: true}, shutdown.WorkersLost)
}

// stopForSignal takes a signal that reached a rank. SIGTERM is also how a launcher ends a job
// that has lost a rank. A supervisor can tell: a real stop reaches it too.
func (m *master) stopForSignal(signal syscall.Signal) {
	cause := shutdown.Cause{Code: event.ExitStopped, Reason: "stopped by " + protocol.SignalName(signal)}
	if signal == syscall.SIGTERM && m.options.Supervised && m.options.Transport == "mpi" {
		cause.Reason, cause.Relaunch = "the MPI job is being ended", true
	}
	m.stopFor(cause, shutdown.Graceful)
}

func (m *master) takeStopRequests() {
	select {
	case signal := <-m.self.Signals:
		m.stopForSignal(signal.(syscall.Signal))
	case request := <-m.options.Stops:
		urgency := shutdown.Graceful
		if request.AtOnce {
			urgency = shutdown.Immediate
		}
		m.stopFor(shutdown.Cause{Code: event.ExitStopped, Reason: request.Reason, Relaunch: request.Relaunch}, urgency)
	default:
	}
}

func (m *master) applyShutdown(effects []shutdown.Effect) {
	for _, e := range effects {
		switch e.Kind {
		case shutdown.Drain:
			cause := m.shutdown.Cause()
			m.opening.cancel(errors.New(cause.Reason))
			m.workers.Drain()
			m.sharing.stop()
			if m.scheduler != nil {
				m.scheduler.Drain()
			}
			if e.Within > 0 && !m.noResultDue() && !cause.Relaunch {
				m.notice(fmt.Sprintf("%s; running tasks have %s to finish", cause.Reason, event.Duration(e.Within)))
			}
		case shutdown.Halt:
			m.halt(e.Within)
		case shutdown.Spool:
			if m.storage != nil {
				m.storage.timeIsUp()
			}
		}
	}
}

// halt cuts off the running tasks.
func (m *master) halt(killAfter time.Duration) {
	m.send(protocol.Halt{Within: killAfter}, m.workers.Ranks(membership.Working)...)
}
