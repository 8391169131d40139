package scheduler

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/farmrun/farmrun/master/internal/membership"
)

// The simulator drives the real scheduler and the real membership as package master does. Ranks are modelled in
// worker_test.go, the store in store_test.go, and invariants_test.go checks every step.

const (
	tick           = 100 * ms        // the master steps this often when nothing happens
	silence        = 2 * time.Second // a rank that is not heard for so long is lost
	heartbeatEvery = silence / 4
	// A run in which no task has been running, and none has settled, for so long has hung.
	hung = 2 * time.Minute
)

// A campaign is what outlasts a run: the store, and what the tests want to know.
type campaign struct {
	scenario
	t      testing.TB
	random *rand.Rand

	histories   []history // by task, for those that were ever handed out
	stored      int64
	elapsed     time.Duration
	trialFailed bool

	runs, steps     int
	setAside        map[int]bool // hosts, as of now
	resultsOf       []int        // each slot
	mostComputing   int
	mostOpen        int
	mostQueued      int64
	lateResults     int // from ranks that had been given up
	recalls, pulls  int
	relaunches      int
	losses, returns map[int]int // of each rank
}

type history struct {
	places   []Place // of each start
	failures int     // that reached the scheduler
	record   *record
}

// A run is one life of the master.
type run struct {
	*campaign
	timeline
	store
	s       *Scheduler
	workers *membership.Membership
	ranks   []*simRank
	slots   []*simSlot
	loop    alarm

	tasks        []int64 // the campaign's task, for each of the scheduler's numbers
	open         []bool  // likewise
	nextTask     int64
	added        int64
	settled      int64
	round        int
	lastFailure  map[int64]result
	computing    int
	movedAt      time.Duration
	largestAsked int64
	draining     bool
	killed       bool
	seen         []int // the step at which the invariants last found each task
}

// simulate runs a campaign to its end, resuming it as often as it is stopped.
func simulate(t testing.TB, sc scenario) *campaign {
	t.Helper()
	c := newCampaign(t, sc)
	for c.stored < c.tasks() && !c.trialFailed {
		if c.runs > len(c.stops)+c.relaunches {
			t.Fatalf("a run ended by itself with %d of %d tasks stored\n%v", c.stored, c.tasks(), c.scenario)
		}
		c.runOnce()
	}
	return c
}

func newCampaign(t testing.TB, sc scenario) *campaign {
	sc = sc.withDefaults()
	return &campaign{
		scenario: sc, t: t, random: rand.New(rand.NewPCG(sc.seed, 1)),
		losses: map[int]int{}, returns: map[int]int{},
		setAside: map[int]bool{}, resultsOf: make([]int, sc.hosts*sc.ranks*sc.slots),
	}
}

func (c *campaign) runOnce() *run {
	r := &run{campaign: c, lastFailure: map[int64]result{}}
	r.loop.fire, r.writer.fire = r.turn, r.commit
	r.start()
	if c.runs == 0 {
		for _, f := range c.freezes {
			r.at(f.from, func() { r.ranks[f.rank].freeze(f.to) })
		}
	}
	if c.runs < len(c.stops) {
		r.plan(c.stops[c.runs])
	}
	c.runs++
	for r.turn(); !r.killed && (!r.s.Settled() || r.inQueue > 0); {
		r.advance()
	}
	if !r.killed && !r.draining && r.settled != r.added {
		r.fatalf("the scheduler calls it settled after %d of %d tasks", r.settled, r.added)
	}
	c.elapsed += r.now
	return r
}

func (r *run) fatalf(format string, args ...any) {
	r.t.Helper()
	r.t.Fatalf("run %d at %v: %s\n%v", r.runs, r.now, fmt.Sprintf(format, args...), r.scenario)
}

func (r *run) start() {
	sc := &r.scenario
	cfg := Config{Queue: sc.queue, Retries: sc.retries}
	if r.stored == 0 && sc.rounds[0] > sc.trial {
		cfg.Trial = sc.trial
	}
	for rank := range sc.hosts * sc.ranks {
		r.ranks = append(r.ranks, newRank(r, Place{Rank: rank + 1, Host: rank / sc.ranks}))
	}
	for range sc.slots {
		for _, rank := range r.ranks {
			r.slots = append(r.slots, rank.addSlot(len(r.slots)))
			cfg.Slots = append(cfg.Slots, rank.Place)
		}
	}
	clear(r.setAside)
	r.s = New(cfg)
	r.arrange()
	for i := range r.slots {
		r.s.Join(i)
	}
}

// arrange takes every rank as far as Working, and gives it the relays that the membership chose.
func (r *run) arrange() {
	r.workers = membership.New(membership.Config{Ranks: len(r.ranks) + 1, Heartbeat: heartbeatEvery, Silence: silence})
	for _, rank := range r.ranks {
		r.workers.Hello(rank.Rank, fmt.Sprint("host", rank.Host))
	}
	tree := r.workers.Arrange("host0", r.fanout).Tree
	for _, rank := range r.ranks {
		for relay := tree.Routes(rank.Rank)[0]; relay != 0; relay = tree.Routes(relay)[0] {
			rank.relays = append(rank.relays, r.ranks[relay-1])
		}
		r.workers.Ready(rank.Rank)
		r.wake(&rank.loop, heartbeatEvery)
	}
}

func (r *run) working(rank *simRank) bool {
	return r.workers.Worker(rank.Rank).State == membership.Working
}

