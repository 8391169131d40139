package master

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/farmrun/farmrun/internal/clock"
	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/store/spool"
)

const (
	firstRetry   = 100 * time.Millisecond
	longestRetry = 5 * time.Second
)

// silentCommit is how long a commit may take before the store counts as away. The commit
// goes on meanwhile.
var silentCommit = clock.Silence / 2

// A writer moves batches from the queue to the store, by way of the spool while the store
// is away. Batches reach the store in order: the spool's, the pending one, the queue's.
type writer struct {
	queue     *queue
	owner     store.Owner
	spool     *spool.Spool
	next      store.Batch // the next batch's number, run and signatures
	notice    func(string)
	safe      func(records []byte)       // is told of those that are in the store or the spool; may be nil
	publish   func(records []byte) error // the files that belong to them; may be nil
	committed func(store.Receipt)
	wake      func()

	pending    *batch      // taken from the queue, and neither stored nor spooled
	commit     *commitCall // the commit under way
	spooled    []counts    // of each batch in the spool
	retryAt    time.Time   // no commit starts before it
	backoff    time.Duration
	publishErr error

	mu    sync.Mutex
	state writerState
}

type commitCall struct {
	started time.Time
	done    chan struct{}
	receipt store.Receipt
	err     error
}

// writerState is what the loop may know of the writer.
type writerState struct {
	freed      int64 // charge that has left the queue, for the store or the spool
	stored     counts
	commits    int64
	commitTime time.Duration
	lastCommit time.Time
	busySince  time.Time // when the commit under way began
	awaySince  time.Time
	away       error // why, while the store is away
	spooled    int64 // records
	spoolFull  bool
	lost       int64 // records that could be neither stored nor spooled
	err        error // why the writer gave up
	ended      bool
}

func (w *writer) look() writerState {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.state
}

// change is how the writer alters its state, which it alone may read without the lock.
func (w *writer) change(change func(*writerState)) {
	w.mu.Lock()
	change(&w.state)
	w.mu.Unlock()
	w.wake()
}

// run returns when the queue is closed and all of it is stored or, after a lasting error
// or the end of ctx, spooled.
func (w *writer) run(ctx context.Context) {
	if err := w.write(ctx); err != nil {
		w.change(func(s *writerState) { s.err = err })
		w.spoolRest(errors.Is(err, store.ErrFenced))
	}
	if err := w.spool.Close(); err != nil {
		w.notice(err.Error())
	}
	w.change(func(s *writerState) { s.ended = true })
}

func (w *writer) write(ctx context.Context) error {
	timer := time.NewTimer(time.Hour)
	defer timer.Stop()
	for {
		wait, ended := w.fetch()
		if w.publishErr != nil && w.commit == nil {
			return w.publishErr
		}
		if ended && w.pending == nil && w.commit == nil && len(w.spooled) == 0 {
			return nil
		}
		var answered chan struct{}
		if w.commit == nil && (w.pending != nil || len(w.spooled) > 0) {
			if left := time.Until(w.retryAt); left > 0 {
				wait = min(wait, left)
			} else if err := w.beginCommit(ctx); err != nil {
				return err
			}
		}
		if w.commit != nil {
			w.preloadNext(ctx)
			answered = w.commit.done
			wait = min(wait, silentCommit/4)
			if w.state.away == nil && time.Since(w.commit.started) > silentCommit {
				w.noteAway(fmt.Errorf("a commit has had no answer for %s", event.Duration(silentCommit)))
			}
		}
		timer.Reset(wait)
		select {
		case <-answered:
			if err := w.endCommit(ctx); err != nil {
				return err
			}
		case <-ctx.Done():
			if w.commit != nil {
				<-w.commit.done
				_ = w.endCommit(ctx) // it may have gone through at the last moment
			}
			return context.Cause(ctx)
		case <-w.queue.ready:
		case <-timer.C:
		}
	}
}

// take is the queue's take, for a batch whose files are in their place. One whose files cannot be
// published is dropped, so that its tasks run again.
func (w *writer) take() (b *batch, wait time.Duration, ended bool) {
	b, wait, ended = w.queue.take()
	if b == nil || w.publish == nil {
		return b, wait, ended
	}
	if err := w.publish(b.records); err != nil {
		w.publishErr = err
		w.drop(b)
		return nil, 0, false
	}
	return b, 0, false
}

func (w *writer) drop(b *batch) {
	w.change(func(s *writerState) {
		s.freed += b.charge
		s.lost += b.total()
	})
}

// fetch takes the next batch that is due and, while the store is away, spools all it can.
func (w *writer) fetch() (wait time.Duration, ended bool) {
	for {
		away := w.state.away != nil
		if w.pending == nil && (away || w.commit == nil) {
			w.pending, wait, ended = w.take()
			if w.pending == nil {
				return wait, ended
			}
		}
		if !away {
			return longestRetry, false
		}
		spooled := w.spoolPending()
		if !spooled {
			return longestRetry, false
		}
	}
}

