package master

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/farmrun/farmrun/internal/clock"
	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/output"
)

const causesShown = 5

func (m *master) summary() event.Summary {
	before, stored := m.campaign.Counts, m.written.stored
	s := event.Summary{
		Total: m.plan.Sweep.Len(), Done: before.Done + stored.results, Failed: before.Failed - stored.retried + stored.failures,
		Ran: stored.results + stored.failures, Workers: len(m.workers) - 1, Relays: m.relays, Transport: m.Transport,
	}
	if d := m.driver; d != nil {
		s.Total, s.Done, s.Failed = d.Total.Load(), d.Done.Load()+stored.results, d.Failed.Load()+stored.failures
	} else if m.plan.Driven() {
		s.Total = s.Done + s.Failed
	}
	if s.Ran > 0 {
		s.Seconds = m.written.lastCommit.Sub(m.firstDispatch).Seconds()
	}
	return s
}

// finish waits for the sinks, gives the campaign up, and says how the run ended.
func (m *master) finish() event.Outcome {
	m.scheduler = nil
	o := event.Outcome{Summary: m.summary(), Where: m.where(), Relaunch: m.relaunch}
	reachable := m.written.err == nil
	ctx, cancel := context.WithCancel(m.finishing)
	defer cancel()
	if !reachable {
		cancel()
	}
	var sinks error
	m.meanwhile(func() { sinks = m.followers.Finish(ctx, nil) })
	m.judge(&o, sinks)
	m.campaign.Owner.Report(m.stored(o.Seconds))
	m.meanwhile(func() {
		ctx, cancel := context.WithTimeout(ctx, clock.Silence)
		defer cancel()
		if reachable {
			m.renumberDriven(ctx)
			sweepFolders(m.plan, m.notice)
		}
		if o.Failed > 0 && reachable {
			o.Causes, _ = m.campaign.Store.Causes(ctx, causesShown) // the outcome stands without them
		}
		m.campaign.Close(ctx, outcomeWords[o.Code])
	})
	return o
}

var outcomeWords = map[int]string{
	event.ExitDone: "done", event.ExitFailed: "done, with failures", event.ExitRefused: "refused",
	event.ExitGaveUp: "gave up", event.ExitStopped: "stopped",
}

func (m *master) where() string {
	var names []string
	for _, table := range m.campaign.Owner.Campaign().Tables {
		names = append(names, table.Name)
	}
	if len(names) == 1 {
		return fmt.Sprintf("table %s in %s", names[0], m.campaign.Store)
	}
	return fmt.Sprintf("tables %s in %s", strings.Join(names, ", "), m.campaign.Store)
}

// judge sets the exit code and the message.
func (m *master) judge(o *event.Outcome, sinks error) {
	const again = "; run the same command again to go on"
	unfinished := !m.complete
	if todo := m.campaign.Remaining; todo != nil {
		unfinished = o.Ran < todo.Len
	}
	switch {
	case m.written.err != nil && (m.written.spooled > 0 || m.written.lost > 0 || unfinished):
		o.Code, o.Message = cmp.Or(m.code, event.ExitGaveUp), m.storeTrouble()
	case unfinished && m.walltime && o.Ran == 0:
		o.Code, o.Message = event.ExitGaveUp, event.NothingFinished
		o.NoneFinished = true
	case unfinished && m.stopping:
		if o.Code, o.Message = m.code, m.reason; o.Code == event.ExitStopped && !m.relaunch {
			o.Message += again
		}
	case unfinished:
		o.Code, o.Message = event.ExitStopped, fmt.Sprintf("stopped after %s (--limit); run again to go on", event.Count(o.Ran, "task"))
	case m.driver != nil:
		m.judgeDriver(o)
	case o.Failed > 0:
		o.Code = event.ExitFailed
		o.Message = fmt.Sprintf("`farmrun export --failed %s` lists the failures, and --retry-failed runs them again", m.plan.Show(m.plan.Path))
	}
	if !unfinished {
		o.Relaunch = false
	}
	if sinks == nil || m.written.err != nil {
		return
	}
	o.Message = strings.TrimSpace(o.Message + "\n" + sinks.Error())
	if !unfinished && errors.Is(sinks, output.ErrSinkFailed) {
		o.Code = event.ExitFailed
	} else if !unfinished {
		o.Code = event.ExitStopped
	}
}

func (m *master) storeTrouble() string {
	w := m.written
	text := w.err.Error()
	if errors.Is(w.err, errOutOfTime) {
		if text = m.reason + ", and " + text; w.away != nil {
			text += fmt.Sprintf(" (%v, since %s)", w.away, w.awaySince.Format(time.TimeOnly))
		}
	}
	if w.spooled > 0 {
		text += fmt.Sprintf(". %s safe in %s; run the same command again to store them", event.Count(w.spooled, "result"), m.plan.Show(m.writer.spool.Path()))
	}
	if w.lost > 0 {
		text += fmt.Sprintf(". %s could not be kept, and will run again", event.Count(w.lost, "finished task"))
	}
	return text
}