func (r *run) applyMembership(effects []membership.Effect) {
	for _, e := range effects {
		var slots []int
		for _, rank := range e.Ranks {
			for _, sl := range r.ranks[rank-1].slots {
				slots = append(slots, sl.index)
			}
		}
		switch e.Kind {
		case membership.Join:
			for _, slot := range slots {
				r.s.Join(slot)
			}
		case membership.Lose:
			for _, rank := range e.Ranks {
				r.checkLoss(r.ranks[rank-1])
				r.losses[rank]++
			}
			r.s.Lose(slots...)
		case membership.Reset:
			r.returns[e.Ranks[0]]++
			r.ranks[e.Ranks[0]-1].down.send(message{kind: reset})
		case membership.NoneLeft, membership.RelayLost:
			if !r.s.Settled() && (e.Kind == membership.NoneLeft || !r.outlivesRelays) {
				r.killed = true
				r.relaunches++
			}
		}
	}
}

func (r *run) plan(s stop) {
	r.at(s.after, func() {
		r.killed = s.kill
		if !s.kill {
			r.drain(s.grace)
		}
	})
}

func (r *run) drain(grace time.Duration) {
	if r.draining {
		return
	}
	r.draining = true
	r.s.Drain()
	r.workers.Drain()
	r.wake(&r.loop, r.now)
	r.after(grace, func() {
		for _, rank := range r.ranks {
			if r.working(rank) {
				rank.down.send(message{kind: halt})
			}
		}
	})
}

// turn is one turn of the master's loop.
func (r *run) turn() {
	for _, rank := range r.ranks {
		for l, ok := rank.up.receive(); ok; l, ok = rank.up.receive() {
			r.handle(rank, l)
		}
	}
	r.applyMembership(r.workers.Step(r.now))
	r.s.Stored(r.freed)
	r.freed = 0
	r.step()
	for r.drive() {
		r.step()
	}
	if r.s.TrialFailed() {
		r.trialFailed = true
		r.drain(time.Second)
	}
	r.urge(r.s.Waiters() > 0 || r.draining || r.s.Settled())
	r.wake(&r.loop, r.now+tick)
}

// drive adds the next round once the last has settled, without the tasks that are stored.
func (r *run) drive() bool {
	if r.draining || r.round == len(r.rounds) || r.settled < r.added {
		return false
	}
	first, n := scenario{rounds: r.rounds[:r.round]}.tasks(), r.rounds[r.round]
	for task, end := first, min(first+n, int64(len(r.histories))); task < end; task++ {
		if r.histories[task].record != nil {
			n--
		}
	}
	r.round++
	r.added += n
	r.s.Add(n)
	return true
}

func (r *run) step() {
	r.steps++
	effects := r.s.Step(r.now)
	for _, e := range effects {
		switch e.Kind {
		case Assign:
			r.assign(e)
		case Recall:
			r.recalls++
			r.slots[e.Slot].rank.down.send(message{kind: recall, slot: e.Slot, most: e.Most})
		case Fail:
			r.settle(r.lastFailure[e.Task], e.Attempts)
		case SetAside, Restore:
			if r.setAside[e.Host] == (e.Kind == SetAside) {
				r.fatalf("the user is told the same thing twice about host %d", e.Host)
			}
			r.setAside[e.Host] = e.Kind == SetAside
		}
	}
	r.check(effects)
}

func (r *run) assign(e Effect) {
	for _, number := range e.Tasks {
		if number == int64(len(r.tasks)) {
			r.generate()
		}
	}
	if len(e.Tasks) == 0 {
		r.pulls++
	}
	r.slots[e.Slot].rank.down.send(message{
		kind: assign, slot: e.Slot, tasks: append([]int64(nil), e.Tasks...), credit: e.Credit, mean: r.s.Mean(),
	})
}

func (r *run) generate() {
	for r.nextTask < int64(len(r.histories)) && r.histories[r.nextTask].record != nil {
		r.nextTask++
	}
	if r.nextTask == int64(len(r.histories)) {
		r.histories = append(r.histories, history{})
	}
	r.tasks, r.open, r.seen = append(r.tasks, r.nextTask), append(r.open, true), append(r.seen, 0)
	r.nextTask++
}

func (r *run) handle(rank *simRank, l message) {
	r.applyMembership(r.workers.Heard(rank.Rank, r.now))
	switch {
	case l.kind == ready:
		r.applyMembership(r.workers.Ready(rank.Rank))
	case l.kind == report && r.working(rank):
		r.receive(l)
	default:
		r.lateResults += len(l.results)
	}
}

func (r *run) receive(l message) {
	for _, res := range l.results {
		if res.ending == succeeds {
			r.resultsOf[l.slot]++
			r.settle(res, r.s.Succeeded(l.slot, res.number, res.took, res.charge))
			continue
		}
		if !r.s.Failed(l.slot, res.number, res.took, res.charge, res.ending == failsForGood) {
			r.fatalf("the failure of task %d was taken for a duplicate", res.number)
		}
		r.lastFailure[res.number] = res
		r.histories[r.tasks[res.number]].failures++
	}
	for _, number := range l.tasks {
		r.s.Returned(l.slot, number)
	}
	if l.stuck {
		r.s.Stuck(l.slot)
	}
	if l.recalled {
		r.s.Answered(l.slot)
	}
	r.s.Reported(l.slot, l.credit)
}

func (r *run) settle(res result, attempts int) {
	if !r.open[res.number] {
		r.fatalf("task %d is settled twice", res.number)
	}
	rec := record{task: r.tasks[res.number], attempts: attempts, at: r.now, result: res}
	r.checkAttempts(rec)
	r.open[res.number], r.movedAt = false, r.now
	r.settled++
	r.enqueue(rec)
}

// failed returns the records of the tasks that were stored as failures.
func (c *campaign) failed() (records []*record) {
	for _, h := range c.histories {
		if h.record != nil && h.record.ending != succeeds {
			records = append(records, h.record)
		}
	}
	return records
}
