// Package scheduler decides which slot runs which task, and when a result may be sent.
//
// It is a pure state machine. Methods named for events change its state, and Step returns
// what must be done about them. It has no clock, goroutine or I/O, so the simulator in its
// tests runs the very code that a campaign does.
//
// Tasks are numbered from 0 in the order in which they were added. At any moment each is in
// exactly one place: fresh, given back, held by a slot, awaiting a retry, deferred by a
// host under doubt, or settled.
package scheduler

import (
	"slices"
	"time"

	"github.com/farmrun/farmrun/master/internal/paged"
)

// Config is fixed for a run.
type Config struct {
	Slots   []Place
	Queue   int64 // the most charge that may be queued or promised
	Retries int
	// Trial is how many of the first tasks must all fail, with no success anywhere, for
	// the trial to fail. Zero never gives up.
	Trial int64
}

// A Place tells where a slot is. Hosts are numbered from 0.
type Place struct{ Rank, Host int }

// A Scheduler is the state of one run.
type Scheduler struct {
	cfg   Config
	now   time.Duration
	slots []slot
	hosts []host
	live  int // slots
	busy  int // slots that hold tasks

	total   int64
	holders paged.Table[int32] // of each open task that was ever handed out: its slot, or nobody
	back    fifo[int64]        // tasks that were given back
	held    int64
	retries
	trial trial
	hostCounts

	credits
	estimate estimate

	idle     slotQueue // slots that hold nothing
	refill   slotQueue // slots due a batch, in the order of their turns
	loaded   slotQueue // slots that may hold unstarted tasks
	recalls  int       // not yet answered
	draining bool

	effects []Effect
	applied []Effect // those of the last Step, which an event must not write over
	tasks   []int64  // backs the effects' Tasks
}

const nobody = -1

type slot struct {
	Place
	live     bool
	held     int
	stuck    bool // inside a slow task, so a batch would only wait
	recalled bool
	began    time.Duration // its running task, as far as the scheduler knows
	failures int           // since its last success
	probeAt  time.Duration // when it may next get a task, while its host is doubted
	account
}

// An Effect is something that the caller of Step must do, in order.
type Effect struct {
	Kind     Kind
	Slot     int
	Tasks    []int64 // valid until the next Step
	Credit   int64
	Most     int
	Task     int64
	Attempts int
	Host     int
}

// Kind tells the effects apart.
type Kind uint8

const (
	// Assign sends Tasks, of which there may be none, and the new total Credit to Slot.
	Assign Kind = iota
	// Recall asks Slot to give back at Most so many unstarted tasks.
	Recall
	// Fail queues the last failure of Task, which is now settled after so many Attempts. Its
	// charge counts as queued from here on.
	Fail
	// SetAside says that Host fails what others can run. It now gets only a rare probe.
	SetAside
	// Restore says that Host, which was set aside, works again.
	Restore
)

// New returns a scheduler with no tasks, none of whose slots has joined.
func New(cfg Config) *Scheduler {
	s := &Scheduler{cfg: cfg, slots: make([]slot, len(cfg.Slots))}
	for i, place := range cfg.Slots {
		s.slots[i].Place = place
		for len(s.hosts) <= place.Host {
			s.hosts = append(s.hosts, host{patience: firstPatience})
		}
		s.hosts[place.Host].slots = append(s.hosts[place.Host].slots, i)
	}
	for _, l := range []*slotQueue{&s.idle, &s.refill, &s.loaded, &s.waiting} {
		l.member = make([]bool, len(cfg.Slots))
	}
	s.trial = trial{to: cfg.Trial}
	s.failing, s.rankSlots = map[int64]*failingTask{}, map[int]int{}
	return s
}

// Add adds n fresh tasks. They take no memory until they are handed out, and until then a negative n takes them away again.
func (s *Scheduler) Add(n int64) { s.total += n }

// Fresh returns how many tasks have never been handed out.
func (s *Scheduler) Fresh() int64 { return s.total - s.holders.Added() }

// Waiting returns how many tasks no slot holds, apart from those that await a retry.
func (s *Scheduler) Waiting() int64 { return s.Fresh() + int64(s.back.len()) }

// Withdraw forgets up to n of the tasks that slots have given back, and returns them.
func (s *Scheduler) Withdraw(n int64) (tasks []int64) {
	for ; n > 0 && s.back.len() > 0; n-- {
		tasks = append(tasks, s.back.pop())
		s.holders.Remove(tasks[len(tasks)-1])
	}
	return tasks
}

// Join says that a slot is ready, holds nothing and has no credit. Slots get their first
// tasks in the order in which they joined.
func (s *Scheduler) Join(i int) {
	sl := &s.slots[i]
	if sl.live {
		return
	}
	*sl = slot{Place: sl.Place, live: true}
	s.live++
	s.rankSlots[sl.Rank]++
	s.changeHost(sl.Host, func(h *host) { h.live++ })
	s.review(i)
}

