// Package membership knows which workers can be given tasks, on which host each is, and behind
// which relay.
//
// It is a pure state machine, like the scheduler: methods named for events change its state and
// return what must be done. It has no clock, goroutine or I/O.
//
//	Unheard --Hello--> Greeted --Arrange--> Preparing --Ready--> Working --Bye--> Gone
//	   |                  |                   ^    |                |
//	   +-----silence------+             Heard |    +----silence-----+
//	   v                                      |    v
//	 Unfit <--Fault-- (any)                   Silent
package membership

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/farmrun/farmrun/internal/transport"
)

// A State is where a worker stands with the master.
type State uint8

// The states of a worker.
const (
	Unheard   State = iota
	Greeted         // it said Hello
	Preparing       // it was sent Setup or Reset, and owes Ready
	Working
	Silent // its tasks went to others; it may come back
	Unfit  // it will get no task in this run
	Gone   // it said Bye
	states
)

// A Worker is what is known of one rank.
type Worker struct {
	State   State
	Host    string
	HeardAt time.Duration
}

// An Effect is something that the caller must do before it passes on the next event.
type Effect struct {
	Kind  Kind
	Ranks []int
}

// Kind tells the effects apart.
type Kind uint8

const (
	// Join gives the slots of Ranks to the scheduler.
	Join Kind = iota
	// Lose takes the slots of Ranks, which have gone silent, from the scheduler.
	Lose
	// Absent says that Ranks never reported, and that the run goes on without them.
	Absent
	// Reset tells Ranks, which are back after a silence, to forget all that they hold.
	Reset
	// Heartbeat tells Ranks that the master lives, once in each Config.Silence.
	Heartbeat
	// RelayLost says that Ranks, which were just lost, pass on the messages of others.
	RelayLost
	// NoneLeft says that no worker can take a task.
	NoneLeft
)

// Config is fixed for a run.
type Config struct {
	Ranks     int           // the master included
	Heartbeat time.Duration // the longest that a healthy worker is silent
	Silence   time.Duration // after which a worker is given up
}

// A Membership is the workers of one run.
type Membership struct {
	cfg       Config
	workers   []Worker // by rank; the first is the master's own place, and unused
	counts    [states]int
	tree      *transport.Tree // nil until Arrange
	draining  bool
	checkedAt time.Duration
	beatAt    time.Duration
}

// New returns a membership in which no worker has been heard from.
func New(cfg Config) *Membership {
	m := &Membership{cfg: cfg, workers: make([]Worker, cfg.Ranks)}
	m.counts[Unheard] = m.Size()
	return m
}

func (m *Membership) set(rank int, to State) {
	m.counts[m.workers[rank].State]--
	m.counts[to]++
	m.workers[rank].State = to
}

// Heard says that some bytes have come from a rank.
func (m *Membership) Heard(rank int, now time.Duration) []Effect {
	m.workers[rank].HeardAt = now
	if m.workers[rank].State != Silent || m.draining {
		return nil
	}
	m.set(rank, Preparing)
	return []Effect{{Reset, []int{rank}}}
}

// Hello says that a rank has started.
func (m *Membership) Hello(rank int, host string) {
	m.workers[rank].Host = host
	if m.workers[rank].State == Unheard {
		m.set(rank, Greeted)
	}
}

// Ready says that a rank has answered Setup or Reset.
func (m *Membership) Ready(rank int) []Effect {
	if m.workers[rank].State != Preparing {
		return nil
	}
	m.set(rank, Working)
	return []Effect{{Join, []int{rank}}}
}

// Fault says that a rank cannot work at all. The caller takes its slots from the scheduler.
func (m *Membership) Fault(rank int) { m.set(rank, Unfit) }

// Bye says that a rank has stopped.
func (m *Membership) Bye(rank int) { m.set(rank, Gone) }

// Drain says that the run is stopping, so that a silent worker is not taken back.
func (m *Membership) Drain() { m.draining = true }

// Step gives up on workers that have been silent for too long. Call it some times a second.
func (m *Membership) Step(now time.Duration) (effects []Effect) {
	if now-m.checkedAt < m.cfg.Heartbeat/4 {
		return nil
	}
	m.checkedAt = now
	add := func(kind Kind, ranks []int) {
		if len(ranks) > 0 {
			effects = append(effects, Effect{kind, ranks})
		}
	}
	if now-m.beatAt >= m.cfg.Silence {
		m.beatAt = now
		add(Heartbeat, m.Ranks(Greeted, Preparing, Working, Unfit))
	}
	var absent, lost, relays []int
	for rank := 1; rank < len(m.workers); rank++ {
		switch w := &m.workers[rank]; {
		case now-w.HeardAt <= m.cfg.Silence:
		case w.State == Unheard || w.State == Greeted:
			m.set(rank, Unfit)
			absent = append(absent, rank)
		case w.State == Preparing || w.State == Working:
			m.set(rank, Silent)
			lost = append(lost, rank)
			if len(m.tree.Children(rank)) > 0 {
				relays = append(relays, rank)
			}
		}
	}
	add(Absent, absent)
	add(Lose, lost)
	add(RelayLost, relays)
	if m.Count(Unheard, Greeted, Preparing, Working) == 0 {
		effects = append(effects, Effect{Kind: NoneLeft})
	}
	return effects
}

// A Layout tells where the workers are, and how messages reach them.
type Layout struct {
	Hosts  []string // that have workers
	HostOf []int    // each rank's index in Hosts; the master's may lie beyond it
	Tree   *transport.Tree
}

// Arrange puts the workers that have said Hello in a tree of relays. They are Preparing from now
// on, and the caller must send each its Setup. A fanout of 0 is the default.
func (m *Membership) Arrange(masterHost string, fanout int) Layout {
	layout, index := Layout{HostOf: make([]int, len(m.workers))}, map[string]int{}
	greeted := m.Ranks(Greeted)
	for _, rank := range greeted {
		host := m.workers[rank].Host
		if _, known := index[host]; !known {
			index[host] = len(layout.Hosts)
			layout.Hosts = append(layout.Hosts, host)
		}
		layout.HostOf[rank] = index[host]
		m.set(rank, Preparing)
	}
	layout.HostOf[0] = len(layout.Hosts)
	if i, ok := index[masterHost]; ok {
		layout.HostOf[0] = i
	}
	fanout = cmp.Or(fanout, transport.DefaultFanout(len(m.workers)))
	if len(greeted) < m.Size() { // a missing rank must not be anyone's relay
		fanout = len(m.workers)
	}
	layout.Tree = transport.NewTree(transport.Parents(layout.HostOf, fanout))
	m.tree = layout.Tree
	return layout
}

// Size returns the number of workers, in whatever state.
func (m *Membership) Size() int { return len(m.workers) - 1 }

// Worker returns what is known of a rank.
func (m *Membership) Worker(rank int) Worker { return m.workers[rank] }

// Count returns how many workers are in the given states.
func (m *Membership) Count(in ...State) (n int) {
	for _, s := range in {
		n += m.counts[s]
	}
	return n
}

// Ranks returns the workers that are in the given states, in order.
func (m *Membership) Ranks(in ...State) (ranks []int) {
	for rank := 1; rank < len(m.workers); rank++ {
		if slices.Contains(in, m.workers[rank].State) {
			ranks = append(ranks, rank)
		}
	}
	return ranks
}

// Name returns how the log speaks of a rank.
func (m *Membership) Name(rank int) string {
	if host := m.workers[rank].Host; host != "" {
		return fmt.Sprintf("rank %d on %s", rank, host)
	}
	return fmt.Sprintf("rank %d", rank)
}
