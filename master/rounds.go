package master

import (
	"errors"
	"os"

	"github.com/farmrun/farmrun/internal/campaign"
	"github.com/farmrun/farmrun/internal/clock"
	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/task/share"
	"github.com/farmrun/farmrun/master/internal/membership"
	"github.com/farmrun/farmrun/master/internal/shutdown"
)

// rounds is the master's side of a driver.
type rounds struct {
	driver *campaign.Driver
	limit  int64 // the most tasks to take, or 0
	taken  int64

	pending []*round // those with tasks that have yet to be handed out
	// blocking is a team step or a piece of data. Later requests wait until it is done.
	blocking *campaign.Request
	step     *teamStep // the attempt at it that is running
	steps    int

	limited  bool // --limit has cut a request short
	complete bool // the driver returned before it was told to stop
}

// A round is a request for tasks that are independent of each other.
type round struct {
	*campaign.Request
	handedOut, ended int
}

func (r *round) taskEnded() {
	r.ended++
	if r.ended == len(r.Tasks) {
		close(r.Done)
	}
}

func (r *rounds) returned() bool { return clock.Closed(r.driver.Returned) }
func (r *rounds) stop()          { r.driver.Stop() }

// active reports whether the driver or a team is computing.
func (r *rounds) active() bool { return !r.returned() && (r.blocking == nil || r.step != nil) }

// take returns the driver's next request, if one can be taken now, and how many of its tasks
// are within the limit.
func (r *rounds) take() (request *campaign.Request, tasks int64) {
	if r.limited || r.blocking != nil || len(r.driver.Requests) == 0 {
		return nil, 0
	}
	request = <-r.driver.Requests
	tasks = int64(len(request.Tasks))
	firstStep := request.Team && r.taken == 0 // which runs whole, since a step cannot be split
	if r.limit > 0 && tasks > 0 && r.taken+tasks > r.limit && !firstStep {
		r.limited = true
		if request.Team {
			return nil, 0
		}
		tasks = max(0, r.limit-r.taken)
	}
	r.taken += tasks
	if request.Piece != nil || request.Team {
		r.blocking = request
	} else {
		r.pending = append(r.pending, &round{Request: request})
	}
	return request, tasks
}

// unblock answers the blocking request.
func (r *rounds) unblock(err error) {
	r.blocking.Err = err
	close(r.blocking.Done)
	r.blocking = nil
}

// next is the source of openTasks.
func (r *rounds) next(f *freshTask) error {
	first := r.pending[0]
	t := &first.Tasks[first.handedOut]
	*f = freshTask{t.Task, first.Function, first.Shares, waiter{t.Outcome, first}}
	first.handedOut++
	if first.handedOut == len(first.Tasks) {
		r.pending[0] = nil
		r.pending = r.pending[1:]
	}
	return nil
}

func (m *master) startDriver() {
	startDir, _ := os.Getwd() // without one, the driver's process starts in the config's folder
	if err := os.Chdir(m.plan.Dir); err != nil {
		m.stop(event.ExitRefused, err.Error(), shutdown.Prompt)
		return
	}
	m.rounds = &rounds{limit: m.options.Limit, taken: m.campaign.RanInCall, driver: campaign.StartDriver(campaign.DriverConfig{
		Plan: m.plan, Replay: m.replay, Workers: m.workers.Size(), Files: m.files, Wake: m.self.Waker.Wake, Notice: m.notice,
		Cache: m.sharing.cache, SharedDir: share.Dir(m.sharing.token, m.self.Host),
		InProcess: m.options.InProcess || m.plan.Isolation == "none", StartDir: startDir,
	})}
	m.tasks.next = m.rounds.next
}

// takeDriverRequests reports whether there were any.
func (m *master) takeDriverRequests() (asked bool) {
	if m.phase == phaseDraining {
		m.noteDriverReturn()
	}
	for m.rounds != nil && m.phase == phaseRunning && !m.shutdown.Stopping() {
		m.advanceBlocking()
		if m.shutdown.Stopping() {
			break
		}
		request, tasks := m.rounds.take()
		if request == nil {
			break
		}
		asked = true
		m.tasks.wanted += tasks
		if request.Piece != nil {
			m.sharing.add(*request.Piece, request.Obsolete)
			m.checkLeaders(m.workers.Ranks(membership.Silent))
		} else if !request.Team {
			m.scheduler.Add(tasks)
		}
	}
	return asked
}

func (m *master) advanceBlocking() {
	switch r := m.rounds.blocking; {
	case r == nil:
	case r.Team:
		// A step needs every worker. Its results bring no credit, so it waits for room first.
		if m.noResultDue() && m.scheduler.Queued() < m.plan.Queue/2 && m.workers.Count(membership.Preparing) == 0 {
			m.beginStep(1)
		}
	case m.sharing.err != nil: // later tasks would run without their data on some hosts
		m.stop(event.ExitGaveUp, m.sharing.err.Error(), shutdown.Graceful)
		m.rounds.unblock(m.sharing.err)
	case m.sharing.idle():
		m.rounds.unblock(nil)
	}
}

// noteDriverReturn cuts off the tasks that a driver has left behind. Unlike a stop, that sets the
// store and the sinks no deadline.
func (m *master) noteDriverReturn() {
	if m.rounds == nil || m.rounds.complete || !m.rounds.returned() {
		return
	}
	if err := m.rounds.driver.Err; errors.Is(err, campaign.ErrDriverKilled) {
		m.stopForRelaunch(err.Error())
		return
	}
	m.rounds.complete = true
	m.rounds.stop()
	if !m.noResultDue() {
		m.scheduler.Drain()
		m.halt(clock.Kill)
	}
}
