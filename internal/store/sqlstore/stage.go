package sqlstore

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/farmrun/farmrun/internal/store"
)

const (
	// mostStages keeps the server loading one batch while it flushes the one before.
	mostStages = 2
	// So many batches go without a stage after one has failed. The rest doubles with each
	// failure in a row, so that a lasting cause wastes next to nothing.
	shortestRest, longestRest = 64, 4096
)

var errUnstaged = errors.New("the batch must be stored the usual way")

// A stage is a batch whose results are loaded ahead of its turn, in a transaction on a
// connection of its own. It assumes that the batches before it are stored as surveyed, and
// commits only if the guard then says so. On any doubt it is rolled back, and the usual way
// finds and reports the fault.
//
// A stage may hold a lock that the one before it waits for. The server cannot see that
// deadlock, so it is the connection's lock timeout that ends it.
type stage struct {
	attempt
	from   state
	cancel context.CancelFunc
	loaded chan struct{}
	err    error // with the attempt, the loader's until loaded is closed
}

// stages has a lock of its own, since Stage is called during a commit.
type stages struct {
	mu        sync.Mutex
	next      *state   // as it will be once all that are open have committed; nil if unknown
	open      []*stage // in order
	idle      []Conn
	used      bool  // since the last trim
	rest      int64 // the last one, unless a stage has committed since
	restUntil int64 // a batch's number
}

func (o *owner) Stage(ctx context.Context, b *store.Batch) {
	s := &o.stages
	s.mu.Lock()
	defer s.mu.Unlock()
	if o.store.dialect.Stageable == nil || s.next == nil || b.Number != s.next.lastBatch+1 || b.Number < s.restUntil || len(s.open) == mostStages {
		return
	}
	from := *s.next
	s.next = nil
	survey, err := newSurvey(from.catalog, o.store.dialect, o.store.name, b, map[int]string{})
	if err != nil || survey.changed {
		return
	}
	next := from
	next.lastBatch = b.Number
	for _, binding := range survey.bindings {
		next.lastSeq += int64(len(binding.stored))
	}
	tx := &transaction{session: session{campaignStore: o.store}, state: from, owner: o, usesDefaults: true}
	if last := len(s.idle) - 1; last >= 0 {
		tx.Conn, s.idle = s.idle[last], s.idle[:last]
	}
	st := &stage{attempt: attempt{tx, survey, allAtOnce}, from: from, loaded: make(chan struct{})}
	s.next, s.open, s.used = &next, append(s.open, st), true
	ctx, st.cancel = context.WithCancel(ctx)
	go func() {
		defer close(st.loaded)
		st.err = st.preload(ctx)
	}()
}

func (st *stage) preload(ctx context.Context) error {
	if st.Conn == nil {
		conn, err := st.db.Connect(ctx, Writing)
		if err != nil {
			return err
		}
		st.Conn = conn
		if err := conn.Enlist(ctx, st.owner.token, false); err != nil {
			return err
		}
	}
	st.Queue(st.dialect.BeginWrite)
	for _, b := range st.survey.bindings {
		if ok, err := st.dialect.Stageable(ctx, st.Conn, b.Name, st.mark(), defaults()); err != nil || !ok {
			return errors.Join(errUnstaged, err)
		}
	}
	return st.storeResults(ctx)
}

// commitStaged reports whether the batch had a stage, and that is now committed.
func (o *owner) commitStaged(ctx context.Context, number int64) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	st := o.stages.first()
	if st == nil || st.survey.batch.Number != number {
		return false
	}
	if st.commit(ctx) != nil {
		return false
	}
	o.stages.retireFirst()
	return true
}

func (st *stage) commit(ctx context.Context) error {
	select {
	case <-st.loaded:
	case <-ctx.Done():
		return ctx.Err()
	}
	if st.err != nil {
		return st.err
	}
	found, err := st.guard(ctx)
	if err != nil {
		return err
	}
	if found != st.from.progress || st.needTables() != nil {
		return errUnstaged
	}
	if err := st.storeRest(ctx, st.from.lastSeq); err != nil {
		return err
	}
	return st.conclude(ctx)
}

func (s *stages) first() *stage {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.open) == 0 {
		return nil
	}
	return s.open[0]
}

func (s *stages) retireFirst() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.open[0].cancel()
	s.idle = append(s.idle, s.open[0].Conn)
	s.open, s.rest = slices.Delete(s.open, 0, 1), 0
}

// resume lets the batch that follows st be staged.
func (s *stages) resume(st state) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.next = &st
}

// suspend rolls back the open stages, and reports whether there were any. There are no more
// until resume.
func (s *stages) suspend() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.next = nil; len(s.open) == 0 {
		return false
	}
	s.rest = min(max(2*s.rest, shortestRest), longestRest)
	s.restUntil = s.open[0].from.lastBatch + s.rest
	for _, st := range s.open {
		st.cancel()
		if <-st.loaded; st.Conn != nil {
			st.Conn.Close()
		}
	}
	s.open = nil
	return true
}

// trim gives the server back the connections that have not been needed since the last trim.
func (s *stages) trim() {
	s.mu.Lock()
	used := s.used
	s.used = false
	s.mu.Unlock()
	if !used {
		s.closeIdle()
	}
}

func (s *stages) closeIdle() {
	s.mu.Lock()
	idle := s.idle
	s.idle = nil
	s.mu.Unlock()
	for _, conn := range idle {
		conn.Close()
	}
}
