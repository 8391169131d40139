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
	limit  int64 // the most tasks to take
	last   int64 // the size of the last lease, which near the end is less than was asked for
	demand campaign.Demand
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
	if l == nil || s == nil || m.phase != phaseRunning {
		return
	}
	sampled := l.Sampled
	var err error
	l.Supply, err = m.campaign.Collect()
	if err != nil {
		m.stopForStore(err)
		return
	}
	s.Add(l.Tasks)
	m.tasks.wanted += l.Tasks
	l.last = cmp.Or(l.Tasks, l.last)
	if l.Sampled && !sampled {
		s.NewTrial(trialTasks)
	}
	idle, kept := int64(s.Idle()), reserve(s.Live(), s.Mean(), m.tasks.settled)
	if surplus := s.Fresh() - idle - kept; surplus > 3*kept+int64(s.Live()) && m.tasks.settled > m.tasks.failed { // the tasks have become slower
		s.Add(-surplus)
		m.tasks.wanted -= surplus
		m.campaign.GiveBack(surplus)
	}
	handedOut := m.tasks.wanted - s.Fresh()
	l.demand.Least, l.demand.Most, l.demand.Settled = min(handedOut+idle, l.limit), m.tasks.wanted, s.Settled()
	if s.Fresh() < idle+min(kept, l.last)/2 {
		l.demand.Most = min(handedOut+idle+kept, l.limit)
	}
	m.campaign.Member.Ask(l.demand)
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
