package scheduler

import "time"

// A timeline is simulated time: what is to happen, the soonest first. Things due at one moment
// happen in the order in which they were planned.
type timeline struct {
	now     time.Duration
	planned int64
	heap    []timedCall
}

type timedCall struct {
	at    time.Duration
	order int64
	do    func()
}

func (a *timedCall) before(b *timedCall) bool {
	return a.at < b.at || a.at == b.at && a.order < b.order
}

func (a *timeline) after(d time.Duration, do func()) { a.at(a.now+d, do) }

func (a *timeline) at(when time.Duration, do func()) {
	a.planned++
	a.heap = append(a.heap, timedCall{max(when, a.now), a.planned, do})
	for h, i := a.heap, len(a.heap)-1; i > 0 && h[i].before(&h[(i-1)/2]); i = (i - 1) / 2 {
		h[i], h[(i-1)/2] = h[(i-1)/2], h[i]
	}
}

// advance does the next thing, of which there must be one.
func (a *timeline) advance() {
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

// An alarm calls fire at the earliest time for which it has been set.
type alarm struct {
	fire func()
	due  time.Duration
	set  bool
}

func (a *timeline) wake(al *alarm, when time.Duration) {
	if al.set && al.due <= when {
		return
	}
	al.set, al.due = true, when
	a.at(when, func() {
		if al.set && al.due == when {
			al.set = false
			al.fire()
		}
	})
}
