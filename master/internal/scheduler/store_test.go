package scheduler

import "time"

const (
	linger     = 100 * ms
	commitTime = 2 * ms
)

// A store is the queue and the writer of a run. An outage is one in which the spool is full:
// until then the scheduler cannot tell it from a quick store.
type store struct {
	waiting         []record
	writer          alarm
	committing      bool
	waitingCharge   int64
	inQueue         int64 // charge that is waiting or being committed
	failuresInQueue int64 // the part of it that is failures
	freed           int64 // charge of which the scheduler has yet to be told
}

type record struct {
	task     int64
	attempts int
	at       time.Duration // when it was queued
	result
}

func (r *run) enqueue(rec record) {
	r.waiting = append(r.waiting, rec)
	r.waitingCharge += rec.charge
	r.inQueue += rec.charge
	if rec.ending != succeeds {
		r.failuresInQueue += rec.charge
	}
	r.wake(&r.writer, r.now+linger)
}

// urge starts a commit if a batch is full, or something waits for it.
func (r *run) urge(hurry bool) {
	if hurry || r.waitingCharge >= r.queue/4 {
		r.commit()
	}
}

func (r *run) commit() {
	if r.committing || len(r.waiting) == 0 {
		return
	}
	n, charge := 0, int64(0)
	for ; n < len(r.waiting) && charge < r.queue/4; n++ {
		charge += r.waiting[n].charge
	}
	batch := r.waiting[:n]
	r.waiting, r.waitingCharge, r.committing = r.waiting[n:], r.waitingCharge-charge, true
	start := r.now
	for _, outage := range r.outages {
		if outage.from <= start && start < outage.to {
			start = outage.to
		}
	}
	r.at(start+commitTime+time.Duration(n)*r.rowTime, func() { r.land(batch) })
}

func (r *run) land(batch []record) {
	for i := range batch {
		rec := &batch[i]
		if r.histories[rec.task].record != nil {
			r.fatalf("task %d is stored twice", rec.task)
		}
		r.histories[rec.task].record = rec
		r.inQueue, r.freed = r.inQueue-rec.charge, r.freed+rec.charge
		if rec.ending != succeeds {
			r.failuresInQueue -= rec.charge
		}
	}
	r.stored += int64(len(batch))
	r.committing, r.movedAt = false, r.now
	r.wake(&r.writer, r.now+linger)
	r.wake(&r.loop, r.now)
}
