package master

import (
	"fmt"
	"slices"
	"time"

	"github.com/farmrun/farmrun/internal/campaign"
	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/protocol"
	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/value"
	"github.com/farmrun/farmrun/master/internal/paged"
	"github.com/farmrun/farmrun/master/internal/scheduler"
)

// A ledger holds the content of the open tasks, whose whereabouts the scheduler holds.
type ledger struct {
	toRun     int64
	open      paged.Table[entry]
	arena     arena
	assigned  []byte            // the batch that is being sent
	failures  map[int64]failure // the last failed attempt of each open task that has one
	lastError map[string]string // on each host

	firstDispatch time.Time
	settled       int64 // tasks queued as results or failures
	failed        int64
	movedAt       time.Duration   // when a result last came
	slotSince     []time.Duration // when each slot last began a task, as far as the master knows
}

type entry struct {
	task     []byte // as it is sent
	block    *block
	position int64
	retried  bool
	outcome  *campaign.Outcome // where a driver waits for it
	round    *campaign.Request
}

type failure struct {
	rank   int
	result []byte
}

func (m *master) apply(effects []scheduler.Effect) {
	for i := range effects {
		switch e := &effects[i]; e.Kind {
		case scheduler.Assign:
			if err := m.assign(e); err != nil {
				m.stopAtOnce(event.ExitGaveUp, err.Error())
				m.scheduler, m.unaccounted = nil, true
				return
			}
		case scheduler.Recall:
			rank, slot := m.placeOf(e.Slot)
			m.send(rank, protocol.Recall{Slot: slot, Most: e.Most})
		case scheduler.Fail:
			m.fail(e.Task, e.Most)
		case scheduler.SetAside:
			m.notice(fmt.Sprintf("host %s fails tasks that other hosts can run, and is set aside. Its last error: %s",
				m.hosts[e.Host], m.lastError[m.hosts[e.Host]]))
		case scheduler.Restore:
			m.notice(fmt.Sprintf("host %s is in use again", m.hosts[e.Host]))
		}
	}
	if m.scheduler.Hopeless() {
		m.stopWithGrace(event.ExitGaveUp, fmt.Sprintf("gave up, because the first %d tasks all failed; mend the cause and run again with --retry-failed", openingTasks))
	}
}

func (m *master) dispatched() {
	if m.firstDispatch.IsZero() {
		m.firstDispatch, m.movedAt = time.Now(), m.now
	}
}

func (m *master) assign(e *scheduler.Effect) error {
	m.dispatched()
	rank, slot := m.placeOf(e.Slot)
	head := protocol.Encode(protocol.Assign{Slot: slot, Credit: e.Credit, Mean: m.scheduler.Mean()}, 0)
	tasks := m.assigned[:0]
	for _, number := range e.Tasks {
		task, err := m.task(number)
		if err != nil {
			return err
		}
		if len(tasks) > 0 && len(tasks)+len(task) > longestAssign {
			m.Endpoint.SendCopy(rank, head, tasks)
			tasks = tasks[:0]
		}
		if len(task) > longestAssign {
			m.Endpoint.SendCopy(rank, head, task)
		} else {
			tasks = append(tasks, task...)
		}
	}
	m.Endpoint.SendCopy(rank, head, tasks)
	m.assigned = tasks
	if held, _ := m.scheduler.Held(e.Slot); held == len(e.Tasks) {
		m.slotSince[e.Slot] = m.now
	}
	return nil
}

// longestAssign keeps a batch within one packet, so that a worker can start on its first
// tasks while the rest are on their way.
const longestAssign = 192 << 10

// task returns a task as it is to be sent now.
func (m *master) task(number int64) ([]byte, error) {
	if number == m.open.Added() {
		return m.generate()
	}
	task := m.open.Get(number).task
	protocol.SetAttempt(task, m.scheduler.Attempt(number))
	return task, nil
}

// generate makes the next task. Until now it took no memory.
func (m *master) generate() ([]byte, error) {
	var next campaign.Task
	t := protocol.Task{Number: m.open.Added(), Attempt: 1, Shares: len(m.files)}
	e := m.open.Add()
	if m.driver != nil {
		driven, round := m.nextDriven()
		next, e.outcome, e.round, t.Function, t.Shares = driven.Task, driven.Outcome, round, round.Function, round.Shares
	} else if err := m.campaign.Remaining.Next(&next); err != nil {
		return nil, err
	}
	t.ID, t.Replicate, t.Params = next.ID, next.Replicate, carried(next.Params)
	e.task, e.block = m.arena.keep(&t)
	e.position, e.retried = next.Position, next.Retried
	return e.task, nil
}

