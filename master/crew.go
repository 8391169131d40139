package master

import (
	"fmt"
	"slices"
	"time"

	"github.com/farmrun/farmrun/internal/clock"
	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/protocol"
)

// crew is what the master knows of its workers.
type crew struct {
	workers   []worker // by rank; the first is the master's own place, and unused
	hosts     []string
	relays    int
	inState   [states]int
	checkedAt time.Duration
	beatAt    time.Duration
}

type worker struct {
	state state
	protocol.Hello
	heard time.Duration
}

type state uint8

const (
	unheard   state = iota
	greeted         // it said Hello
	preparing       // it was sent Setup or Reset, and owes Ready
	working
	silent // its tasks went to others; it may come back
	unfit  // it will get no task in this run
	gone   // it said Bye
	states
)

func (m *master) setState(rank int, to state) {
	m.inState[m.workers[rank].state]--
	m.inState[to]++
	m.workers[rank].state = to
}

// count returns how many workers are in a state.
func (m *master) count(s state) int {
	if s == unheard { // which nobody was ever set to
		return len(m.workers) - 1 + m.inState[unheard]
	}
	return m.inState[s]
}

func (m *master) send(rank int, msg any) { m.Endpoint.Send(rank, protocol.Encode(msg, 0)) }

func (m *master) sendAll(msg any, to ...state) {
	encoded := protocol.Encode(msg, 0)
	for rank := 1; rank < len(m.workers); rank++ {
		if slices.Contains(to, m.workers[rank].state) {
			m.Endpoint.Send(rank, encoded)
		}
	}
}

// Slots are numbered so that the first slot of every rank comes before any second one.
func (m *master) slotOf(rank, slot int) int { return slot*(len(m.workers)-1) + rank - 1 }
func (m *master) placeOf(slot int) (rank, index int) {
	return slot%(len(m.workers)-1) + 1, slot / (len(m.workers) - 1)
}

func (m *master) slotsOf(rank int) []int {
	slots := make([]int, m.plan.Slots)
	for i := range slots {
		slots[i] = m.slotOf(rank, i)
	}
	return slots
}

func (m *master) name(rank int) string {
	if host := m.workers[rank].Host; host != "" {
		return fmt.Sprintf("rank %d on %s", rank, host)
	}
	return fmt.Sprintf("rank %d", rank)
}

// Heard is part of transport.Handler.
func (m *master) Heard(rank int) {
	w := &m.workers[rank]
	if w.heard = m.now; w.state == silent && !m.stopping {
		m.notice(m.name(rank) + " is back")
		m.send(rank, protocol.Reset{})
		m.setState(rank, preparing)
	}
}

// Handle is part of transport.Handler.
func (m *master) Handle(rank int, b []byte) error {
	msg, tail, err := protocol.Decode(b)
	if err != nil || rank == 0 {
		return protocol.ErrMalformed
	}
	w := &m.workers[rank]
	switch msg := msg.(type) {
	case *protocol.Report:
		if w.state == working && m.scheduler != nil { // any other's tasks have gone elsewhere
			return m.receive(rank, msg, tail)
		}
	case *protocol.Hello:
		if w.Hello = *msg; w.state == unheard {
			m.setState(rank, greeted)
		}
	case *protocol.Ready:
		m.ready(rank)
	case *protocol.Signalled:
		m.stopForSignal(msg.Signal)
	case *protocol.Fault:
		m.fault(rank, msg.Error)
	case *protocol.Bye:
		m.setState(rank, gone)
	case *protocol.Holds:
		m.holds(rank, msg)
	default:
		m.courier.Handle(rank, msg, tail)
	}
	return nil
}

func (m *master) ready(rank int) {
	if m.workers[rank].state != preparing {
		return
	}
	m.setState(rank, working)
	if m.scheduler != nil {
		for _, slot := range m.slotsOf(rank) {
			m.scheduler.Join(slot)
		}
	}
}

func (m *master) fault(rank int, why string) {
	why = m.name(rank) + " cannot work: " + why
	switch {
	case m.scheduler == nil:
		m.stopAtOnce(event.ExitRefused, why)
	case m.count(working)+m.count(preparing) > 1:
		m.notice(why)
	case m.settled == 0:
		m.stopAtOnce(event.ExitRefused, why)
	default:
		m.stopAtOnce(event.ExitGaveUp, why)
	}
	m.lose(unfit, rank)
}

func (m *master) lose(to state, ranks ...int) {
	var slots []int
	for _, rank := range ranks {
		m.missed(rank)
		if m.setState(rank, to); m.scheduler != nil {
			slots = append(slots, m.slotsOf(rank)...)
		}
	}
	if len(slots) > 0 {
		m.scheduler.Lose(slots...)
	}
}

// watchCrew gives up on silent workers, and lets the others know that the master lives.
func (m *master) watchCrew() {
	if m.now-m.checkedAt < clock.Heartbeat/4 {
		return
	}
	m.checkedAt = m.now
	if m.now-m.beatAt >= clock.Silence {
		m.beatAt = m.now
		m.sendAll(protocol.Heartbeat{}, greeted, preparing, working, unfit)
	}
	var lost []int
	for rank := 1; rank < len(m.workers); rank++ {
		switch w := &m.workers[rank]; {
		case m.now-w.heard <= clock.Silence || w.state > working:
		case w.state < preparing:
			m.notice(m.name(rank) + " has not reported for duty; going on without it")
			m.lose(unfit, rank)
		default:
			lost = append(lost, rank)
		}
	}
	if len(lost) > 0 {
		others := ""
		if len(lost) > 1 {
			others = " (and " + event.Count(len(lost)-1, "other rank") + ")"
		}
		m.notice(fmt.Sprintf("%s%s has been silent for %s; its tasks go to others", m.name(lost[0]), others, event.Duration(clock.Silence)))
		m.lose(silent, lost...)
		m.transport(func() (bool, error) { return false, m.Endpoint.Abandon() })
	}
	if m.scheduler != nil && m.count(working)+m.count(preparing) == 0 && !m.scheduler.Settled() {
		m.stopForRelaunch("no worker is left")
	}
}

// dismiss stops the workers, and reports whether all of them answered.
func (m *master) dismiss() bool {
	m.scheduler = nil
	m.Endpoint.Route(nil) // the relays are stopping too
	awaited := func() int { return len(m.workers) - 1 - m.count(gone) - m.count(silent) }
	m.sendAll(protocol.Stop{}, unheard, greeted, preparing, working, silent, unfit)
	m.stopping = true
	limit := m.now + clock.Silence/3
	m.until(func() bool { return awaited() == 0 || m.broken || m.now > limit || m.overdue() })
	return m.count(gone) == len(m.workers)-1
}
