package sqlstore

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/farmrun/farmrun/internal/store"
)

const (
	// maxPreloads keeps the server loading one batch while it flushes the one before.
	maxPreloads = 2
	// So many batches go without a preload after one has failed. The backoff doubles with each
	// failure in a row, so that a lasting cause wastes next to nothing.
	minBackoff, maxBackoff = 64, 4096
)

var errNotPreloaded = errors.New("the batch must be stored the usual way")

// A preload is a batch whose results are loaded ahead of its turn, in a transaction on a
// connection of its own. Without preloads, a run of short tasks with 3 parameters, 8 floats and a
// text takes 12% longer in PostgreSQL.
//
// A preload assumes that the batches before it are stored as planned, and commits only if the
// guard then says so. On any doubt it is rolled back, and the usual way finds and reports the fault.
// It may hold a lock that the preload before it waits for. The server cannot see that deadlock,
// so it is the connection's lock timeout that ends it.
type preload struct {
	loader
	assumed counters
	cancel  context.CancelFunc
	loaded  chan struct{} // until it is closed, err and the transaction belong to start
	err     error
}

// preloads has a lock of its own, since a batch is preloaded during the commit of another.
type preloads struct {
	*location
	pool

	mu       sync.Mutex
	next     *state     // as it will be once all that are open have committed; nil if unknown
	open     []*preload // in order
	backoff  int64      // the last one, unless a preload has committed since
	resumeAt int64      // a batch's number
}

func (s *preloads) add(ctx context.Context, b *store.Batch) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.dialect.Preloadable == nil || s.next == nil || b.Number != s.next.lastBatch+1 || b.Number < s.resumeAt || len(s.open) == maxPreloads {
		return
	}
	from := *s.next
	s.next = nil
	plan, err := newPlan(from.catalog, s.dialect, s.name, b, map[int]string{})
	if err != nil || plan.changed {
		return
	}
	next := from
	next.lastBatch = b.Number
	for _, binding := range plan.bindings {
		next.lastSeq += int64(len(binding.stored))
	}
	tx := &transaction{session: session{s.take(), s.location}, state: from}
	st := &preload{loader: loader{tx, plan, allAtOnce}, assumed: from.counters, loaded: make(chan struct{})}
	s.next = &next
	s.open = append(s.open, st)
	ctx, st.cancel = context.WithCancel(ctx)
	go func() {
		defer close(st.loaded)
		st.err = st.start(ctx)
	}()
}

func (st *preload) start(ctx context.Context) error {
	if st.Conn == nil {
		conn, err := st.db.Connect(ctx, Writing)
		if err != nil {
			return err
		}
		st.Conn = conn
		if err := conn.AddWriter(ctx, st.token, false); err != nil {
			return err
		}
	}
	st.Queue(st.dialect.BeginWrite)
	for _, b := range st.plan.bindings {
		if ok, err := st.dialect.Preloadable(ctx, st.Conn, b.Name, st.mark()); err != nil || !ok {
			return errors.Join(errNotPreloaded, err)
		}
	}
	return st.storeResults(ctx)
}

// completeFirst returns the first preload's transaction, ready to commit, if it is this batch's.
func (s *preloads) completeFirst(ctx context.Context, batch int64) (*transaction, error) {
	st := s.first()
	if st == nil || st.plan.batch.Number != batch {
		return nil, errNotPreloaded
	}
	select {
	case <-st.loaded:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if st.err != nil {
		return nil, st.err
	}
	found, err := st.guard(ctx)
	if err != nil || found != st.assumed || st.needTables() != nil {
		return nil, errors.Join(errNotPreloaded, err)
	}
	return st.transaction, st.storeRest(ctx, st.assumed.lastSeq)
}

func (s *preloads) first() *preload {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.open) == 0 {
		return nil
	}
	return s.open[0]
}

// removeFirst follows the commit of the first preload.
func (s *preloads) removeFirst() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.open[0].cancel()
	s.put(s.open[0].Conn)
	s.open = slices.Delete(s.open, 0, 1)
	s.backoff = 0
}

// resume lets the batch that follows st be preloaded.
func (s *preloads) resume(st state) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.next = &st
}

// suspend rolls back the open preloads, and reports whether there were any. There are no more
// until resume.
func (s *preloads) suspend() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.next = nil
	if len(s.open) == 0 {
		return false
	}
	s.backoff = min(max(2*s.backoff, minBackoff), maxBackoff)
	s.resumeAt = s.open[0].assumed.lastBatch + s.backoff
	for _, st := range s.open {
		st.cancel()
		<-st.loaded
		if st.Conn != nil {
			st.Close()
		}
	}
	s.open = nil
	return true
}
