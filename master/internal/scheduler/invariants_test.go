package scheduler

import (
	"slices"
	"time"
)

// check is the one check of all invariants. It follows every step of every simulation.
func (r *run) check(effects []Effect) {
	r.checkPlaces()
	r.checkCounters()
	r.checkHosts()
	r.checkBounds()
	r.checkFairness(effects)
	r.checkSilence()
	if r.computing > 0 || r.committing {
		r.movedAt = r.now
	}
	if r.now-r.movedAt > hung || r.steps > 1000*(len(r.histories)+100) {
		r.fatalf("the run does not end: %d of %d tasks are settled after %d steps and %d recalls",
			r.settled, r.added, r.steps, r.recalls)
	}
}

// checkPlaces finds every open task, in the modelled world or in the scheduler, exactly once.
func (r *run) checkPlaces() {
	s, found := r.s, 0
	held := make([]int, len(r.slots))
	find := func(number int64, slot int, where string) {
		if !r.open[number] || r.seen[number] == r.steps {
			r.fatalf("task %d is %s, and also settled or elsewhere", number, where)
		}
		if holder := s.holders.Get(number); holder == nil || int(*holder) != slot {
			r.fatalf("task %d is %s (slot %d), and the scheduler does not think so", number, where, slot)
		}
		r.seen[number] = r.steps
		found++
		if slot != nobody {
			held[slot]++
		}
	}
	for _, rank := range r.ranks {
		if r.working(rank) {
			rank.eachTask(find)
		}
	}
	for _, number := range s.back.all() {
		find(number, nobody, "given back")
	}
	for _, number := range s.due.all() {
		find(number, nobody, "due a retry")
	}
	for _, t := range s.backoffs {
		find(t.task, nobody, "backing off")
	}
	for i := range s.hosts {
		for _, t := range s.hosts[i].deferred {
			find(t.task, nobody, "deferred")
		}
	}
	if open := len(r.tasks) - int(r.settled); found != open {
		r.fatalf("%d tasks are open, but %d are somewhere", open, found)
	}
	for i, n := range held {
		if got, _ := s.Held(i); got != n {
			r.fatalf("slot %d has %d tasks, and the scheduler counts %d", i, n, got)
		}
	}
	r.mostOpen = max(r.mostOpen, found)
}

func (k *simRank) eachTask(find func(number int64, slot int, where string)) {
	each := func(slot int, where string, tasks []int64, results []result) {
		for _, number := range tasks {
			find(number, slot, where)
		}
		for i := range results {
			find(results[i].number, slot, where)
		}
	}
	for _, messages := range [][]message{k.down.messages.all(), k.up.messages.all()} {
		for i := range messages {
			each(messages[i].slot, "in a message", messages[i].tasks, messages[i].results)
		}
	}
	for _, s := range k.slots {
		each(s.index, "in a ring", s.tasks, s.ring)
		each(s.index, "in an outbox", s.report.tasks, s.outbox)
		if s.running != nil {
			find(s.running.number, s.index, "running")
		}
	}
}

func (r *run) checkCounters() {
	type counters struct {
		live, idle, recalls, pulling, waiters int
		held, promised, queued                int64
	}
	s, want := r.s, counters{queued: r.inQueue}
	for i := range s.slots {
		sl := &s.slots[i]
		if sl.live != r.working(r.slots[i].rank) || sl.spent > sl.granted {
			r.fatalf("slot %d is out of step with its rank, or overdrawn: %+v", i, *sl)
		}
		want.live += count(sl.live)
		want.idle += count(sl.live && sl.held == 0)
		want.recalls += count(sl.recalled)
		want.pulling += count(sl.pulled)
		want.waiters += count(sl.waits())
		want.held += int64(sl.held)
		want.promised += sl.granted - sl.spent
	}
	if got := (counters{s.Live(), s.Idle(), s.recalls, s.pulling, s.Waiters(), s.held, s.promised, s.Queued()}); got != want {
		r.fatalf("the counters are %+v, and should be %+v", got, want)
	}
	for number := range s.failing {
		if !r.open[number] {
			r.fatalf("task %d is settled and still failing", number)
		}
	}
}

func count(b bool) int {
	if b {
		return 1
	}
	return 0
}

