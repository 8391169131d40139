package scheduler

import "time"

// An agenda is simulated time: what is to happen, the soonest first. Things due at one moment
// happen in the order in which they were planned.
type agenda struct {
	now     time.Duration
	planned int64
	heap    []appointment
}

type appointment struct {
	at    time.Duration
	order int64
	do    func()
}

func (a *appointment) before(b *appointment) bool {
	return a.at < b.at || a.at == b.at && a.order < b.order
}

func (a *agenda) after(d time.Duration, do func()) { a.at(a.now+d, do) }

func (a *agenda) at(when time.Duration, do func()) {
	a.planned++
	a.heap = append(a.heap, appointment{max(when, a.now), a.planned, do})
	for h, i := a.heap, len(a.heap)-1; i > 0 && h[i].before(&h[(i-1)/2]); i = (i - 1) / 2 {
		h[i], h[(i-1)/2] = h[(i-1)/2], h[i]
	}
}

// advance does the next thing, of which there must be one.
func (a *agenda) advance() {
	next, last := a.heap[0], len(a.heap)-1
	a.heap[0], a.heap = a.heap[last], a.heap[:last]
	for h, i := a.heap, 0; 2*i+1 < len(h); {
		child := 2*i + 1
		if child+1 < len(h) && h[child+1].before(&h[child]) {
			child++
		}
		if !h[child].before(&h[i]) {
			break
		}
		h[i], h[child], i = h[child], h[i], child
	}
	a.now = next.at
	next.do()
}

// An alarm calls ring at the earliest time for which it has been set.
type alarm struct {
	ring func()
	due  time.Duration
	set  bool
}

func (a *agenda) wake(al *alarm, when time.Duration) {
	if al.set && al.due <= when {
		return
	}
	al.set, al.due = true, when
	a.at(when, func() {
		if al.set && al.due == when {
			al.set = false
			al.ring()
		}
	})
}
