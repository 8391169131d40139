package master

import (
	"fmt"
	"math"
	"time"

	"github.com/farmrun/farmrun/internal/clock"
	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/master/internal/membership"
)

const (
	reportEvery = 200 * time.Millisecond
	// runningShown is how many of its running tasks a run records.
	runningShown = 10
)

// A meter measures how fast the run goes, and how much it waits for the store.
type meter struct {
	firstDispatch  time.Time
	reportedAt     time.Duration
	settled        int64   // as of then
	tasks, seconds float64 // decaying sums, whose ratio is the rate

	waitedAt  time.Duration // when a result last waited for room
	storeWait float64       // slot-seconds

	running   []store.RunningTask
	runningAt time.Duration // when they were found, which takes time
}

// measure keeps the rate over the last quarter or so of the run: steady enough for a time
// left where tasks take hours, and quick to settle where they do not.
func (m *meter) measure(step, age, meanTask time.Duration, settled int64, waiters int) {
	keep := math.Exp(-step.Seconds() / max(5*time.Second, age/4, 4*meanTask).Seconds())
	m.tasks = m.tasks*keep + float64(settled-m.settled)
	m.seconds = m.seconds*keep + min(step, age).Seconds()
	m.settled = settled
	m.storeWait += float64(waiters) * step.Seconds()
}

func (m *meter) rate() float64 { return m.tasks / max(m.seconds, 1e-9) }

func (m *master) announce() {
	workers := event.Count(m.workers.Size(), "worker")
	if m.plan.Driven() {
		m.notice(fmt.Sprintf("%s: running the driver on %s", m.plan.Name, workers))
	}
	if m.tasks.wanted == 0 {
		return
	}
	text := fmt.Sprintf("%s: running %s on %s", m.plan.Name, event.Count(m.tasks.wanted, "task"), workers)
	if m.plan.Joined {
		text = fmt.Sprintf("%s: joining as run %d, with %s, to share %s", m.plan.Name, m.campaign.Owner.Run(), workers, event.Count(m.campaign.Remaining.Len, "task"))
	}
	if done := m.campaign.Counts.Done; done > 0 {
		text += fmt.Sprintf("; %s of %s were done before", event.Number(done), event.Number(m.plan.Sweep.Len()))
	}
	m.notice(text)
}

// reportProgress tells the listener, the metrics and the store how the run goes, when that is due.
func (m *master) reportProgress(now time.Time) {
	s := m.scheduler
	if s != nil && s.Waiters() > 0 {
		m.meter.waitedAt = m.now
	}
	step := m.now - m.meter.reportedAt
	if step < reportEvery || m.phase > phaseClosing {
		return
	}
	m.meter.reportedAt = m.now
	if m.opened == nil {
		m.reporter.progress(event.Progress{}) // which says that the master lives
		return
	}
	if s != nil && !m.meter.firstDispatch.IsZero() {
		age := now.Sub(m.meter.firstDispatch)
		m.meter.measure(step, max(age, 0), s.Mean(), m.tasks.settled, s.Waiters())
		p := m.storedProgress(age.Seconds())
		p.Tasks = m.runningTasks()
		m.campaign.Owner.Report(p)
	}
	if s != nil {
		m.reportStall(now)
	}
	p := m.progress()
	if m.metrics != nil {
		m.metrics.Update(p)
	}
	m.reporter.progress(p)
}

func (m *master) storedProgress(seconds float64) store.Progress {
	p := store.Progress{
		Slots: int64(m.slots.count()), Ran: m.tasks.settled, Rate: m.meter.rate(), Seconds: max(seconds, 0), StoreWait: m.meter.storeWait,
		Blocked: m.campaign.Blocked,
	}
	if m.rounds != nil {
		p.Submitted = m.rounds.driver.Total.Load()
	}
	return p
}

// runningTasks returns those that have run longest, as they were at most half a heartbeat ago.
func (m *master) runningTasks() []store.RunningTask {
	if m.meter.running != nil && m.now-m.meter.runningAt < clock.Heartbeat/2 {
		return m.meter.running
	}
	m.meter.running, m.meter.runningAt = []store.RunningTask{}, m.now
	slots, tasks := m.runningSlots()
	for _, slot := range slots[:min(len(slots), runningShown)] {
		t := store.RunningTask{Seconds: (m.now - m.stall.beganAt[slot]).Seconds()}
		t.Rank, _ = m.slots.place(slot)
		t.Host = m.workers.Worker(t.Rank).Host
		t.Function, t.Params = m.describe(tasks[slot])
		if m.rounds == nil {
			t.Function = ""
		}
		m.meter.running = append(m.meter.running, t)
	}
	return m.meter.running
}

func (m *master) summary() event.Summary {
	before, stored := m.campaign.Counts, m.storage.state.stored
	s := event.Summary{
		Total: m.plan.Sweep.Len(), Done: before.Done + stored.results, Failed: before.Failed - stored.retried + stored.failures,
		Blocked: m.campaign.Blocked, Ran: stored.results + stored.failures, Workers: m.workers.Size(), Transport: m.options.Transport,
	}
	if l := m.leasing; l != nil { // only the closing count is exact
		s.Done = min(s.Total, before.Done+max(stored.results, l.Stored))
		s.Failed, s.Blocked = min(s.Total-s.Done, before.Failed+stored.failures), 0
	}
	if m.layout.Tree != nil {
		s.Relays = m.layout.Tree.RelayCount()
	}
	if m.rounds != nil {
		d := m.rounds.driver
		s.Total, s.Done, s.Failed = d.Total.Load(), d.Done.Load()+stored.results, d.Failed.Load()+stored.failures
	} else if m.plan.Driven() {
		s.Total = s.Done + s.Failed
	}
	if s.Ran > 0 {
		s.Seconds = m.storage.state.lastCommit.Sub(m.meter.firstDispatch).Seconds()
	}
	return s
}

func (m *master) progress() event.Progress {
	w := &m.storage.state
	p := event.Progress{
		Summary: m.summary(), Campaign: m.plan.Name, Run: m.campaign.Owner.Run(), Working: true, Rate: m.meter.rate(),
		LiveWorkers: m.workers.Count(membership.Working), Queue: m.plan.Queue,
		Spooled: w.spooled, Commits: w.commits, CommitTime: w.commitTime, SinkLag: m.followers.Lag(),
	}
	if !m.plan.Driven() && !m.plan.Joined {
		p.ToRun = max(0, m.tasks.wanted-m.tasks.settled)
	}
	if m.scheduler != nil {
		p.Queued = m.scheduler.Queued()
	}
	var lag int64
	for _, n := range p.SinkLag {
		lag = max(lag, n)
	}
	switch {
	case w.away != nil:
		p.State = "the store is away, " + event.Count(w.spooled, "result") + " spooled"
	case w.ended && lag > 0:
		p.State = "waiting for sinks, " + event.Count(lag, "result") + " behind"
	case m.shutdown.Stopping():
		p.State = "stopping"
	case m.meter.waitedAt > 0 && m.now-m.meter.waitedAt < time.Second:
		p.State = "the store is the limit"
	}
	return p
}
