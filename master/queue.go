package master

import (
	"sync"
	"time"

	"github.com/farmrun/farmrun/internal/store"
)

// linger is how long results gather before a commit, unless something waits for it. It is
// most of what a hard kill can lose.
const linger = 100 * time.Millisecond

// A batch is records that are committed together.
type batch struct {
	records []byte
	counts
	opened time.Time
}

// counts sums up a batch's records.
type counts struct {
	charge            int64
	results, failures int64
	retried           int64 // failures that these records replace
}

func (t *counts) total() int64 { return t.results + t.failures }

func (t *counts) add(other counts) {
	t.charge += other.charge
	t.results += other.results
	t.failures += other.failures
	t.retried += other.retried
}

// A queue passes records from the loop to the writer. It never blocks the loop and refuses
// nothing: the scheduler's credits are what bounds it.
type queue struct {
	full  int64         // the charge at which a batch is complete
	ready chan struct{} // tells the writer to look again

	mu      sync.Mutex
	batches []*batch
	spare   [][]byte
	urgent  bool
	closed  bool
}

// A quarter of the queue makes a commit, so that workers go on while it is stored.
func newQueue(limit int64) *queue {
	return &queue{full: min(limit/4, 64<<20), ready: make(chan struct{}, 1)}
}

func (q *queue) signal() {
	select {
	case q.ready <- struct{}{}:
	default:
	}
}

// with lets fill add records, all of which go into one commit.
func (q *queue) with(fill func(*batch)) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if n := len(q.batches); n == 0 || q.batches[n-1].charge >= q.full {
		b := &batch{opened: time.Now()}
		if last := len(q.spare) - 1; last >= 0 {
			b.records, q.spare = q.spare[last], q.spare[:last]
		} else if n > 0 { // it will probably fill as the last did, and growing leaves garbage
			size := min(len(q.batches[n-1].records), int(q.full))
			b.records = make([]byte, 0, size+size/8)
		}
		q.batches = append(q.batches, b)
	}
	last := len(q.batches) - 1
	b := q.batches[last]
	wasEmpty := b.charge == 0
	fill(b)
	if b.charge == 0 {
		q.batches = q.batches[:last]
		q.spare = append(q.spare, b.records)
	} else if wasEmpty || b.charge >= q.full {
		q.signal()
	}
}

func (b *batch) append(r *store.Record, charge int64) {
	if size := r.Size(); cap(b.records)-len(b.records) < size {
		b.records = append(make([]byte, 0, 2*len(b.records)+size), b.records...) // append would grow too slowly
	}
	b.records = r.Append(b.records)
	b.charge += charge
	if r.Failed {
		b.failures++
	} else {
		b.results++
	}
	if r.Retried {
		b.retried++
	}
}

// hurry says that something waits for the next commit.
func (q *queue) hurry() {
	q.mu.Lock()
	defer q.mu.Unlock()
	if !q.urgent && len(q.batches) > 0 {
		q.urgent = true
		q.signal()
	}
}

// close says that no more records will come.
func (q *queue) close() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.closed = true
	q.signal()
}

// take returns the oldest batch if it is due. Otherwise it tells how soon to ask again, and
// whether there will never be another.
func (q *queue) take() (b *batch, wait time.Duration, ended bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.batches) == 0 {
		return nil, time.Hour, q.closed
	}
	b = q.batches[0]
	wait = linger - time.Since(b.opened)
	if wait > 0 && !q.urgent && !q.closed && b.charge < q.full {
		return nil, wait, false
	}
	q.batches[0] = nil
	q.batches = q.batches[1:]
	q.urgent = false
	return b, 0, false
}

// complete returns the oldest batch, and leaves it there, if it can grow no more.
func (q *queue) complete() *batch {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.batches) == 0 || q.batches[0].charge < q.full && !q.closed {
		return nil
	}
	return q.batches[0]
}

// recycle keeps a committed batch's memory for the next.
func (q *queue) recycle(b *batch) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if int64(cap(b.records)) <= 3*q.full {
		q.spare = append(q.spare, b.records[:0])
	}
}
