package master

import (
	"fmt"
	"math"
	"time"

	"github.com/farmrun/farmrun/internal/clock"
	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/ui/metrics"
)

const reportEvery = 200 * time.Millisecond

// reporter passes events to the listener from a goroutine of its own, since a terminal or a
// pipe may block and the loop must not.
type reporter struct {
	notices  chan string
	progress chan event.Progress
	quit     chan struct{}
	done     chan struct{}
	metrics  *metrics.Server

	reportedAt time.Duration
	counted    int64   // settled tasks as of then
	tasks      float64 // decaying sums, whose ratio is the rate
	seconds    float64
	waitedAt   time.Duration // when a result last waited for room
	storeWait  float64       // slot-seconds
	stallAt    time.Duration // the length of stall that was last reported
}

func (m *master) startReporter() {
	r, listener := &m.reporter, m.Listener
	r.notices, r.progress = make(chan string, 1024), make(chan event.Progress, 1)
	r.quit, r.done = make(chan struct{}), make(chan struct{})
	go func() {
		defer close(r.done)
		for {
			select {
			case text := <-r.notices:
				listener.Notice(text)
			case p := <-r.progress:
				listener.Progress(p)
			case <-r.quit:
				for len(r.notices) > 0 {
					listener.Notice(<-r.notices)
				}
				return
			}
		}
	}()
}

func (m *master) endReporter() {
	close(m.quit)
	m.until(func() bool { return clock.Closed(m.done) })
}

// notice may be called from any goroutine. It drops what a listener is too slow for.
func (r *reporter) notice(text string) {
	select {
	case r.notices <- text:
	default:
	}
}

func (m *master) announce() {
	if m.plan.Driven() {
		m.notice(fmt.Sprintf("%s: running the driver on %s", m.plan.Name, event.Count(len(m.workers)-1, "worker")))
	}
	if m.toRun == 0 {
		return
	}
	text := fmt.Sprintf("%s: running %s on %s", m.plan.Name, event.Count(m.toRun, "task"), event.Count(len(m.workers)-1, "worker"))
	if done := m.campaign.Counts.Done; done > 0 {
		text += fmt.Sprintf("; %s of %s were done before", event.Number(done), event.Number(m.plan.Sweep.Len()))
	}
	m.notice(text)
}

func (m *master) report(now time.Time) {
	if m.scheduler != nil && m.scheduler.Waiters() > 0 {
		m.waitedAt = m.now
	}
	step := m.now - m.reportedAt
	if step < reportEvery {
		return
	}
	m.reportedAt = m.now
	var p event.Progress
	if m.writer != nil {
		m.measure(step)
		p = m.snapshot()
		m.watchStall(now)
		if m.metrics != nil {
			m.metrics.Update(p)
		}
	}
	select {
	case m.progress <- p:
	default:
	}
}

// measure keeps the rate over the last quarter or so of the run: steady enough for a time
// left where tasks take hours, and quick to settle where they do not.
func (m *master) measure(step time.Duration) {
	if m.scheduler == nil || m.firstDispatch.IsZero() {
		return
	}
	age := time.Since(m.firstDispatch).Seconds()
	keep := math.Exp(-step.Seconds() / max(5, age/4, 4*m.scheduler.Mean().Seconds()))
	m.tasks = m.tasks*keep + float64(m.settled-m.counted)
	m.seconds = m.seconds*keep + min(step.Seconds(), age)
	m.counted = m.settled
	m.storeWait += float64(m.scheduler.Waiters()) * step.Seconds()
	m.campaign.Owner.Report(m.stored(age))
}

func (m *master) rate() float64 { return m.tasks / max(m.seconds, 1e-9) }

func (m *master) stored(seconds float64) store.Progress {
	return store.Progress{
		Slots: int64((len(m.workers) - 1) * m.plan.Slots), Ran: m.settled, Rate: m.rate(), Seconds: seconds, StoreWait: m.storeWait,
	}
}

func (m *master) snapshot() event.Progress {
	w := &m.written
	p := event.Progress{
		Summary: m.summary(), Campaign: m.plan.Name, Run: m.campaign.Owner.Run(), Working: true,
		ToRun: max(0, m.toRun-m.settled), Rate: m.rate(),
		LiveWorkers: m.count(working), Queue: m.plan.Queue, Spooled: w.spooled, Commits: w.commits, CommitTime: w.commitTime,
		SinkLag: m.followers.Lag(),
	}
	if m.driver != nil {
		p.ToRun = 0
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
	case m.stopping:
		p.State = "stopping"
	case m.waitedAt > 0 && m.now-m.waitedAt < time.Second:
		p.State = "the store is the limit"
	}
	return p
}
