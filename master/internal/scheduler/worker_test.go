package scheduler

import (
	"math"
	"time"
)

// These mirror package worker.
const (
	outboxBound   = 1 * mib
	laneBound     = 512 * kib
	leastPatience = 100 * ms
	longestNap    = 20 * ms
	respawnTime   = 20 * ms
	failureCharge = 600
)

type letterKind uint8

const (
	assign letterKind = iota
	recall
	halt
	reset
	report
	ready
	heartbeat
)

// A letter is any message. In a report, tasks are given back and credit is wanted.
type letter struct {
	kind            letterKind
	slot, most      int
	tasks           []int64
	results         []result
	credit          int64
	mean            time.Duration
	stuck, recalled bool
	arrives         time.Duration
}

type result struct {
	number int64
	took   time.Duration
	charge int64
	ending ending
	place  Place
}

// A link delays letters, and keeps their order.
type link struct {
	run      *run
	receiver *alarm
	letters  fifo[letter]
	last     time.Duration
}

func (k *link) send(l letter) {
	r := k.run
	k.last = max(k.last, r.now+1+time.Duration(r.random.Int64N(int64(r.delay))))
	l.arrives = k.last
	k.letters.push(l)
	r.at(l.arrives, func() { r.wake(k.receiver, r.now) })
}

func (k *link) receive() (letter, bool) {
	if k.letters.len() == 0 || k.letters.all()[0].arrives > k.run.now {
		return letter{}, false
	}
	return k.letters.pop(), true
}

type rankState uint8

const (
	working rankState = iota
	silent
	preparing
)

type simRank struct {
	Place
	run      *run
	state    rankState // as the master sees it
	slots    []*simSlot
	up, down link
	loop     alarm
	frozen   bool
}

func newRank(r *run, place Place) *simRank {
	k := &simRank{run: r, Place: place}
	k.loop.ring = k.turn
	k.up, k.down = link{run: r, receiver: &r.loop}, link{run: r, receiver: &k.loop}
	return k
}

func (k *simRank) addSlot(index int) *simSlot {
	k.slots = append(k.slots, &simSlot{rank: k, index: index})
	return k.slots[len(k.slots)-1]
}

// freeze stops the rank's thread. Its task processes go on, which makes late duplicates.
func (k *simRank) freeze(until time.Duration) {
	r := k.run
	if k.frozen {
		return
	}
	k.frozen = true
	if until > r.now+silence {
		r.after(silence, func() { r.lose(k) })
	}
	if until != never {
		r.at(until, func() {
			k.frozen = false
			k.up.send(letter{kind: heartbeat})
			k.turn()
		})
	}
}

func (k *simRank) turn() {
	if k.frozen {
		return
	}
	for l, ok := k.down.receive(); ok; l, ok = k.down.receive() {
		k.handle(l)
	}
	for _, s := range k.slots {
		s.collect()
		s.start()
		s.watch()
		s.sendReport()
		if len(s.lane) > 0 && sum(s.outbox) < outboxBound {
			k.run.wake(&k.loop, k.run.now)
		}
	}
}

func (k *simRank) handle(l letter) {
	switch s := k.run.slots[l.slot]; l.kind {
	case assign:
		s.credit, s.mean, s.tasks = l.credit, l.mean, append(s.tasks, l.tasks...)
	case recall:
		s.giveBack(l.most)
		s.report.recalled = true
	case halt:
		for _, s := range k.slots {
			if s.giveBack(math.MaxInt); s.running != nil {
				s.report.tasks = append(s.report.tasks, s.running.number)
				s.cutOff()
			}
		}
	case reset:
		for _, s := range k.slots {
			s.cutOff()
			*s = simSlot{rank: k, index: s.index}
		}
		k.up.send(letter{kind: ready})
	}
}

// A task goes through a slot's fields in their order.
type simSlot struct {
	rank  *simRank
	index int

	tasks   []int64
	running *result
	lane    []result
	outbox  []result
	report  letter

	laneCharge           int64
	began, mean          time.Duration
	crashed              bool
	credit, spent, asked int64
}

func sum(results []result) (charge int64) {
	for i := range results {
		charge += results[i].charge
	}
	return charge
}

// start runs the next task, unless the process waits for the rank to take a failure or to
// make room in the lane.
func (s *simSlot) start() {
	r, n := s.rank.run, len(s.lane)
	if s.running != nil || len(s.tasks) == 0 || s.laneCharge >= laneBound || n > 0 && s.lane[n-1].ending != succeeds {
		return
	}
	task := r.tasks[s.tasks[0]]
	h := &r.histories[task]
	h.places = append(h.places, s.rank.Place)
	res := &result{number: s.tasks[0], took: r.took(task), charge: r.charge(task), place: s.rank.Place}
	if res.ending = r.ending(attempt{task, s.rank.Host, len(h.places), r.now}); res.ending != succeeds {
		res.charge = failureCharge
	}
	if res.ending == failsAtOnce {
		res.took = 10 * us
	}
	if s.began = r.now; s.crashed {
		s.began += respawnTime
	}
	s.tasks, s.running, s.crashed = s.tasks[1:], res, res.ending == crashes
	r.computing++
	r.mostComputing = max(r.mostComputing, r.computing)
	r.at(s.began+res.took, func() { s.finish(res) })
}

func (s *simSlot) finish(res *result) {
	if s.running != res {
		return
	}
	r := s.rank.run
	s.cutOff()
	s.lane, s.laneCharge = append(s.lane, *res), s.laneCharge+res.charge
	s.start()
	r.wake(&s.rank.loop, r.now+min(s.mean*time.Duration(len(s.tasks))/4, longestNap))
}

func (s *simSlot) cutOff() {
	if s.running != nil {
		s.running = nil
		s.rank.run.computing--
	}
}

func (s *simSlot) collect() {
	if len(s.lane) > 0 && sum(s.outbox) < outboxBound {
		s.outbox, s.lane, s.laneCharge = append(s.outbox, s.lane...), nil, 0
	}
}

// watch gives back what waits behind a slow task.
func (s *simSlot) watch() {
	if s.running == nil || len(s.tasks) == 0 {
		return
	}
	r := s.rank.run
	if limit := s.began + max(leastPatience, 3*s.mean); r.now >= limit {
		s.giveBack(math.MaxInt)
		s.report.stuck = true
	} else if limit < s.began+s.running.took {
		r.wake(&s.rank.loop, limit)
	}
}

func (s *simSlot) giveBack(most int) {
	kept := max(0, len(s.tasks)-most)
	s.tasks, s.report.tasks = s.tasks[:kept], append(s.report.tasks, s.tasks[kept:]...)
}

func affordable(results []result, budget int64, orOne bool) (n int, charge int64) {
	for ; n < len(results) && (charge+results[n].charge <= budget || n == 0 && orOne); n++ {
		charge += results[n].charge
	}
	return n, charge
}

func (s *simSlot) sendReport() {
	r := s.rank.run
	n, charge := affordable(s.outbox, s.credit-s.spent, false)
	s.spent += charge
	asks := n < len(s.outbox) && s.asked <= s.credit
	if asks {
		_, next := affordable(s.outbox[n:], min(r.queue/2/int64(len(r.slots)), mib), true)
		s.asked, r.largestAsked = s.spent+next, max(r.largestAsked, next)
	}
	if n == 0 && !asks && !s.report.recalled && len(s.report.tasks) == 0 {
		return
	}
	s.report.kind, s.report.slot, s.report.credit, s.report.results = report, s.index, s.asked, s.outbox[:n]
	s.rank.up.send(s.report)
	s.report, s.outbox = letter{}, s.outbox[n:]
}
