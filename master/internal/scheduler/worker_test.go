package scheduler

import (
	"math"
	"slices"
	"time"
)

// These mirror package worker.
const (
	outboxBound   = 1 * mib
	ringBound     = 512 * kib
	leastPatience = 100 * ms
	longestNap    = 20 * ms
	respawnTime   = 20 * ms
	failureCharge = 600
)

type messageKind uint8

const (
	assign messageKind = iota
	recall
	halt
	reset
	report
	ready
	heartbeat
)

// A message is any message. In a report, tasks are given back and credit is wanted.
type message struct {
	kind            messageKind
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

// A link delays messages, and keeps their order. A frozen relay on its way holds them all up.
type link struct {
	run      *run
	rank     *simRank
	receiver *alarm
	messages fifo[message]
	last     time.Duration
}

func (k *link) send(l message) {
	r := k.run
	k.last = max(k.last, r.now+1+time.Duration(r.random.Int64N(int64(r.delay))))
	l.arrives = k.last
	k.messages.push(l)
	r.at(l.arrives, func() { r.wake(k.receiver, r.now) })
}

func (k *link) receive() (message, bool) {
	if k.messages.len() == 0 || k.messages.all()[0].arrives > k.run.now || k.rank.cutOff() {
		return message{}, false
	}
	return k.messages.pop(), true
}

type simRank struct {
	Place
	run      *run
	relays   []*simRank // between it and the master
	sentAt   time.Duration
	slots    []*simSlot
	up, down link
	loop     alarm
	frozen   bool
}

func newRank(r *run, place Place) *simRank {
	k := &simRank{run: r, Place: place}
	k.loop.fire = k.turn
	k.up, k.down = link{run: r, rank: k, receiver: &r.loop}, link{run: r, rank: k, receiver: &k.loop}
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
	if until != never {
		r.at(until, func() {
			k.frozen = false
			for _, rank := range r.ranks { // those behind it have messages waiting
				r.wake(&rank.loop, r.now)
			}
			r.wake(&r.loop, r.now)
		})
	}
}

// cutOff reports whether one of the rank's relays is frozen.
func (k *simRank) cutOff() bool {
	return slices.ContainsFunc(k.relays, func(relay *simRank) bool { return relay.frozen })
}

func (k *simRank) send(m message) {
	k.sentAt = k.run.now
	k.up.send(m)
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
		if len(s.ring) > 0 && sum(s.outbox) < outboxBound {
			k.run.wake(&k.loop, k.run.now)
		}
	}
	if k.run.now-k.sentAt >= heartbeatEvery {
		k.send(message{kind: heartbeat})
	}
	k.run.wake(&k.loop, k.sentAt+heartbeatEvery)
}

func (k *simRank) handle(l message) {
	switch s := k.run.slots[l.slot]; l.kind {
	case assign:
		s.credit, s.mean, s.tasks = l.credit, l.mean, append(s.tasks, l.tasks...)
	case recall:
		s.giveBack(l.most)
		s.report.recalled = true
	case halt:
		for _, s := range k.slots {
			s.giveBack(math.MaxInt)
			if s.running != nil {
				s.report.tasks = append(s.report.tasks, s.running.number)
				s.cutOff()
			}
		}
	case reset:
		for _, s := range k.slots {
			s.cutOff()
			*s = simSlot{rank: k, index: s.index}
		}
		k.send(message{kind: ready})
	}
}

// A task goes through a slot's fields in their order.
type simSlot struct {
	rank  *simRank
	index int

	tasks   []int64
	running *result
	ring    []result
	outbox  []result
	report  message

	ringCharge           int64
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
// make room in the ring.
func (s *simSlot) start() {
	r, n := s.rank.run, len(s.ring)
	if s.running != nil || len(s.tasks) == 0 || s.ringCharge >= ringBound || n > 0 && s.ring[n-1].ending != succeeds {
		return
	}
	task := r.tasks[s.tasks[0]]
	h := &r.histories[task]
	h.places = append(h.places, s.rank.Place)
	res := &result{number: s.tasks[0], took: r.took(task), charge: r.charge(task), place: s.rank.Place}
	res.ending = r.ending(attempt{task, s.rank.Host, len(h.places), r.now})
	if res.ending != succeeds {
		res.charge = failureCharge
	}
	if res.ending == failsAtOnce {
		res.took = 10 * us
	}
	s.began = r.now
	if s.crashed {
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
	s.ring, s.ringCharge = append(s.ring, *res), s.ringCharge+res.charge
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
	if len(s.ring) > 0 && sum(s.outbox) < outboxBound {
		s.outbox, s.ring, s.ringCharge = append(s.outbox, s.ring...), nil, 0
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
	s.rank.send(s.report)
	s.report, s.outbox = message{}, s.outbox[n:]
}
