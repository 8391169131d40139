// Package worker is a rank that runs tasks. Programs use package farm, which calls it; its
// functions take internal types, and are not for use outside this module.
//
// The rank's one thread keeps messages moving and never runs a task. Each slot has a task
// process for that, which the rank feeds through shared memory and replaces when it dies.
//
//	master --> backlog --> task ring --> task process --> result ring --> outbox --> master
//	                                          |
//	                                       watchdog
package worker

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/farmrun/farmrun/internal/clock"
	"github.com/farmrun/farmrun/internal/protocol"
	"github.com/farmrun/farmrun/internal/task"
	"github.com/farmrun/farmrun/worker/internal/taskprocess"
)

// masterSilence is how long a worker waits for a silent master. It outlasts the master's
// lease, and farmrun's own watch over the master.
var masterSilence = 10 * clock.Silence

// ServeIfTaskProcess returns at once unless a worker started this process to run tasks.
// Then it runs them, and exits.
func ServeIfTaskProcess(functions []*task.Function) {
	if os.Getenv(taskprocess.Variable) != "" {
		taskprocess.Main(functions)
	}
}

type worker struct {
	protocol.Rank
	pacer     clock.Pacer
	stopwatch clock.Stopwatch
	now       time.Duration

	setup       *protocol.Setup
	slots       []*slot
	distributor *protocol.Distributor

	sentAt, heardAt time.Duration // when it last sent to the master, and last heard from it
	owesReady       bool
	faulted         bool
	stopping        bool
	more            bool
}

// Run serves the master until it says stop, and reports whether another master follows. The caller
// has locked its thread.
func Run(self protocol.Rank) (more bool, err error) {
	w := &worker{
		Rank: self, pacer: clock.Pacer{Waker: self.Waker},
		distributor: protocol.NewDistributor(self.Endpoint, self.Host),
	}
	defer w.close()
	w.send(protocol.Hello{Host: w.Host, GPUView: task.GPUView(), CoreView: task.CoreView()})
	for !w.stopping || w.busy() {
		if err := w.turn(); err != nil {
			return false, fmt.Errorf("rank %d on %s: %w", w.Endpoint.Rank(), w.Host, err)
		}
	}
	w.send(protocol.Bye{})
	for start := w.now; !w.Endpoint.Flushed() && w.now-start < clock.Kill; {
		if err := w.turn(); err != nil {
			return false, err
		}
	}
	return w.more, nil
}

func (w *worker) close() {
	for _, s := range w.slots {
		s.close()
	}
	w.distributor.Close()
}

func (w *worker) busy() bool {
	return slices.ContainsFunc(w.slots, (*slot).busy)
}

// turn does all that can be done now, and then waits until more may be.
func (w *worker) turn() error {
	now := time.Now()
	w.now = w.stopwatch.Tick(now)
	received, err := w.Endpoint.Poll(w)
	if err == nil && w.setup != nil && w.setup.Relay {
		err = w.Endpoint.WatchRing(w.now)
	}
	if err != nil {
		return err
	}
	select {
	case <-w.Abort:
		return errors.New("the master has ended")
	case signal := <-w.Signals:
		for _, s := range w.slots {
			s.stopComing = true
		}
		w.send(protocol.Signalled{Signal: signal.(syscall.Signal)})
	default:
	}
	slack, moved := w.serveSlots()
	if err := w.distributor.Pump(); err != nil {
		return err
	}
	if w.now-w.sentAt >= clock.Heartbeat {
		w.send(protocol.Heartbeat{})
	}
	if w.now-w.heardAt > masterSilence {
		return fmt.Errorf("the master has been silent for %v; run the same command again to go on", masterSilence)
	}
	sent, err := w.Endpoint.Flush()
	if err != nil {
		return err
	}
	if received || moved || sent {
		w.pacer.Note(now)
	}
	w.pause(now, slack, sent)
	return nil
}

// pause waits for the next turn, which the slots do not need for as long as slack.
func (w *worker) pause(now time.Time, slack time.Duration, justSent bool) {
	flushed := w.Endpoint.Flushed()
	if w.setup != nil && w.setup.Relay || w.Endpoint.NeedsPolls() {
		slack = 0
	}
	switch {
	case !flushed && justSent: // a small send is complete at the next look, which is cheaper than a nap
	case flushed && w.stopping && !w.busy():
	default:
		w.pacer.Pause(now, slack)
	}
}

// serveSlots returns how long all slots can do without the rank, and whether any moved.
func (w *worker) serveSlots() (slack time.Duration, moved bool) {
	ready := true
	for i, s := range w.slots {
		slotMoved, err := s.serve(w.now, !w.faulted)
		if err != nil {
			w.fault(err)
		}
		w.sendReport(s)
		if i == 0 || s.slack() < slack {
			slack = s.slack()
		}
		moved = moved || slotMoved
		ready = ready && s.ready(w.now)
	}
	if w.owesReady && ready && !w.faulted {
		w.owesReady = false
		w.send(protocol.Ready{})
	}
	return slack, moved
}

func (w *worker) sendReport(s *slot) {
	s.outbox.send(s.index, w.setup.MostAsked, func(report protocol.Report, results []byte) {
		w.sentAt = w.now
		w.Endpoint.SendCopy(protocol.MasterRank, protocol.Encode(report, 0), results)
	})
}

func (w *worker) send(m any) {
	w.sentAt = w.now
	w.Endpoint.Send(protocol.MasterRank, protocol.Encode(m, 0))
}

func (w *worker) fault(err error) {
	if !w.faulted {
		w.faulted = true
		w.send(protocol.Fault{Error: err.Error()})
	}
}
