package master

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/farmrun/farmrun/internal/clock"
	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/task"
)

const stalledShown = 5

// A stallWatch notices when no result has come for unusually long.
type stallWatch struct {
	movedAt  time.Duration   // when a result last came
	beganAt  []time.Duration // when each slot last began a task, as far as the master knows
	reported time.Duration   // the length of stall that was last reported
}

func newStallWatch(slots int, now time.Duration) stallWatch {
	return stallWatch{movedAt: now, beganAt: make([]time.Duration, slots)}
}

func (w *stallWatch) moved(now time.Duration)           { w.movedAt = now }
func (w *stallWatch) began(slot int, now time.Duration) { w.beganAt[slot] = now }

func (w *stallWatch) resultFrom(slot int, now time.Duration) {
	w.moved(now)
	w.began(slot, now)
}

// due returns the length of a stall when it begins, and again each time that it has doubled.
func (w *stallWatch) due(now, meanTask time.Duration) (quiet time.Duration, ok bool) {
	quiet = now - w.movedAt
	if quiet < max(clock.Stall, 3*meanTask) {
		w.reported = 0
		return 0, false
	}
	if quiet < 2*w.reported {
		return 0, false
	}
	w.reported = quiet
	return quiet, true
}

// reportStall says who waits for whom.
func (m *master) reportStall(now time.Time) {
	quiet, due := m.stall.due(m.now, m.scheduler.Mean())
	if !due {
		return
	}
	if waits := slices.Concat(m.storeWaits(now), m.taskWaits(now), m.driverWaits(now)); len(waits) > 0 {
		m.notice(fmt.Sprintf("no task has finished for %s:\n  %s", event.Duration(quiet), strings.Join(waits, "\n  ")))
	}
}

func since(now time.Time, d time.Duration) string {
	return fmt.Sprintf("since %s (%s)", now.Add(-d).Format(time.TimeOnly), event.Duration(d))
}

func (m *master) storeWaits(now time.Time) (waits []string) {
	switch w := &m.storage.state; {
	case w.away != nil:
		waits = append(waits, fmt.Sprintf("the master waits for the store %s: %v", since(now, now.Sub(w.awaySince)), w.away))
	case !w.busySince.IsZero():
		waits = append(waits, "the master waits for a commit "+since(now, now.Sub(w.busySince)))
	}
	if n := m.scheduler.Waiters(); n > 0 {
		waits = append(waits, "the results of "+event.Count(n, "slot")+" wait for the store")
	}
	return waits
}

// runningSlots returns the slots that are inside a task, the earliest to begin first, and the task of each.
func (m *master) runningSlots() (slots []int, tasks map[int]int64) {
	tasks = m.scheduler.Oldest()
	maps.DeleteFunc(tasks, func(slot int, _ int64) bool {
		_, waiting := m.scheduler.Held(slot)
		return waiting
	})
	return slices.SortedFunc(maps.Keys(tasks), func(a, b int) int { return cmp.Or(cmp.Compare(m.stall.beganAt[a], m.stall.beganAt[b]), a-b) }), tasks
}

func (m *master) taskWaits(now time.Time) (waits []string) {
	slots, tasks := m.runningSlots()
	for _, slot := range slots[:min(len(slots), stalledShown)] {
		rank, _ := m.slots.place(slot)
		if silence := m.now - m.workers.Worker(rank).HeardAt; silence > 3*clock.Heartbeat {
			waits = append(waits, fmt.Sprintf("the master waits for %s, which is silent %s", m.workers.Name(rank), since(now, silence)))
		} else {
			function, params := m.describe(tasks[slot])
			waits = append(waits, fmt.Sprintf("%s waits for the task %s(%s) %s", m.workers.Name(rank), function, params, since(now, m.now-m.stall.beganAt[slot])))
		}
	}
	if more := len(slots) - stalledShown; more > 0 {
		waits = append(waits, "and "+event.Count(more, "more running task"))
	}
	if hinter, ok := m.plan.Spec.(task.Hinter); ok && len(slots) > 0 {
		waits = append(waits, hinter.StallHint())
	}
	return waits
}

func (m *master) driverWaits(now time.Time) []string {
	switch r := m.rounds; {
	case r == nil:
	case r.step != nil:
		return []string{fmt.Sprintf("the team step %s waits %s for %s, the first on %s", m.plan.Signatures[r.blocking.Function].Function,
			since(now, m.now-r.step.began), event.Count(r.step.left, "member"), m.workers.Name(slices.Index(r.step.ended, false)+1))}
	case len(m.sharing.awaited) > 0:
		return []string{"shared data has yet to reach " + m.workers.Name(m.sharing.awaited[0])}
	case r.blocking == nil && m.scheduler.Settled():
		return []string{"the workers wait for the driver " + since(now, m.now-m.stall.movedAt)}
	}
	return nil
}

// describe names an open task by its function and its first parameters.
func (m *master) describe(number int64) (function string, params store.Fields) {
	const most = 32
	t := m.tasks.get(number)
	signature := m.plan.Signatures[t.Function]
	for i, v := range t.Params.Items() {
		if i < min(most, len(signature.Params)) { // a stage's input follows them
			params = params.With(signature.Params[i].Name, v)
		}
	}
	for name, v := range t.Params.Entries() {
		if len(params) < most {
			params = params.With(string(name), v)
		}
	}
	return signature.Function, params.WithReplicate(t.Replicate)
}
