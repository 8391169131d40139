package worker

import (
	"math"
	"os"
	"time"

	"github.com/farmrun/farmrun/internal/clock"
	"github.com/farmrun/farmrun/internal/protocol"
	"github.com/farmrun/farmrun/internal/task"
	"github.com/farmrun/farmrun/internal/transport/mpi"
	"github.com/farmrun/farmrun/worker/internal/lane"
)

// leastPatience is how long a task may run before those behind it are given back, where
// tasks are expected to be short.
const leastPatience = 100 * time.Millisecond

// A slot holds tasks from the master until their results have been sent.
type slot struct {
	*worker
	index   int
	env     []string
	process *process // nil until one is needed
	misses  int      // processes in a row that died without claiming a task

	mean time.Duration // of a task, as the master expects

	backlog
	outbox
	mail
	report protocol.Report // what the master has yet to be told
}

func newSlot(w *worker, index int) (*slot, error) {
	setup := w.setup
	env, err := task.SlotEnv(mpi.CleanEnv(os.Environ()), setup.FirstSlot+index, setup.HostSlots, setup.CPUs, setup.GPUs)
	return &slot{worker: w, index: index, env: env}, err
}

// ready reports whether the slot would start a task at once, or is not worth waiting for.
func (s *slot) ready() bool {
	p := s.process
	return p == nil || !p.dismissed && (p.lane.Ready.Load() || s.now-p.born > clock.Silence/2)
}

func (s *slot) accept(m *protocol.Assign, batch []byte) error {
	step, err := s.push(batch)
	s.credit, s.mean, s.step = max(s.credit, m.Credit), m.Mean, min(s.step, step)
	return err
}

// serve moves tasks to the process and results to the master, and reports whether any moved.
func (s *slot) serve() (moved bool, err error) {
	if s.process != nil {
		moved, err = s.watch()
	}
	if err == nil && s.process == nil && s.held > 0 && !s.faulted && s.suspect == nil {
		err = s.spawn()
	}
	s.settleSuspect()
	p := s.process
	moved = p != nil && !p.dismissed && s.feed(p.lane) || moved
	if moved = s.step < 0 && s.carryMail() || moved; moved && p != nil {
		p.wake()
	}
	s.sendReport()
	return moved, err
}

// slack returns how long the slot can go without the rank's attention.
func (s *slot) slack() time.Duration {
	if s.fed < 2 || s.midWrite() && s.fed < 16 {
		return 0
	}
	return s.mean * time.Duration(s.fed) / 4
}

func (s *slot) recall(most int) {
	s.giveBack(most)
	s.report.Recalled = true
}

// giveBack returns up to most unstarted tasks to the master, the last first.
func (s *slot) giveBack(most int) int {
	var l *lane.Lane
	if s.process != nil {
		l = s.process.lane
	}
	before := len(s.report.Returned)
	s.report.Returned = s.withdraw(l, most, s.report.Returned)
	return len(s.report.Returned) - before
}

// halt gives back every task, and cuts off the one that is running.
func (s *slot) halt(within time.Duration) {
	s.signalled = true
	s.giveBack(math.MaxInt)
	if s.process != nil {
		s.process.dismiss(s.now + within)
	}
}

// reset forgets everything: the master has given this slot's tasks to others.
func (s *slot) reset() {
	s.abandon()
	*s = slot{worker: s.worker, index: s.index, env: s.env, mail: mail{step: s.step}}
}

// abandon ends the process at once.
func (s *slot) abandon() {
	if p := s.process; p != nil {
		p.dismiss(s.now)
		p.kill()
		<-p.ended
		p.close()
		s.process = nil
	}
}
