package campaign

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/farmrun/farmrun/internal/clock"
	"github.com/farmrun/farmrun/internal/store"
)

// A Member is a joined run's part in its group. Its goroutine keeps the leases in the store in step
// with what the master asks for, so that the master never waits.
type Member struct {
	group    store.Group
	taker    taker
	hasSinks bool
	notice   func(string)
	changed  func() // tells the master to Collect

	// These belong to the goroutine.
	known       spans           // this run's entry in Held, as last read or written with success
	retryBefore time.Time       // failures from before it are yet to be reopened
	retryUntil  time.Time       // it waits so long for other runs to release them
	pulses      map[int64]int64 // of the others, when this run ran out of tasks

	wake   chan struct{}
	cancel context.CancelFunc
	done   chan struct{}

	mu sync.Mutex
	asked
	found
}

// A Demand is what a master wants. Its numbers count all tasks since the run began, less those given back.
type Demand struct {
	Least   int64 // would keep every slot busy
	Most    int64 // would also fill its reserve
	Sample  int64 // if not 0, the next lease is to be of so many tasks from all over the sweep
	Leaving bool  // it is stopping
	Settled bool  // the run has no task left
}

// asked is what others have left for the goroutine.
type asked struct {
	demand           Demand
	stored, unwanted spans // of the leased tasks, in no order
	cursors          map[string]int64
	blocked          bool // a commit has waited for a lock in vain
	waiting          bool // for its turn to feed the sinks
}

// found is what the goroutine has left for others.
type found struct {
	leased    []lease // not yet collected
	total     int64   // as a Demand counts
	sampled   bool
	exhausted bool // nothing is left for this run, and every other has shown since that it lives
	lastSeq   int64
	sureUntil time.Time // no other run can take this one for dead before then
	feeding   bool
	saved     map[string]int64 // cursors
	err       error            // of the last step
	errSince  time.Time
}

// A lease is tasks in the order in which they are to run.
type lease struct {
	span
	retried bool // the store may hold failures of them
}

func (m *Member) start() {
	var ctx context.Context
	ctx, m.cancel = context.WithCancel(context.Background())
	m.done = make(chan struct{})
	go func() {
		defer close(m.done)
		for ctx.Err() == nil {
			select {
			case <-m.wake:
			case <-time.After(m.interval()):
			case <-ctx.Done():
				return
			}
			_ = m.update(ctx) // Collect tells
		}
	}()
}

func (m *Member) stop() {
	m.cancel()
	<-m.done
}

func (m *Member) interval() time.Duration {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.err == nil && (m.demand.Settled && !m.exhausted || m.waiting && !m.feeding) {
		return clock.Heartbeat / 40
	}
	return clock.Heartbeat / 2
}

// change alters what is asked, and has the goroutine look at once.
func (m *Member) change(change func()) {
	m.mu.Lock()
	change()
	m.mu.Unlock()
	select {
	case m.wake <- struct{}{}:
	default:
	}
}

// update takes steps until one meets no other run's change.
func (m *Member) update(ctx context.Context) error {
	for tries := 1; ; tries++ {
		again, err := m.step(ctx)
		m.mu.Lock()
		if m.err == nil {
			m.errSince = time.Now()
		}
		m.err = err
		m.mu.Unlock()
		if err != nil || !again {
			return err
		}
		time.Sleep(rand.N(time.Duration(min(tries, 50)) * time.Millisecond))
	}
}

func (m *Member) read(ctx context.Context) (g store.GroupState, l leases, err error) {
	g, err = m.group.Look(ctx)
	if err != nil {
		return g, l, err
	}
	if len(g.Leases) > 0 {
		if err := json.Unmarshal(g.Leases, &l); err != nil {
			return g, l, fmt.Errorf("the campaign's row in farmrun_leases is damaged (%w); stop its runs, and delete that row", err)
		}
	}
	if l.Held == nil {
		l.Held = map[int64]spans{}
	}
	if l.Cursors == nil {
		l.Cursors = map[string]int64{}
	}
	return g, l, nil
}

// look reads the leases, and notes until when this run is sure of its own.
func (m *Member) look(ctx context.Context) (store.GroupState, leases, error) {
	began := time.Now()
	g, l, err := m.read(ctx)
	if err != nil {
		return g, l, err
	}
	own, isMember := g.Members[m.taker.run]
	m.mu.Lock()
	defer m.mu.Unlock()
	m.feeding, m.saved, m.lastSeq = isMember && l.Feeder == m.taker.run, maps.Clone(l.Cursors), g.LastSeq
	if !isMember {
		return g, l, store.ErrExpelled
	}
	m.sureUntil = began.Add(store.Doubt*5/6 - own.Silent)
	return g, l, nil
}

