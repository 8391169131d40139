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
	"github.com/farmrun/farmrun/internal/protocol"
	"github.com/farmrun/farmrun/internal/value"
)

const stalledShown = 5

// watchStall says who waits for whom when no result has come for unusually long, and again
// each time that time has doubled.
func (m *master) watchStall(now time.Time) {
	if m.scheduler == nil {
		return
	}
	quiet := m.now - m.movedAt
	if quiet < max(clock.Stall, 3*m.scheduler.Mean()) {
		m.stallAt = 0
		return
	}
	if quiet < 2*m.stallAt {
		return
	}
	m.stallAt = quiet
	if waits := slices.Concat(m.storeWaits(now), m.taskWaits(now), m.driverWaits(now)); len(waits) > 0 {
		m.notice(fmt.Sprintf("no task has finished for %s:\n  %s", event.Duration(quiet), strings.Join(waits, "\n  ")))
	}
}

func since(now time.Time, d time.Duration) string {
	return fmt.Sprintf("since %s (%s)", now.Add(-d).Format(time.TimeOnly), event.Duration(d))
}

func (m *master) storeWaits(now time.Time) (waits []string) {
	switch w := &m.written; {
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

func (m *master) taskWaits(now time.Time) (waits []string) {
	oldest := m.scheduler.Oldest()
	maps.DeleteFunc(oldest, func(slot int, _ int64) bool {
		_, waiting := m.scheduler.Held(slot)
		return waiting
	})
	slots := slices.SortedFunc(maps.Keys(oldest), func(a, b int) int { return cmp.Or(cmp.Compare(m.slotSince[a], m.slotSince[b]), a-b) })
	for _, slot := range slots[:min(len(slots), stalledShown)] {
		rank, _ := m.placeOf(slot)
		if silence := m.now - m.workers[rank].heard; silence > 3*clock.Heartbeat {
			waits = append(waits, fmt.Sprintf("the master waits for %s, which is silent %s", m.name(rank), since(now, silence)))
		} else {
			waits = append(waits, fmt.Sprintf("%s waits for the task %s %s", m.name(rank), m.describe(oldest[slot]), since(now, m.now-m.slotSince[slot])))
		}
	}
	if more := len(slots) - stalledShown; more > 0 {
		waits = append(waits, "and "+event.Count(more, "more running task"))
	}
	return waits
}

func (m *master) driverWaits(now time.Time) []string {
	switch {
	case m.step != nil:
		member := slices.IndexFunc(m.step.results, func(result []byte) bool { return result == nil })
		return []string{fmt.Sprintf("the team step %s waits %s for %s, the first on %s",
			m.plan.Signatures[m.blocking.Function].Function, since(now, m.now-m.step.began), event.Count(m.step.left, "member"), m.name(member+1))}
	case len(m.awaited) > 0:
		return []string{"shared data has yet to reach " + m.name(slices.Min(slices.Collect(maps.Keys(m.awaited))))}
	case m.driver != nil && m.blocking == nil && m.scheduler.Settled():
		return []string{"the workers wait for the driver " + since(now, m.now-m.movedAt)}
	}
	return nil
}

// describe names an open task by its function and parameters.
func (m *master) describe(number int64) string {
	var t protocol.Task
	t.Read(m.open.Get(number).task)
	signature := m.plan.Signatures[t.Function]
	var params []string
	add := func(name string, v value.Value) { params = append(params, fmt.Sprintf("%s=%.60s", name, v)) }
	for i, v := range t.Params.Items() {
		add(signature.Params[i].Name, v)
	}
	for name, v := range t.Params.Entries() {
		add(string(name), v)
	}
	if t.Replicate > 0 {
		params = append(params, fmt.Sprintf("_replicate=%d", t.Replicate))
	}
	return signature.Function + "(" + strings.Join(params, " ") + ")"
}
