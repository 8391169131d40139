package master

import (
	"time"

	"github.com/farmrun/farmrun/internal/clock"
	"github.com/farmrun/farmrun/master/internal/membership"
)

// A phase is what the run waits for. Phases come in this order, and some may be skipped.
type phase uint8

const (
	phaseOpening          phase = iota // the campaign, in the store
	phaseAwaitingWorkers               // every worker's Hello
	phaseSharingFiles                  // the config's shared files, on every host
	phasePreparingWorkers              // every worker's Ready, so that the first tasks are spread evenly
	phaseRunning                       // every task's result or failure
	phaseDraining                      // the tasks that workers still hold
	phaseStoppingDriver                // the driver's return
	phaseStoring                       // the queue, to be stored or spooled
	phaseClosing                       // the sinks, and the end of the run's record
	phaseStoppingWorkers               // every worker's Bye
	phaseDone
)

// nextPhase holds every transition. It returns the present phase while that goes on.
func (m *master) nextPhase(now time.Time) phase {
	age, stopping, givenUp := m.now-m.phaseBegan, m.shutdown.Stopping(), m.shutdown.GivenUp(now)
	over := false
	switch m.phase {
	case phaseOpening:
		over = clock.Closed(m.background)
		if over && m.opening.err != nil {
			return phaseClosing
		}
	case phaseAwaitingWorkers:
		if stopping || m.tasks.wanted == 0 && !m.plan.Driven() {
			return phaseStoring
		}
		over = m.workers.Count(membership.Unheard) == 0
	case phaseSharingFiles:
		if stopping {
			return phaseStoring
		}
		over = m.sharing.idle()
	case phasePreparingWorkers:
		if stopping {
			return phaseStoring
		}
		over = m.workers.Count(membership.Preparing) == 0 || age > clock.Silence
	case phaseRunning:
		if m.rounds != nil {
			over = stopping || m.rounds.returned() || m.rounds.limited && m.noResultDue()
		} else {
			over = stopping || m.noResultDue() && m.leasing.over(m.tasks.wanted)
		}
	case phaseDraining:
		over = givenUp || m.noResultDue()
	case phaseStoppingDriver:
		over = m.rounds == nil || m.rounds.returned() || age > clock.Kill || m.storage.outOfTime()
	case phaseStoring:
		over = m.storage.state.ended
	case phaseClosing:
		over = clock.Closed(m.background)
	case phaseStoppingWorkers:
		over = m.workers.Count(membership.Gone, membership.Silent) == m.workers.Size() ||
			m.broken || age > clock.Silence/3 || m.shutdown.Overdue(now)
	}
	if over {
		return m.phase + 1
	}
	return m.phase
}

// enter does what begins a phase.
func (m *master) enter(p phase) {
	m.phase, m.phaseBegan = p, m.now
	switch p {
	case phaseOpening:
		m.opening = newOpening(m.options, m.self, m.sharing, m.notice)
		m.inBackground(m.opening.open)
	case phaseAwaitingWorkers:
		m.takeCampaign()
	case phaseSharingFiles:
		m.sharing.start(m.leaders(), m.files)
	case phasePreparingWorkers:
		m.setUpWorkers()
	case phaseRunning:
		m.startTasks()
	case phaseDraining:
		m.noteDriverReturn()
	case phaseStoppingDriver:
		if m.rounds != nil {
			m.rounds.stop()
		}
	case phaseStoring:
		m.storage.queue.close()
	case phaseClosing:
		m.scheduler = nil
		m.inBackground(m.closer())
	case phaseStoppingWorkers:
		m.stopWorkers()
	}
}

// noResultDue reports whether no worker owes a result.
func (m *master) noResultDue() bool {
	return m.scheduler == nil || m.scheduler.Settled() && m.runningStep() == nil
}
