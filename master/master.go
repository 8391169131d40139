package master

import (
	"fmt"
	"time"

	"github.com/farmrun/farmrun/internal/clock"
	"github.com/farmrun/farmrun/internal/protocol"
	"github.com/farmrun/farmrun/master/internal/membership"
	"github.com/farmrun/farmrun/master/internal/scheduler"
	"github.com/farmrun/farmrun/master/internal/shutdown"
)

// A master joins the parts of a run. Each part owns its state, and knows none of the others.
type master struct {
	self    protocol.Rank
	options Options

	pacer     clock.Pacer
	stopwatch clock.Stopwatch
	now       time.Duration // by the stopwatch, as of this turn
	broken    bool          // the transport has failed
	more      bool          // another master follows

	phase      phase
	phaseBegan time.Duration
	background chan struct{} // closed when the phase's slow work is done

	workers  *membership.Membership
	hellos   map[int]protocol.Hello // by rank
	shutdown *shutdown.Shutdown
	sharing  *sharing
	reporter *reporter
	opening  *opening

	// From when the campaign is open:
	*opened
	slots   slotNumbers
	tasks   *openTasks
	storage *storage
	meter   meter
	leasing *leasing // nil unless the run is joined, and takes tasks

	// From when tasks run:
	layout    membership.Layout
	scheduler *scheduler.Scheduler // nil again once no result is wanted
	stall     stallWatch
	rounds    *rounds // nil without a driver
}

// Run runs a campaign, hands its outcome to options.Ended, and stops the workers. It reports
// whether all of them answered, without which MPI cannot be finalised, and whether another
// master follows. The caller has locked its thread.
func Run(self protocol.Rank, options Options) (allStopped, more bool) {
	m := &master{
		self: self, options: options, pacer: clock.Pacer{Waker: self.Waker},
		workers:  membership.New(membership.Config{Ranks: self.Endpoint.Size(), Heartbeat: clock.Heartbeat, Silence: clock.Silence}),
		shutdown: shutdown.New(shutdown.Config{Started: options.Started, Deadline: options.Deadline, Grace: clock.Grace, StopGrace: options.StopGrace, Kill: clock.Kill}),
		sharing:  newSharing(self.Endpoint, self.Host),
		hellos:   map[int]protocol.Hello{},
		reporter: startReporter(options.Listener),
	}
	defer m.sharing.close()
	m.enter(phaseOpening)
	defer m.opening.close()
	for m.phase != phaseDone {
		now := time.Now()
		m.now = m.stopwatch.Tick(now)
		moved := m.turn(now)
		if moved {
			m.pacer.Note(now)
		}
		if next := m.nextPhase(now); next != m.phase {
			m.enter(next)
		} else {
			m.pacer.Pause(now, m.slack(moved))
		}
	}
	return m.workers.Count(membership.Gone) == m.workers.Size(), m.more
}

// slack returns how long the workers can do without the master. It is a small part of their work
// in hand, since MPI may need many polls to move one large message.
func (m *master) slack(moved bool) time.Duration {
	if moved || m.scheduler == nil || !m.sharing.idle() { // more may have come than one turn takes
		return 0
	}
	return m.scheduler.InHand() / 128
}

// turn does all that can be done now, and reports whether any message came or went.
func (m *master) turn(now time.Time) bool {
	received := m.transport(func() (bool, error) { return m.self.Endpoint.Poll(m) })
	m.transport(func() (bool, error) { return false, m.self.Endpoint.WatchRing(m.now) })
	if !m.more { // else they are for the next master
		m.takeStopRequests()
	}
	m.applyShutdown(m.shutdown.Step(now))
	m.applyMembership(m.workers.Step(m.now))
	m.watchStorage(now)
	m.checkSharing()
	m.endStep()
	asked := m.takeDriverRequests()
	m.lease()
	if m.scheduler != nil {
		m.applySchedule(m.scheduler.Step(m.now))
	}
	m.transport(func() (bool, error) { return false, m.sharing.pump() })
	m.reportProgress(now)
	sent := m.transport(m.self.Endpoint.Flush)
	return received || asked || sent
}

// transport makes a call unless one has failed. What was received until then is still stored.
func (m *master) transport(call func() (bool, error)) bool {
	if m.broken {
		return false
	}
	moved, err := call()
	if err != nil {
		m.broken = true
		m.stopForRelaunch(fmt.Sprintf("the ranks can no longer talk: %v", err))
	}
	return moved
}

func (m *master) send(msg any, ranks ...int) {
	encoded := protocol.Encode(msg, 0)
	for _, rank := range ranks {
		m.self.Endpoint.Send(rank, encoded)
	}
}

func (m *master) notice(text string) { m.reporter.notice(text) }

// inBackground starts the phase's slow work, which shares nothing with the loop that either changes.
func (m *master) inBackground(work func()) {
	done := make(chan struct{})
	m.background = done
	go func() {
		defer m.self.Waker.Wake()
		defer close(done)
		work()
	}()
}
