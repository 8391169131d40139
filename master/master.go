// Package master is rank 0. Programs use package farm, which calls it; its function takes
// internal types, and is not for use outside this module.
//
// One thread turns the loop: it receives, tells the scheduler, and sends what the scheduler
// decides. It never waits for anything else. Results go through a queue to the writer, and
// whatever else may take time, such as opening the campaign, runs in a goroutine while the
// loop turns.
package master

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"time"

	"github.com/farmrun/farmrun/internal/campaign"
	"github.com/farmrun/farmrun/internal/clock"
	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/output"
	"github.com/farmrun/farmrun/internal/protocol"
	"github.com/farmrun/farmrun/master/internal/scheduler"
)

type master struct {
	protocol.Rank
	Options
	pacer  clock.Pacer
	clock  clock.Stopwatch
	now    time.Duration
	broken bool // the transport has failed

	plan      *campaign.Plan
	campaign  *campaign.Owned
	followers *output.Followers
	queue     *queue
	writer    *writer
	written   writerState // as of this turn
	scheduler *scheduler.Scheduler

	crew
	ledger
	stop
	reporter
	rounds
	shared
	step  *step // the team step that is running
	steps int64
}

// Run runs a campaign, hands its outcome to orders.Ended, and stops the workers. It reports
// whether all of them answered, without which MPI cannot be finalised. The caller has
// locked its thread.
func Run(self protocol.Rank, orders Options) (allStopped bool) {
	m := &master{Rank: self, Options: orders, pacer: clock.Pacer{Waker: self.Waker, Crowded: true}}
	m.workers = make([]worker, self.Endpoint.Size())
	m.courier, m.token = protocol.NewDistributor(self.Endpoint, self.Host), rand.Text()
	defer m.courier.Close()
	m.startReporter()
	m.startStop()
	outcome := m.conduct()
	m.endReporter()
	orders.Ended(outcome)
	return m.dismiss()
}

func (m *master) conduct() event.Outcome {
	var err error
	opened := m.newOpening()
	m.meanwhile(func() { err = opened.open(m.opening) })
	defer opened.close()
	if err != nil {
		if m.walltime {
			return event.Outcome{Code: event.ExitGaveUp, Message: event.NothingFinished, NoneFinished: true}
		} else if m.stopping {
			return event.Outcome{Code: m.code, Message: m.reason, Relaunch: m.relaunch}
		}
		return event.Refusal(err)
	}
	m.plan, m.campaign, m.followers, m.files, m.metrics = opened.plan, opened.campaign, opened.followers, opened.files, opened.metrics
	writing, abandon := context.WithCancelCause(m.finishing)
	defer abandon(nil)
	m.startWriter(writing)
	m.abandonStore = abandon

	m.work(opened.replay)
	m.queue.close()
	m.until(func() bool { return m.written.ended })
	return m.finish()
}

// work runs tasks until all are accounted for, or the run has stopped.
func (m *master) work(replay *campaign.Replay) {
	if todo := m.campaign.Remaining; todo != nil {
		m.toRun = min(todo.Len, cmp.Or(m.Limit, todo.Len))
	}
	m.announce()
	m.limitFailures()
	m.reportedAt = -reportEvery // so that a supervisor knows where this launch began
	switch {
	case m.toRun == 0 && !m.plan.Driven() || !m.muster():
	case m.plan.Driven():
		m.drive(replay)
	default:
		m.scheduler.Add(m.toRun)
		m.until(func() bool { return m.givenUp() || m.scheduler.Settled() })
	}
}

// meanwhile turns the loop for as long as slow takes.
func (m *master) meanwhile(slow func()) {
	done := make(chan struct{})
	go func() {
		defer m.Waker.Wake()
		defer close(done)
		slow()
	}()
	m.until(func() bool { return clock.Closed(done) })
}

// until turns the loop until done.
func (m *master) until(done func() bool) {
	for {
		now := time.Now()
		m.now = m.clock.Tick(now)
		if m.turn(now) {
			m.pacer.Note(now)
		}
		if done() {
			return
		}
		m.pacer.Pause(now, m.slack())
	}
}

// slack lets reports gather on a crowded host while every slot has work, where each waking
// takes time from a task.
func (m *master) slack() time.Duration {
	if s := m.scheduler; m.pacer.Crowded && s != nil && s.Idle() == 0 && s.Waiters() == 0 && m.Endpoint.Flushed() {
		return min(4*s.Mean(), 4*time.Millisecond)
	}
	return 0
}

// turn does all that can be done now, and reports whether any message came or went.
func (m *master) turn(now time.Time) bool {
	received := m.transport(func() (bool, error) { return m.Endpoint.Poll(m) })
	m.watchStop(now)
	m.watchCrew()
	m.watchWriter(now)
	m.watchStep()
	asked := m.watchDriver()
	if m.scheduler != nil {
		m.apply(m.scheduler.Step(m.now))
	}
	m.transport(func() (bool, error) { return false, m.courier.Pump() })
	m.report(now)
	return m.transport(m.Endpoint.Flush) || received || asked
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