// carried leaves out parameters that no store could hold. The worker fails such a task.
func carried(params value.Value) value.Value {
	if len(params) > store.MaxTaskBytes {
		return protocol.TooLarge
	}
	return params
}

// receive takes a slot's report. It queues the results, which never waits.
func (m *master) receive(rank int, report *protocol.Report, results []byte) (err error) {
	if report.Slot < 0 || report.Slot >= m.plan.Slots {
		return protocol.ErrMalformed
	}
	slot := m.slotOf(rank, report.Slot)
	if len(results) > 0 {
		m.movedAt, m.slotSince[slot] = m.now, m.now
		m.queue.with(func(b *batch) { err = m.receiveResults(b, rank, slot, results) })
	}
	for _, task := range report.Returned {
		if task < 0 {
			m.memberEnded(rank, task, nil)
		} else {
			m.scheduler.Returned(slot, task)
		}
	}
	if report.Stuck {
		m.scheduler.Stuck(slot)
	}
	if report.Recalled {
		m.scheduler.Answered(slot)
	}
	m.scheduler.Reported(slot, report.Wants)
	return err
}

func (m *master) receiveResults(b *batch, rank, slot int, results []byte) (err error) {
	var r protocol.Result
	for len(results) > 0 {
		var encoded []byte
		if encoded, results, err = protocol.Split(results, protocol.ResultHeader); err != nil {
			return err
		}
		r.Read(encoded)
		if _, rest, err := value.Next(r.Body); err != nil || len(rest) > 0 {
			return protocol.ErrMalformed
		}
		charge := protocol.Charge(encoded)
		if r.Number < 0 {
			m.memberEnded(rank, r.Number, encoded)
		} else if r.Status == protocol.Succeeded {
			if attempts := m.scheduler.Succeeded(slot, r.Number, r.Took, charge); attempts > 0 {
				m.settle(b, rank, attempts, &r, charge)
			}
		} else if m.scheduler.Failed(slot, r.Number, r.Took, charge, r.Status == protocol.FailedForGood) {
			if m.failures == nil {
				m.failures, m.lastError = map[int64]failure{}, map[string]string{}
			}
			m.failures[r.Number] = failure{rank, slices.Clone(encoded)}
			m.lastError[m.workers[rank].Host] = store.ReadFailure(r.Body).Error
		}
	}
	return nil
}

func (m *master) fail(number int64, attempts int) {
	f := m.failures[number]
	var r protocol.Result
	r.Read(f.result)
	m.queue.with(func(b *batch) { m.settle(b, f.rank, attempts, &r, protocol.Charge(f.result)) })
	m.countFailure(&r)
}

func (m *master) countFailure(r *protocol.Result) {
	if m.failed++; m.failed == 1 {
		m.notice("a task has failed, and the campaign goes on: " + store.ReadFailure(r.Body).Error)
	}
	m.limitFailures()
}

func (m *master) limitFailures() {
	if n := m.campaign.FailedInCall + m.failed; m.plan.MaxFailures > 0 && n >= m.plan.MaxFailures {
		m.stopWithGrace(event.ExitGaveUp, fmt.Sprintf("gave up after %s (max_failures)", event.Count(n, "failed task")))
	}
}

func record(t *protocol.Task, position int64, retried bool, rank, attempts int, r *protocol.Result) *store.Record {
	out := new(store.Record) // a literal would be built twice over
	out.Started, out.Seconds, out.Rank, out.Attempts = r.Started, float64(r.Took)/1e9, int32(rank), int32(attempts)
	out.ID, out.Position, out.Replicate, out.Function = t.ID, position, t.Replicate, uint16(t.Function)
	out.Failed, out.Retried, out.Params, out.Body = r.Status != protocol.Succeeded, retried, t.Params, r.Body
	return out
}

// settle queues a task's record and closes its entry.
func (m *master) settle(b *batch, rank, attempts int, r *protocol.Result, charge int64) {
	e := m.open.Get(r.Number)
	var t protocol.Task
	t.Read(e.task)
	b.append(record(&t, e.position, e.retried, rank, attempts, r), charge)
	if e.round != nil {
		e.outcome.Set(r.Body, r.Status != protocol.Succeeded)
		if e.round.Left--; e.round.Left == 0 {
			close(e.round.Done)
		}
	}
	m.arena.release(e.block)
	m.open.Remove(r.Number)
	if m.settled++; len(m.failures) > 0 {
		delete(m.failures, r.Number)
	}
}