// step reads the leases, changes them, and writes them back unless another run has been quicker.
func (m *Member) step(ctx context.Context) (again bool, err error) {
	m.mu.Lock()
	a, total, sampled := m.asked, m.total, m.sampled
	a.cursors = maps.Clone(a.cursors)
	if len(m.leased) > 0 { // the master has yet to see them
		a.demand = Demand{}
	}
	m.mu.Unlock()
	g, l, err := m.look(ctx)
	if err != nil {
		return false, err
	}
	run := m.taker.run
	adopted := l.Held[run].minus(m.known) // the reply to an earlier Swap was lost
	l.release(run, slices.Clone(a.stored).merged(), slices.Clone(a.unwanted).merged())
	awaits, err := m.reclaim(ctx, g, &l)
	if err != nil {
		return false, err
	}
	total += adopted.size()
	var reopened, fresh spans
	if d := a.demand; d.Sample > 0 && !sampled {
		fresh = l.takeSample(&m.taker, d.Sample)
	} else if d.Most > total {
		n := max(d.Least-total, l.fairShare(&m.taker, d.Most-total, len(g.Members)))
		reopened = l.takeOpen(&m.taker, n)
		fresh = l.takeFresh(&m.taker, 0, n-reopened.size())
	}
	if feeder, isMember := g.Members[l.Feeder]; m.hasSinks && (!isMember || feeder.Lapsed) {
		l.Feeder = run
	}
	l.Leaving = slices.DeleteFunc(l.Leaving, func(run int64) bool { return l.Held[run] == nil })
	if a.demand.Leaving && l.Held[run] != nil && !slices.Contains(l.Leaving, run) {
		l.Leaving = append(l.Leaving, run)
	}
	for key, seq := range a.cursors {
		l.Cursors[key] = max(l.Cursors[key], seq)
	}
	if text, _ := json.Marshal(l); string(text) != string(g.Leases) { // of numbers
		swapped, err := m.group.Swap(ctx, g.Version, text)
		if err != nil || !swapped {
			return true, err
		}
	}
	m.known = l.Held[run]
	if !awaits {
		m.retryBefore = time.Time{}
	}
	got := adopted.size() + reopened.size() + fresh.size()
	idle := got == 0 && !awaits && a.demand.Least > total
	m.mu.Lock()
	m.stored, m.unwanted = m.stored[len(a.stored):], m.unwanted[len(a.unwanted):]
	m.grant(slices.Concat(adopted, reopened), true)
	m.grant(fresh, false)
	m.sampled, m.feeding, m.saved, m.blocked = sampled || a.demand.Sample > 0, l.Feeder == run, l.Cursors, false
	m.exhausted = m.othersLive(g, idle && a.demand.Settled && len(l.Leaving) == 0)
	m.mu.Unlock()
	m.changed()
	return m.dealWithSilent(ctx, g, idle, a.blocked)
}

func (m *Member) grant(tasks spans, retried bool) {
	for _, s := range tasks {
		m.leased, m.total = append(m.leased, lease{s, retried}), m.total+s.to-s.from
	}
}

// reclaim opens the tasks of runs that are members no more, and the failures that this run is to try again.
// What it reads of the rows holds for as long as the leases are unchanged. A run releases a failure a
// moment after storing it, and awaits says that one is still to come.
func (m *Member) reclaim(ctx context.Context, g store.GroupState, l *leases) (awaits bool, err error) {
	for run, held := range l.Held {
		if _, isMember := g.Members[run]; isMember {
			continue
		}
		stored, err := m.group.StoredBy(ctx, run)
		if err != nil {
			return false, err
		}
		l.release(run, spansOf(stored), held)
	}
	if m.retryBefore.IsZero() {
		return false, nil
	}
	positions, err := m.group.FailedBefore(ctx, m.retryBefore)
	failed := spansOf(positions)
	for run, held := range l.Held {
		awaits = awaits || run != m.taker.run && failed.minus(held).size() < failed.size()
	}
	l.reopen(failed)
	return awaits && time.Now().Before(m.retryUntil), err
}

// othersLive reports whether each other run has shown a sign of life since this one was first found with nothing to do.
func (m *Member) othersLive(g store.GroupState, nothingToDo bool) bool {
	if !nothingToDo {
		m.pulses = nil
		return false
	}
	if m.pulses == nil {
		m.pulses = map[int64]int64{}
		for run, other := range g.Members {
			m.pulses[run] = other.Pulse
		}
	}
	for run, other := range g.Members {
		if run != m.taker.run && (other.Lapsed || other.Pulse == m.pulses[run]) {
			return false
		}
	}
	return true
}

// dealWithSilent takes a lapsed run's tasks only when there are no others. Until then it may come back, and has lost nothing.
func (m *Member) dealWithSilent(ctx context.Context, g store.GroupState, idle, blocked bool) (expelled bool, err error) {
	for run, other := range g.Members {
		switch {
		case run == m.taker.run:
		case other.Lapsed && idle:
			m.notice(fmt.Sprintf("run %d has fallen silent; its tasks go to others", run))
			expelled, err = true, errors.Join(err, m.group.Expel(ctx, run))
		case other.Silent > store.Doubt && blocked:
			err = errors.Join(err, m.group.Disconnect(ctx, run))
		}
	}
	return expelled, err
}
