package master

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/farmrun/farmrun/internal/campaign"
	"github.com/farmrun/farmrun/internal/clock"
	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/protocol"
	"github.com/farmrun/farmrun/internal/task/share"
)

// rounds is the master's side of a driver.
type rounds struct {
	driver *campaign.Driver
	// pending are the rounds with tasks that have yet to be generated, and taken is how many
	// of the first have been.
	pending []*campaign.Request
	taken   int
	// blocking is a team step or a piece of data. Later requests wait until it is done.
	blocking *campaign.Request
	limited  bool // --limit has cut a request short
	complete bool // the driver has returned, and not because the run was stopping
}

// drive runs the driver until it returns or the run stops.
func (m *master) drive(replay *campaign.Replay) {
	if err := os.Chdir(m.plan.Dir); err != nil {
		m.stopAtOnce(event.ExitRefused, err.Error())
		return
	}
	m.driver = campaign.StartDriver(campaign.DriverConfig{
		Plan: m.plan, Replay: replay, Workers: len(m.workers) - 1, Files: m.files, Wake: m.Waker.Wake, Notice: m.notice,
		Cache:  func() (*share.Cache, error) { return m.courier.Cache(m.token) },
		Reader: share.NewReader(share.Dir(m.token, m.Host)),
	})
	m.until(func() bool {
		return clock.Closed(m.driver.Returned) || m.givenUp() || (m.stopping || m.limited) && m.quiet()
	})
	m.complete = clock.Closed(m.driver.Returned)
	m.driver.Stop()
	if m.complete && !m.givenUp() && !m.quiet() {
		m.cutOff()
	}
	limit := m.now + clock.Kill
	m.until(func() bool { return clock.Closed(m.driver.Returned) || m.now > limit || m.finishing.Err() != nil })
}

// cutOff ends the tasks that a driver has left behind. Unlike a stop, it sets the store and the
// sinks no deadline.
func (m *master) cutOff() {
	m.scheduler.Drain()
	m.sendAll(protocol.Halt{Within: clock.Kill}, working)
	m.until(func() bool { return m.givenUp() || m.quiet() })
}

// quiet reports whether no worker owes a result.
func (m *master) quiet() bool { return m.scheduler.Settled() && m.step == nil }

// watchDriver takes the driver's requests, and reports whether there were any.
func (m *master) watchDriver() (moved bool) {
	if m.driver == nil || m.scheduler == nil || m.stopping || m.complete {
		return false
	}
	for !m.limited && m.unblock() && len(m.driver.Requests) > 0 {
		r := <-m.driver.Requests
		moved, r.Left = true, len(r.Tasks)
		n := int64(len(r.Tasks))
		if m.Limit > 0 && m.toRun+n > m.Limit && n > 0 && (!r.Team || m.toRun > 0) { // a step cannot be split
			if m.limited, n = true, max(0, m.Limit-m.toRun); r.Team {
				break
			}
		}
		switch m.toRun += n; {
		case r.Piece != nil:
			m.blocking = r
			m.deliver(*r.Piece, r.Obsolete)
		case r.Team:
			m.blocking = r
		default:
			m.pending = append(m.pending, r)
			m.scheduler.Add(n)
		}
	}
	return moved
}

// unblock moves the blocking request on, and reports whether there is none any more.
func (m *master) unblock() bool {
	r := m.blocking
	switch {
	case r == nil:
		return true
	case r.Team && r.Left > 0:
		// A step needs every worker. Its results bring no credit, so it waits for room first.
		if m.quiet() && m.scheduler.Queued() < m.plan.Queue/2 {
			m.beginStep(1)
		}
		return false
	case r.Piece != nil && len(m.awaited) > 0 && m.deliveryErr == nil:
		return false
	case r.Piece != nil && m.deliveryErr != nil:
		// Later tasks would run without their data on some hosts.
		m.stopWithGrace(event.ExitGaveUp, m.deliveryErr.Error())
		r.Err = m.deliveryErr
	}
	close(r.Done)
	m.blocking = nil
	return r.Err == nil
}

// nextDriven returns the next task that the scheduler was told of, and its round.
func (m *master) nextDriven() (*campaign.DrivenTask, *campaign.Request) {
	r := m.pending[0]
	t := &r.Tasks[m.taken]
	if m.taken++; m.taken == len(r.Tasks) {
		m.pending[0], m.pending, m.taken = nil, m.pending[1:], 0
	}
	return t, r
}

// judgeDriver sets the exit code and message of a driver that has returned by itself.
func (m *master) judgeDriver(o *event.Outcome) {
	if err := m.driver.Err; err != nil && m.deliveryErr != nil && errors.Is(err, m.deliveryErr) {
		o.Code, o.Message = event.ExitGaveUp, err.Error()
	} else if err != nil {
		o.Code, o.Message = event.ExitFailed, fmt.Sprintf("the driver failed: %v", err)
	}
}

func (m *master) renumberDriven(ctx context.Context) {
	if m.driver == nil {
		return
	}
	if err := m.driver.Renumber(ctx, m.campaign.Owner, m.complete && m.driver.Err == nil); err != nil {
		m.notice(fmt.Sprintf("the results are stored, but their positions and total are not up to date: %v", err))
	}
}