// Lose says that slots have gone silent. Their tasks go to others at no cost in attempts.
// The caller must pass on nothing more from them until they join again.
func (s *Scheduler) Lose(slots ...int) {
	for _, i := range slots {
		sl := &s.slots[i]
		if !sl.live {
			continue
		}
		s.Answered(i)
		s.closeAccount(sl)
		sl.live = false
		s.live--
		s.rankSlots[sl.Rank]--
		if s.rankSlots[sl.Rank] == 0 {
			delete(s.rankSlots, sl.Rank)
		}
		s.changeHost(sl.Host, func(h *host) { h.live-- })
	}
	var orphans []int64
	for task, holder := range s.holders.All() {
		if *holder != nobody && !s.slots[*holder].live {
			orphans = append(orphans, task)
		}
	}
	slices.Sort(orphans)
	for _, task := range orphans {
		s.Returned(int(*s.holders.Get(task)), task)
	}
}

// release takes a task from a slot, and reports whether the slot held it.
func (s *Scheduler) release(i int, task int64) bool {
	holder := s.holders.Get(task)
	if holder == nil || int(*holder) != i {
		return false
	}
	*holder = nobody
	s.slots[i].held--
	if s.slots[i].held == 0 {
		s.busy--
	}
	s.held--
	return true
}

// Succeeded says that a slot sent a task's result. It returns the number of attempts that
// the task took, and the caller must queue the result; or 0 for a duplicate, to be dropped.
func (s *Scheduler) Succeeded(i int, task int64, took time.Duration, charge int64) (attempts int) {
	sl := &s.slots[i]
	s.spend(sl, charge)
	wasHeld := s.release(i, task)
	if !wasHeld {
		return 0
	}
	sl.stuck, sl.began, sl.failures = false, s.now, 0
	s.estimate.observe(took, charge)
	s.queued += charge
	s.holders.Remove(task)
	s.anySuccess = true
	if s.hosts[sl.Host].streak > 0 {
		s.trust(sl.Host)
	}
	if len(s.failing) == 0 {
		return 1
	}
	return s.recovered(task)
}

// Returned says that a slot gave a task back, which costs no attempt.
func (s *Scheduler) Returned(i int, task int64) {
	wasHeld := s.release(i, task)
	if !wasHeld {
		return
	}
	if s.failing[task] != nil {
		s.due.push(task)
	} else {
		s.back.push(task)
	}
}

// Stuck says that a slot is inside a slow task. It gets no more until that has ended.
func (s *Scheduler) Stuck(i int) { s.slots[i].stuck = true }

// Answered says that a slot has answered a Recall.
func (s *Scheduler) Answered(i int) {
	if s.slots[i].recalled {
		s.slots[i].recalled = false
		s.recalls--
	}
}

// Reported ends the events of one report. The slot needs a total credit of wants.
func (s *Scheduler) Reported(i int, wants int64) {
	s.want(i, wants)
	s.review(i)
}

// Drain ends the handing out of tasks, and recalls those that have not started.
func (s *Scheduler) Drain() {
	if s.draining {
		return
	}
	s.draining = true
	for i := range s.slots {
		if sl := &s.slots[i]; sl.held > 0 {
			s.effects = append(s.effects, Effect{Kind: Recall, Slot: i, Most: sl.held})
		}
	}
}

// Step returns all that is to be done, now that the run is so old. The effects are valid
// until the next Step. Call it after events, and some times a second anyway.
func (s *Scheduler) Step(now time.Duration) []Effect {
	s.now = now
	s.tasks = s.tasks[:0]
	s.pull()
	s.endBackoffs()
	s.reviewHosts()
	if !s.draining {
		s.dispatch()
	}
	effects := s.effects
	s.effects, s.applied = s.applied[:0], effects
	return effects
}

// Settled reports whether every task that was added has been queued as a result or a
// failure; or, after Drain, whether the slots hold nothing.
func (s *Scheduler) Settled() bool {
	if s.held > 0 || len(s.effects) > 0 || s.deferred > 0 {
		return false
	}
	return s.draining || s.holders.Added() == s.total && s.back.len() == 0 && len(s.failing) == 0
}

// Held returns how many tasks a slot holds, and whether it is waiting for room in the queue.
func (s *Scheduler) Held(i int) (tasks int, waiting bool) { return s.slots[i].held, s.slots[i].waits() }

// Oldest returns the lowest-numbered task that each slot holds. It takes time.
func (s *Scheduler) Oldest() map[int]int64 {
	oldest := map[int]int64{}
	for task, holder := range s.holders.All() {
		if first, ok := oldest[int(*holder)]; *holder != nobody && (!ok || task < first) {
			oldest[int(*holder)] = task
		}
	}
	return oldest
}

// Live returns the number of slots that have joined and are not lost.
func (s *Scheduler) Live() int { return s.live }

// Idle returns the number of live slots that hold nothing.
func (s *Scheduler) Idle() int { return s.live - s.busy }

// InHand returns how long a slot can go on, on average, with the tasks that it has not started. It
// is zero if any slot waits for tasks or is sending results that had to wait.
func (s *Scheduler) InHand() time.Duration {
	if s.busy == 0 || s.busy < s.live || s.waiters > 0 || s.pulling > 0 {
		return 0
	}
	return min(min(s.Mean(), horizon)*time.Duration(s.held-int64(s.busy))/time.Duration(s.busy), horizon)
}

// Mean returns how long tasks have taken lately.
func (s *Scheduler) Mean() time.Duration { return s.estimate.mean() }
