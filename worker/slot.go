package worker

import (
	"math"
	"os"
	"slices"
	"time"

	"github.com/farmrun/farmrun/internal/message"
	"github.com/farmrun/farmrun/internal/mpi"
	"github.com/farmrun/farmrun/internal/resources"
	"github.com/farmrun/farmrun/internal/timing"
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

	// tasks have no result yet. They run in order. The first fed of them were published to
	// the process, and unwritten is what the lane had no room for of the last of those.
	tasks     [][]byte
	room      [][]byte // the array along which tasks creeps
	fed       int
	unwritten []byte
	mean      time.Duration

	outbox
	mail
	report message.Report // what the master has yet to be told
}

func newSlot(w *worker, index int) (*slot, error) {
	setup := w.setup
	env, err := resources.SlotEnv(mpi.CleanEnv(os.Environ()), setup.FirstSlot+index, setup.HostSlots, setup.CPUs, setup.GPUs)
	return &slot{worker: w, index: index, env: env}, err
}

// ready reports whether the slot would start a task at once, or is not worth waiting for.
func (s *slot) ready() bool {
	p := s.process
	return p == nil || !p.dismissed && (p.lane.Ready.Load() || s.now-p.born > timing.Silence/2)
}

func (s *slot) accept(m *message.Assign, batch []byte) (err error) {
	s.credit, s.mean = max(s.credit, m.Credit), m.Mean
	for batch = slices.Clone(batch); len(batch) > 0; {
		var entry []byte
		if entry, batch, err = message.Split(batch, message.TaskHeader); err != nil {
			return err
		}
		if len(s.tasks) == cap(s.tasks) {
			s.rewind()
		}
		s.tasks, s.step = append(s.tasks, entry), min(s.step, message.Number(entry))
	}
	return nil
}

// rewind moves the tasks to the start of an array with room for as many again.
func (s *slot) rewind() {
	n := len(s.tasks)
	if len(s.room) <= 2*n {
		s.room = make([][]byte, 4*n+16)
	}
	copy(s.room, s.tasks)
	clear(s.room[n:])
	s.tasks = s.room[:n]
}

// serve moves tasks to the process and results to the master, and reports whether any moved.
func (s *slot) serve() (moved bool, err error) {
	if s.process != nil {
		moved, err = s.watch()
	}
	if err == nil && s.process == nil && len(s.tasks) > 0 && !s.faulted && s.suspect == nil {
		err = s.spawn()
	}
	s.settleSuspect()
	p := s.process
	moved = p != nil && !p.dismissed && s.feed() || moved
	if moved = s.step < 0 && s.carryMail() || moved; moved && p != nil {
		p.wake()
	}
	s.sendReport()
	return moved, err
}

func (s *slot) feed() bool {
	ring := &s.process.lane.Tasks
	if s.fed == len(s.tasks) && len(s.unwritten) == 0 || ring.Room() == 0 {
		return false
	}
	if s.unwritten = s.unwritten[ring.Write(s.unwritten):]; len(s.unwritten) > 0 {
		return true
	}
	first := s.fed
	for n := ring.Write(s.tasks[first:]...); n > 0; s.fed++ {
		task := s.tasks[s.fed]
		s.unwritten = task[min(n, len(task)):]
		n -= len(task)
	}
	s.process.lane.Publish(s.fed - first)
	return true
}

// slack returns how long the slot can go without the rank's attention.
func (s *slot) slack() time.Duration {
	if s.fed < 2 || len(s.unwritten) > 0 && s.fed < 16 {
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
	n := min(most, len(s.tasks)-s.fed)
	if n < most && s.fed > 0 {
		if withdrawn := s.process.lane.Withdraw(most - n); withdrawn > 0 {
			written := -len(s.unwritten)
			for _, task := range s.tasks[s.fed-withdrawn : s.fed] {
				written += len(task)
			}
			s.process.lane.Tasks.Unwrite(written)
			s.fed, s.unwritten, n = s.fed-withdrawn, nil, n+withdrawn
		}
	}
	kept := len(s.tasks) - n
	for _, task := range s.tasks[kept:] {
		s.report.Returned = append(s.report.Returned, message.Number(task))
	}
	s.tasks = slices.Delete(s.tasks, kept, len(s.tasks))
	return n
}

// pop removes the first task, which has ended, and returns it.
func (s *slot) pop() []byte {
	task := s.tasks[0]
	s.tasks[0], s.tasks = nil, s.tasks[1:]
	s.fed--
	return task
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
