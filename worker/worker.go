// Package worker is a rank that runs tasks. Programs use package farm, which calls it; its
// functions take internal types, and are not for use outside this module.
//
// The rank's one thread keeps messages moving and never runs a task. Each slot has a task
// process for that, a copy of the program with no MPI in it, which the rank feeds through
// shared memory and replaces when it dies.
package worker

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"time"

	"github.com/farmrun/farmrun/internal/clock"
	"github.com/farmrun/farmrun/internal/protocol"
)

const master = 0

// masterSilence is how long a worker waits for a silent master. It outlasts the master's
// lease, and farmrun's own watch over the master.
var masterSilence = 10 * clock.Silence

type worker struct {
	protocol.Rank
	pacer clock.Pacer
	clock clock.Stopwatch
	now   time.Duration

	setup   *protocol.Setup
	slots   []*slot
	courier *protocol.Distributor

	spoke, heard time.Duration // when it last sent to the master, and last heard from it
	owesReady    bool
	signalled    bool // a stop is coming, so a task that dies of a signal has not failed
	faulted      bool
	stopping     bool
	unheeded     bool // this turn began with a packet that may be left to itself still on its way
	bulky        bool // a report that is not small may be on its way
}

// Run serves the master until it says stop. The caller has locked its thread.
func Run(self protocol.Rank) error {
	w := &worker{Rank: self, pacer: clock.Pacer{Waker: self.Waker, Crowded: true}, courier: protocol.NewDistributor(self.Endpoint, self.Host)}
	defer w.courier.Close()
	defer func() {
		for _, s := range w.slots {
			s.abandon()
		}
	}()
	w.send(protocol.Hello{Host: w.Host, Cores: runtime.NumCPU()})
	for !w.stopping || w.busy() {
		if err := w.turn(); err != nil {
			return fmt.Errorf("rank %d on %s: %w", w.Endpoint.Rank(), w.Host, err)
		}
	}
	w.send(protocol.Bye{})
	for start := w.now; !w.Endpoint.Flushed() && w.now-start < clock.Kill; {
		if err := w.turn(); err != nil {
			return err
		}
	}
	return nil
}

func (w *worker) busy() bool {
	for _, s := range w.slots {
		if s.process != nil {
			return true
		}
	}
	return false
}

// turn does all that can be done now, and then waits until more may be.
func (w *worker) turn() error {
	now := time.Now()
	w.now = w.clock.Tick(now)
	received, err := w.Endpoint.Poll(w)
	if err != nil {
		return err
	}
	select {
	case <-w.Abort:
		return errors.New("the master has ended")
	case signal := <-w.Signals:
		w.signalled = true
		w.send(protocol.Signalled{Signal: protocol.SignalName(signal)})
	default:
	}
	w.bulky = w.bulky && !w.Endpoint.Flushed()
	w.unheeded = w.atLeisure() && !w.Endpoint.Flushed()
	slack, moved := w.serveSlots()
	if err := w.courier.Pump(); err != nil {
		return err
	}
	if w.now-w.spoke >= clock.Heartbeat {
		w.send(protocol.Heartbeat{})
	}
	if w.now-w.heard > masterSilence {
		return fmt.Errorf("the master has been silent for %v; run the same command again to go on", masterSilence)
	}
	sent, err := w.Endpoint.Flush()
	if err != nil {
		return err
	}
	if received || moved || sent {
		w.pacer.Note(now)
	}
	if w.setup != nil && w.setup.Relay {
		slack = 0
	}
	if !w.Endpoint.Flushed() && (slack == 0 || !w.atLeisure()) {
		if slack = 0; sent {
			return nil // a small send is complete at the next look, which is cheaper than a nap
		}
	}
	if !w.stopping || w.busy() || !w.Endpoint.Flushed() {
		w.pacer.Pause(now, slack)
	}
	return nil
}

// atLeisure reports whether the packets on their way may be left to themselves. On a crowded
// host each look at them takes time from a task, and from the master that is to receive them.
func (w *worker) atLeisure() bool {
	return w.pacer.Crowded && w.setup != nil && !w.setup.Relay && !w.bulky && w.Endpoint.Open(master)
}

// serveSlots returns how long all slots can do without the rank, and whether any moved.
func (w *worker) serveSlots() (slack time.Duration, moved bool) {
	ready := true
	for i, s := range w.slots {
		m, err := s.serve()
		if err != nil {
			w.fault(err)
		}
		if i == 0 || s.slack() < slack {
			slack = s.slack()
		}
		moved, ready = moved || m, ready && s.ready()
	}
	if w.owesReady && ready && !w.faulted {
		w.owesReady = false
		w.send(protocol.Ready{})
	}
	return slack, moved
}

func (w *worker) send(m any) {
	w.spoke = w.now
	w.Endpoint.Send(master, protocol.Encode(m, 0))
}

func (w *worker) fault(err error) {
	if !w.faulted {
		w.faulted = true
		w.send(protocol.Fault{Error: err.Error()})
	}
}

// Heard is part of transport.Handler.
func (w *worker) Heard(origin int) {
	if origin == master {
		w.heard = w.now
	}
}

// Handle is part of transport.Handler.
func (w *worker) Handle(origin int, b []byte) error {
	m, tail, err := protocol.Decode(b)
	if err != nil {
		return err
	}
	switch m := m.(type) {
	case *protocol.Setup:
		if err := w.start(m); err != nil {
			w.fault(err)
		}
	case *protocol.Assign:
		if m.Slot < 0 || m.Slot >= len(w.slots) {
			return protocol.ErrMalformed
		}
		return w.slots[m.Slot].accept(m, tail)
	case *protocol.Recall:
		if m.Slot < 0 || m.Slot >= len(w.slots) {
			return protocol.ErrMalformed
		}
		w.slots[m.Slot].recall(m.Most)
	case *protocol.Halt:
		w.halt(m.Within)
	case *protocol.Reset:
		for _, s := range w.slots {
			s.reset()
		}
		w.owesReady = true
	case *protocol.Stop:
		w.stopping = true
		w.Endpoint.Route(nil) // the relays are stopping too
		w.halt(clock.Kill)
	case *protocol.Letter:
		w.post(origin, m.Step, tail)
	case *protocol.Abort:
		w.post(master, m.Step, append(le.AppendUint32(nil, uint32(m.Member)), m.Reason...))
	default:
		w.courier.Handle(origin, m, tail)
	}
	return nil
}

func (w *worker) post(from int, step int64, letter []byte) {
	if len(w.slots) > 0 {
		w.slots[0].post(from, step, letter)
	}
}

func (w *worker) halt(within time.Duration) {
	for _, s := range w.slots {
		s.halt(within)
	}
}

func (w *worker) start(setup *protocol.Setup) error {
	w.setup, w.pacer.Crowded = setup, setup.Crowded
	routes := map[int]int{}
	for _, route := range setup.Routes {
		routes[route[0]] = route[1]
	}
	w.Endpoint.Route(routes)
	if _, err := os.Stat(setup.Dir); err != nil {
		return fmt.Errorf("tasks run in the config's folder, which this host cannot see: %w; keep the campaign on a shared file system", err)
	}
	if setup.InProcess {
		if err := os.Chdir(setup.Dir); err != nil {
			return err
		}
	}
	for i := range setup.Slots {
		s, err := newSlot(w, i)
		if err != nil {
			return err
		}
		w.slots = append(w.slots, s)
		if setup.Warm {
			if err := s.spawn(); err != nil {
				return err
			}
		}
	}
	w.owesReady = true
	return nil
}