func (r *run) checkHosts() {
	s, trusted, doubted, deferred := r.s, 0, 0, 0
	for i := range s.hosts {
		h, live := &s.hosts[i], 0
		for _, slot := range h.slots {
			live += count(s.slots[slot].live)
		}
		if h.live != live || slices.Contains(s.doubts, i) != (live > 0 && h.doubted()) {
			r.fatalf("host %d has %d live slots, but is %+v with doubts %v", i, live, *h, s.doubts)
		}
		trusted += count(live > 0 && !h.doubted())
		doubted += count(live > 0 && h.doubted())
		deferred += len(h.deferred)
	}
	if s.trusted != trusted || len(s.doubts) != doubted || s.deferred != deferred {
		r.fatalf("the hostCounts are %+v, for %d trusted, %d doubted and %d deferred", s.hostCounts, trusted, doubted, deferred)
	}
	if s.live > 0 && trusted == 0 {
		r.fatalf("every host is doubted")
	}
}

// checkBounds allows the queue one request beyond its size, and the failures, which the
// master has in memory already when they become final.
func (r *run) checkBounds() {
	s := r.s
	if used := s.queued + s.promised - r.failuresInQueue; used > r.queue+r.largestAsked {
		r.fatalf("%d are queued or promised, and the largest request was %d", used, r.largestAsked)
	}
	r.mostQueued = max(r.mostQueued, s.queued)
	for i := range s.slots {
		if s.slots[i].held > mostHeld {
			r.fatalf("slot %d holds %d tasks", i, s.slots[i].held)
		}
	}
	if int64(len(r.tasks)) > r.added {
		r.fatalf("%d tasks were handed out, and %d added", len(r.tasks), r.added)
	}
}

func (r *run) checkFairness(effects []Effect) {
	s, idle, loaded := r.s, nobody, nobody
	for i := range s.slots {
		switch sl := &s.slots[i]; {
		case sl.live && sl.held == 0 && !s.hosts[sl.Host].doubted():
			idle = i
		case sl.held > 1 && !sl.waits():
			loaded = i
		}
	}
	if s.waiters > 0 && s.queued == 0 && s.pulling == 0 {
		r.fatalf("results wait for a queue that is empty")
	}
	for _, e := range effects {
		if r.draining && len(e.Tasks) > 0 {
			r.fatalf("slot %d is handed tasks after Drain", e.Slot)
		}
		if idle != nobody && s.slots[e.Slot].held > 1 && len(e.Tasks) > 0 {
			r.fatalf("slot %d gets a second task while slot %d has none", e.Slot, idle)
		}
	}
	if idle == nobody || r.draining {
		return
	}
	heldBack := s.trialPending() || len(s.failing) > mostFailing
	if s.back.len() > 0 || int64(len(r.tasks)) < r.added && !heldBack {
		r.fatalf("slot %d starves while tasks are ready", idle)
	}
	if s.due.len() > 0 && r.now >= s.failing[s.due.all()[0]].due+retryHoldout {
		r.fatalf("slot %d starves while a retry has waited for long", idle)
	}
	if loaded != nobody && s.recalls == 0 {
		r.fatalf("slot %d starves, and nothing is recalled from slot %d", idle, loaded)
	}
}

// checkAttempts sees that only a task's own failures cost it attempts, and that a task fails
// only when it has none left.
func (r *run) checkAttempts(rec record) {
	tried := r.histories[rec.task].failures + count(rec.ending == succeeds)
	exact := r.hosts == 1 && r.runs == 1
	if rec.attempts < 1 || rec.attempts > min(tried, r.retries+1) || exact && rec.attempts != tried {
		r.fatalf("task %d is settled with %d attempts, after %d", rec.task, rec.attempts, tried)
	}
	if rec.ending != succeeds && rec.ending != failsForGood && rec.attempts <= r.retries {
		r.fatalf("task %d fails with retries left", rec.task)
	}
}

// outOfReach returns for how much of the last so long a rank or one of its relays was to be frozen.
func (r *run) outOfReach(rank *simRank, last time.Duration) (total time.Duration) {
	for _, f := range r.freezes {
		if frozen := r.ranks[f.rank]; r.runs == 1 && (frozen == rank || slices.Contains(rank.relays, frozen)) {
			total += max(0, min(f.to, r.now)-max(f.from, r.now-last))
		}
	}
	return total
}

// checkLoss sees that only a freeze, its own or a relay's, costs a rank its tasks.
func (r *run) checkLoss(rank *simRank) {
	if r.outOfReach(rank, silence) < silence-heartbeatEvery-2*r.delay {
		r.fatalf("rank %d is lost, though it could be heard", rank.Rank)
	}
}

// checkSilence sees that a rank does not keep its tasks for long once it cannot be heard.
func (r *run) checkSilence() {
	for _, rank := range r.ranks {
		if r.working(rank) && r.now-r.workers.Worker(rank.Rank).HeardAt > silence+heartbeatEvery {
			r.fatalf("rank %d has long been silent, and still holds its tasks", rank.Rank)
		}
	}
}