func (w *writer) pendingIsSafe() {
	if w.safe != nil {
		w.safe(w.pending.records)
	}
}

func (w *writer) pendingBatch() *store.Batch {
	b := w.next
	b.Records = w.pending.records
	return &b
}

// spoolPending may spool the batch whose commit is under way. That makes it the spool's
// only batch, and endCommit then takes it from there.
func (w *writer) spoolPending() bool {
	if err := w.spool.Append(w.pendingBatch()); err != nil {
		if !w.state.spoolFull {
			w.notice(fmt.Sprintf("%v; workers now wait for the store", err))
			w.change(func(s *writerState) { s.spoolFull = true })
		}
		return false
	}
	w.pendingIsSafe()
	t := w.pending.counts
	w.spooled = append(w.spooled, t)
	w.pending = nil
	w.next.Number++
	w.change(func(s *writerState) {
		s.freed += t.charge
		s.spooled += t.total()
	})
	return true
}

func (w *writer) beginCommit(ctx context.Context) (err error) {
	var b *store.Batch
	if len(w.spooled) == 0 {
		b = w.pendingBatch()
		if w.pending.charge >= w.queue.full {
			w.owner.Preload(ctx, b)
		}
	} else {
		b, err = w.spool.Oldest()
	}
	if err != nil {
		return err
	}
	f := &commitCall{started: time.Now(), done: make(chan struct{})}
	w.commit = f
	w.change(func(s *writerState) { s.busySince = f.started })
	go func() {
		defer close(f.done)
		f.receipt, f.err = w.owner.Commit(ctx, b)
	}()
	return nil
}

// preloadNext lets the store start on the batch behind the one that is being committed.
func (w *writer) preloadNext(ctx context.Context) {
	if next := w.queue.complete(); next != nil && w.pending != nil && len(w.spooled) == 0 {
		b := w.next
		b.Number, b.Records = b.Number+1, next.records
		w.owner.Preload(ctx, &b)
	}
}

func (w *writer) noteAway(why error) {
	if w.state.away == nil {
		w.notice(fmt.Sprintf("%v. Tasks go on, and results wait in %s", why, w.spool.Path()))
		w.change(func(s *writerState) { s.awaySince = time.Now() })
	}
	w.change(func(s *writerState) { s.away = why })
}

// endCommit takes the answer to a commit, and returns an error that is not worth a retry.
func (w *writer) endCommit(ctx context.Context) error {
	f := w.commit
	w.commit = nil
	w.change(func(s *writerState) { s.busySince = time.Time{} })
	switch {
	case f.err != nil && ctx.Err() != nil:
		return context.Cause(ctx)
	case errors.Is(f.err, store.ErrAway):
		w.noteAway(f.err)
		w.backoff = min(max(2*w.backoff, firstRetry), longestRetry, clock.StoreAway/8)
		w.retryAt = time.Now().Add(w.backoff)
		return nil
	case f.err != nil:
		return f.err
	}
	w.backoff = 0
	if w.state.away != nil {
		w.notice("the store is back after " + event.Duration(time.Since(w.state.awaySince)))
	}
	for _, warning := range f.receipt.Warnings {
		w.notice(warning)
	}
	t, wasSpooled := w.releaseBatch()
	refused := max(0, f.receipt.Failures-t.failures)
	t.results, t.failures = t.results-refused, t.failures+refused
	w.committed(f.receipt)
	w.change(func(s *writerState) {
		s.stored.add(t)
		if wasSpooled {
			s.spooled -= t.total()
		} else {
			s.freed += t.charge
		}
		s.commits++
		s.commitTime += time.Since(f.started)
		s.lastCommit = time.Now()
		s.away, s.spoolFull = nil, false
	})
	return nil
}

// releaseBatch lets go of the batch that was just committed.
func (w *writer) releaseBatch() (t counts, wasSpooled bool) {
	if len(w.spooled) > 0 {
		if err := w.spool.Drop(); err != nil {
			w.notice(err.Error())
		}
		t, w.spooled = w.spooled[0], w.spooled[1:]
		return t, true
	}
	w.pendingIsSafe()
	w.queue.recycle(w.pending)
	t, w.pending = w.pending.counts, nil
	w.next.Number++
	return t, false
}

// spoolRest spools all that is left or still comes. A master that was fenced off drops it
// instead: the campaign's new owner is running those tasks.
func (w *writer) spoolRest(drop bool) {
	w.change(func(s *writerState) { s.spoolFull = true }) // the outcome tells of what did not fit
	if drop {
		w.publish = nil
	}
	for {
		if w.pending != nil && !drop {
			w.spoolPending()
		}
		if w.pending != nil {
			w.drop(w.pending)
		}
		var wait time.Duration
		var ended bool
		w.pending, wait, ended = w.take()
		if ended {
			return
		}
		select {
		case <-w.queue.ready:
		case <-time.After(wait):
		}
	}
}
