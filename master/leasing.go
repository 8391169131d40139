package master

import (
	"cmp"
	"errors"
	"math"
	"time"

	"github.com/farmrun/farmrun/internal/campaign"
	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/master/internal/shutdown"
)

// leaseWork is how much work a joined run keeps in reserve. It asks for more at half.
const leaseWork = 2 * time.Second

// leasing is how a joined run gets its tasks. A run that is not joined has them all from the start.
type leasing struct {
	limit     int64 // the most tasks to take
	last      int64 // the size of the last lease, which near the end is less than was asked for
	settled   int64 // tasks, as of settledAt
	settledAt time.Duration
	demand    campaign.Demand
	campaign.Supply
}

func newLeasing(limit int64) *leasing { return &leasing{limit: cmp.Or(limit, math.MaxInt64)} }

// over reports whether no more tasks will come, given how many have.
func (l *leasing) over(leased int64) bool { return l == nil || l.Exhausted || leased >= l.limit }

// reserve returns how many tasks to keep beyond those in the slots. It grows with the evidence, as a slot's batch does.
func reserve(slots int, mean time.Duration, settled int64) int64 {
	return min(int64(float64(slots)*float64(leaseWork)/float64(max(mean, time.Microsecond))), 4*settled)
}

// lease gives the scheduler the tasks that have been leased, and asks for those that it will need.
func (m *master) lease() {
	l, s := m.leasing, m.scheduler
	if l == nil || s == nil || m.phase > phaseDraining {
		return
	}
	sampled := l.Sampled
	var err error
	l.Supply, err = m.campaign.Collect()
	if err != nil && m.phase == phaseRunning {
		m.stopForStore(err)
	}
	s.Add(l.Tasks)
	m.tasks.wanted += l.Tasks
	l.last = cmp.Or(l.Tasks, l.last)
	if l.Sampled && !sampled {
		s.NewTrial(l.Tasks)
		l.demand.Sample = 0
	}
	if m.shutdown.Stopping() {
		m.giveBack(s.Waiting())
		m.campaign.Member.Ask(campaign.Demand{Leaving: true})
		return
	}
	if l.settled != m.tasks.settled {
		l.settled, l.settledAt = m.tasks.settled, m.now
	}
	// Tasks that have become slow show first in that none ends.
	idle, kept := int64(s.Idle()), reserve(s.Live(), max(s.Mean(), m.now-l.settledAt-leaseWork/4), m.tasks.settled)
	if surplus := s.Waiting() - idle - kept; surplus > 3*kept && m.tasks.settled > m.tasks.failed {
		m.giveBack(surplus)
	}
	handedOut := m.tasks.wanted - s.Waiting()
	l.demand.Least, l.demand.Most, l.demand.Settled = min(handedOut+idle, l.limit), m.tasks.wanted, s.Settled()
	if s.Waiting() < idle+min(kept, l.last)/2 {
		l.demand.Most = min(handedOut+idle+kept, l.limit)
	}
	m.campaign.Member.Ask(l.demand)
}

// giveBack ends the lease of n waiting tasks.
func (m *master) giveBack(n int64) {
	if n <= 0 {
		return
	}
	fresh := min(n, m.scheduler.Fresh())
	m.scheduler.Add(-fresh)
	var positions []int64
	for _, number := range m.scheduler.Withdraw(n - fresh) {
		positions = append(positions, m.tasks.open.Get(number).position)
		m.tasks.open.Remove(number)
	}
	m.tasks.wanted -= n
	m.campaign.GiveBack(fresh, positions)
}

// stopForStore ends a run that can store or lease nothing more.
func (m *master) stopForStore(err error) {
	switch fenced := errors.Is(err, store.ErrFenced); {
	case fenced && m.plan.Joined: // a new run can join the others
		m.stopFor(shutdown.Cause{Code: event.ExitStopped, Reason: err.Error(), Relaunch: true}, shutdown.WorkersLost)
	case fenced: // the campaign's new owner is running those tasks
		m.stop(event.ExitGaveUp, err.Error(), shutdown.WorkersLost)
	default:
		m.stop(event.ExitGaveUp, err.Error(), shutdown.Prompt)
	}
}
