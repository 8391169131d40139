package master

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/farmrun/farmrun/internal/campaign"
	"github.com/farmrun/farmrun/internal/clock"
	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/output"
	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/master/internal/shutdown"
)

const causesShown = 5

var outcomeWords = map[int]string{
	event.ExitDone: "done", event.ExitFailed: "done, with failures", event.ExitRefused: "refused",
	event.ExitGaveUp: "gave up", event.ExitStopped: "stopped", event.ExitShared: "left the rest to others",
}

// A closing is the slow end of a run. It has copies of all that the loop may still change.
type closing struct {
	*opened
	ending    shutdown.Ending
	progress  store.Progress
	reachable bool             // the store
	driver    *campaign.Driver // nil without one
	complete  bool             // the driver went to its end
	notice    func(string)
}

// closer returns the work that closes the campaign, if it was opened, and hands on the outcome.
func (m *master) closer() func() {
	end := func(o event.Outcome) {
		m.reporter.close()
		m.options.Ended(o)
	}
	cause := m.shutdown.Cause()
	if m.opened == nil {
		return func() { end(shutdown.NotOpened(cause, m.opening.err)) }
	}
	written, summary := m.storage.state, m.summary()
	c := &closing{
		opened: m.opened, progress: m.storedProgress(summary.Seconds), reachable: written.err == nil, notice: m.notice,
		ending: shutdown.Ending{
			Summary: summary, Cause: cause, Config: m.plan.Operands(), Driven: m.plan.Driven(), Unfinished: true,
			StoreError: m.storage.explain(cause, m.plan.Show), Unstored: written.spooled + written.lost, RanEarlier: m.campaign.RanInCall,
		},
	}
	if remaining := m.campaign.Remaining; remaining != nil {
		c.ending.Unfinished = summary.Ran < remaining.Len
	}
	if m.plan.Joined {
		c.ending.Unfinished = true // until it is counted
		c.ending.Shared = m.campaign.Remaining.Len == 0 || !m.options.Resume.OpenOnly && (m.options.Limit == 0 || m.tasks.settled < m.options.Limit)
	}
	if m.rounds != nil {
		c.driver = m.rounds.driver
	}
	if m.rounds != nil && m.rounds.complete {
		c.ending.Unfinished, c.ending.DriverError = false, c.driver.Err
		c.ending.SharingError = m.sharing.err != nil && errors.Is(c.driver.Err, m.sharing.err)
		c.complete = c.driver.Err == nil
	}
	ctx := m.storage.ctx
	return func() { end(c.close(ctx)) }
}

// close waits for the sinks, gives the campaign up, and says how the run ended.
func (c *closing) close(ctx context.Context) event.Outcome {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if !c.reachable {
		cancel()
	}
	alone := true
	if c.plan.Joined {
		alone = c.leave(ctx)
	} else {
		c.ending.SinkError = c.followers.Finish(ctx)
	}
	c.ending.SinkFailed = errors.Is(c.ending.SinkError, output.ErrSinkFailed)
	c.ending.Advanced = c.ending.Unfinished && c.campaign.CheckpointsAdvanced()
	o := c.ending.Outcome()
	o.Where = c.where()
	c.campaign.Owner.Report(c.progress)
	ctx, cancel = context.WithTimeout(ctx, clock.Silence)
	defer cancel()
	if c.reachable && alone {
		c.renumber(ctx)
		c.campaign.RemoveUnfinished()
	}
	if c.reachable && o.Failed > 0 {
		o.Causes, _ = c.campaign.Store.Causes(ctx, causesShown) // the outcome stands without them
		c.plan.ShowFolders(o.Causes)
	}
	c.campaign.Close(ctx, outcomeWords[o.Code])
	return o
}

// leave counts what all joined runs have stored, waits for the sinks, and reports whether this run was the last.
func (c *closing) leave(ctx context.Context) (last bool) {
	s, err := c.campaign.Stand(ctx)
	counted, complete := err == nil, err == nil && c.campaign.Left(s) == 0
	if complete {
		c.followers.Complete()
	}
	e := &c.ending
	e.SinkError = c.followers.Finish(ctx)
	if !counted {
		e.Cause = cmp.Or(e.Cause, &shutdown.Cause{Code: event.ExitStopped, Reason: err.Error(), Relaunch: true})
		return false
	}
	s, err = c.campaign.Leave(ctx, s)
	e.Summary.Done, e.Summary.Failed, e.Summary.Blocked = s.Done, s.Failed, s.Blocked
	e.Unfinished = c.campaign.Left(s) > 0
	// The sinks have not waited for a campaign that has become complete since.
	if err == nil && e.Shared && e.Cause == nil && (s.Missed || !e.Unfinished && !complete && len(c.plan.Sinks) > 0) {
		e.Unfinished, e.Cause = true, &shutdown.Cause{Code: event.ExitStopped, Reason: "the other runs have ended, and left work", Relaunch: true}
	}
	return s.Last
}

func (c *closing) renumber(ctx context.Context) {
	if c.driver == nil {
		return
	}
	if err := c.driver.Renumber(ctx, c.campaign.Owner, c.complete); err != nil {
		c.notice(fmt.Sprintf("the results are stored, but their positions and total are not up to date: %v", err))
	}
}

func (c *closing) where() string {
	var names []string
	for _, table := range c.campaign.Owner.Campaign().Tables {
		names = append(names, table.Name)
	}
	if len(names) == 1 {
		return fmt.Sprintf("table %s in %s", names[0], c.campaign.Store)
	}
	return fmt.Sprintf("tables %s in %s", strings.Join(names, ", "), c.campaign.Store)
}
