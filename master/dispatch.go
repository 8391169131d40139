package master

import (
	"fmt"
	"time"

	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/protocol"
	"github.com/farmrun/farmrun/master/internal/membership"
	"github.com/farmrun/farmrun/master/internal/scheduler"
	"github.com/farmrun/farmrun/master/internal/shutdown"
)

const (
	// So many first tasks that all fail, with no result stored before, and as many again from all
	// over the sweep, mean a broken program.
	trialTasks = 100
	// longestAssign keeps a batch within one packet, so that a worker can start on its first
	// tasks while the rest are on their way.
	longestAssign = 192 << 10
)

// startTasks makes the scheduler, and gives it the sweep or starts the driver.
func (m *master) startTasks() {
	m.self.Endpoint.SetRoutes(m.layout.Tree.Routes(protocol.MasterRank)) // only now do the relays know their groups
	cfg := scheduler.Config{Slots: make([]scheduler.Place, m.slots.count()), Queue: m.plan.Queue, Retries: m.plan.Retries}
	for slot := range cfg.Slots {
		rank, _ := m.slots.place(slot)
		cfg.Slots[slot] = scheduler.Place{Rank: rank, Host: m.layout.HostOf[rank]}
	}
	if m.campaign.Counts.Done == 0 && m.tasks.wanted > trialTasks {
		cfg.Trial = trialTasks
	}
	m.scheduler = scheduler.New(cfg)
	m.stall = newStallWatch(m.slots.count(), m.now)
	m.join(m.workers.Ranks(membership.Working))
	switch {
	case m.plan.Driven():
		m.startDriver()
	case m.leasing != nil:
		m.tasks.wanted = 0 // from here on, those that have been leased
	default:
		m.scheduler.Add(m.tasks.wanted)
	}
}

func (m *master) applySchedule(effects []scheduler.Effect) {
	for i := range effects {
		switch e := &effects[i]; e.Kind {
		case scheduler.Assign:
			if err := m.assign(e); err != nil {
				m.stop(event.ExitGaveUp, err.Error(), shutdown.WorkersLost)
				m.scheduler = nil // it holds tasks that were never made
				return
			}
		case scheduler.Recall:
			rank, index := m.slots.place(e.Slot)
			m.send(protocol.Recall{Slot: index, Most: e.Most}, rank)
		case scheduler.Fail:
			var failure event.Failure
			m.storage.queue.with(func(b *batch) { failure = m.tasks.fail(b, e.Task, e.Attempts) })
			m.countFailure(failure)
		case scheduler.SetAside:
			host := m.layout.Hosts[e.Host]
			m.notice(fmt.Sprintf("host %s fails tasks that other hosts can run, and is set aside. Its last error: %s", host, m.tasks.lastErrorOn(host)))
		case scheduler.Restore:
			m.notice(fmt.Sprintf("host %s is in use again", m.layout.Hosts[e.Host]))
		}
	}
	if m.scheduler.TrialFailed() {
		m.trialFailed()
	}
}

// trialFailed tries the rest of the sweep before it gives up, since the first tasks are much
// alike: they may be the replicates of one bad point.
func (m *master) trialFailed() {
	if l := m.leasing; l != nil && !l.Sampled {
		m.tasks.sampled, l.demand.Sample = true, min(trialTasks, l.limit-m.tasks.wanted)
		if l.demand.Sample > 0 {
			return
		}
	}
	if !m.tasks.sampled {
		m.tasks.sampled = true
		m.campaign.Remaining.Sample(m.scheduler.NewTrial(trialTasks))
		return
	}
	why := fmt.Sprintf("gave up, because the first %d tasks all failed, as did as many from all over the sweep; "+
		"mend the cause and run again with --retry-failed", trialTasks)
	m.stop(event.ExitGaveUp, why, shutdown.Graceful)
}

func (m *master) assign(e *scheduler.Effect) error {
	m.noteDispatch()
	rank, index := m.slots.place(e.Slot)
	head := protocol.Encode(protocol.Assign{Slot: index, Credit: e.Credit, Mean: m.scheduler.Mean()}, 0)
	err := m.tasks.encode(e.Tasks, m.scheduler.Attempt, func(tasks []byte) { m.self.Endpoint.SendCopy(rank, head, tasks) })
	if held, _ := m.scheduler.Held(e.Slot); held == len(e.Tasks) {
		m.stall.began(e.Slot, m.now)
	}
	return err
}

func (m *master) noteDispatch() {
	if m.meter.firstDispatch.IsZero() {
		m.meter.firstDispatch = time.Now()
		m.stall.moved(m.now)
	}
}

// countFailure takes note of a task that has failed for good.
func (m *master) countFailure(f event.Failure) {
	m.tasks.failed++
	if m.tasks.failed == 1 {
		m.notice("a task has failed, and the campaign goes on: " + f.Error)
	}
	m.limitFailures()
}

func (m *master) limitFailures() {
	if n := m.campaign.FailedInCall + m.tasks.failed; m.plan.MaxFailures > 0 && n >= m.plan.MaxFailures {
		m.stop(event.ExitGaveUp, fmt.Sprintf("gave up after %s (max_failures)", event.Count(n, "failed task")), shutdown.Graceful)
	}
}
