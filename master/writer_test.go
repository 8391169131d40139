package master

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/store/spool"
	"github.com/farmrun/farmrun/internal/test/testbed"
	"github.com/farmrun/farmrun/internal/test/testcampaign"
	"github.com/farmrun/farmrun/internal/value"
)

func TestMain(m *testing.M) { testbed.Main(m) }

var errAway = fmt.Errorf("%w: injected", store.ErrAway)

// A fault stands before the real commit, which it may call.
type fault func(commit func() error) error

func pass(commit func() error) error      { return commit() }
func refuse(func() error) error           { return errAway }
func loseReply(commit func() error) error { return errors.Join(commit(), errAway) }

// faultyOwner lets each commit wait for its fault. Once faults is closed, all pass.
type faultyOwner struct {
	store.Owner
	faults chan fault
}

func (o faultyOwner) Commit(ctx context.Context, b *store.Batch) (r store.Receipt, err error) {
	select {
	case <-ctx.Done():
		return r, ctx.Err()
	case f, open := <-o.faults:
		if !open {
			f = pass
		}
		err = f(func() error { r, err = o.Owner.Commit(ctx, b); return err })
		return r, err
	}
}

// A testWriter is a running writer with a real store and a real spool.
type testWriter struct {
	*writer
	t        *testing.T
	campaign *testcampaign.Campaign
	dir      string
	faults   chan fault
	abandon  context.CancelCauseFunc
	queued   int64
}

const (
	perBatch = 10
	charge   = 100 // so that each add fills a batch
)

func newTestWriter(t *testing.T, spoolLimit int64) *testWriter {
	return newTestWriterAt(t, testcampaign.SQLite(t.TempDir()), spoolLimit)
}

func newTestWriterAt(t *testing.T, address string, spoolLimit int64) *testWriter {
	s := &testWriter{t: t, dir: t.TempDir(), faults: make(chan fault)}
	signature := testcampaign.Function("f", value.Column{Name: "square", Type: value.Int})
	s.campaign = testcampaign.Own(t, address, signature)
	owner := s.campaign.Owner
	s.writer = &writer{
		queue: newQueue(4 * perBatch * charge), owner: faultyOwner{owner, s.faults},
		spool:  spool.New(s.spoolDir(), testcampaign.Name, spool.Header{UUID: owner.Campaign().UUID}, spoolLimit),
		next:   store.Batch{Number: 1, Run: owner.Run(), Signatures: []store.Signature{signature}},
		notice: func(string) {}, committed: func(store.Receipt) {}, wake: func() {},
	}
	var ctx context.Context
	ctx, s.abandon = context.WithCancelCause(t.Context())
	go s.run(ctx)
	t.Cleanup(func() { s.end() })
	return s
}

func (s *testWriter) spoolDir() string { return filepath.Join(s.dir, ".farm") }

func (s *testWriter) add(batches int) {
	for range batches {
		s.queue.with(func(b *batch) {
			for range perBatch {
				b.append(&store.Record{
					Meta:   store.Meta{ID: value.ID{}.Replicate(s.queued), Position: s.queued, Attempts: 1},
					Params: value.AppendInt(value.AppendList(nil, 1), s.queued),
					Body:   value.AppendInt(value.AppendList(nil, 1), s.queued*s.queued),
				}, charge)
				s.queued++
			}
		})
	}
}

func (s *testWriter) await(what string, done func(writerState) bool) writerState {
	s.t.Helper()
	var state writerState
	testbed.Eventually(s.t, what, func() bool { state = s.look(); return done(state) })
	return state
}

func (s *testWriter) end() writerState {
	s.t.Helper()
	s.queue.close()
	return s.await("the writer ends", func(w writerState) bool { return w.ended })
}

// kept returns the positions in the store, in commit order, and those in the spool.
func (s *testWriter) kept() (stored, spooled []int64) {
	s.t.Helper()
	err := s.campaign.Store.Select(s.t.Context(), "SELECT _position FROM demo ORDER BY _seq", nil, func(row []any) error {
		stored = append(stored, row[0].(int64))
		return nil
	})
	_, _, err2 := spool.Recover(s.spoolDir(), testcampaign.Name, s.campaign.Owner.Campaign().UUID, func(_ spool.Header, b *store.Batch) (err error) {
		var r store.Record
		for rest := b.Records; len(rest) > 0 && err == nil; spooled = append(spooled, r.Position) {
			rest, err = r.Read(rest)
		}
		return err
	})
	if err := errors.Join(err, err2); err != nil {
		s.t.Fatal(err)
	}
	return stored, spooled
}

// expect ends the writer, and checks where the records are, that they kept their order, that
// the writer's account agrees, and that all room was given back.
func (s *testWriter) expect(stored, spooled int64, cause error) {
	s.t.Helper()
	w := s.end()
	inStore, inSpool := s.kept()
	var inOrder []int64
	for i := range stored + spooled {
		inOrder = append(inOrder, i)
	}
	if !slices.Equal(inStore, inOrder[:stored]) || !slices.Equal(inSpool, inOrder[stored:]) {
		s.t.Errorf("the store has %v and the spool %v; want %d and %d, in order", inStore, inSpool, stored, spooled)
	}
	if w.stored.results != stored || w.spooled != spooled || w.lost != s.queued-stored-spooled || w.freed != s.queued*charge || !errors.Is(w.err, cause) {
		s.t.Errorf("of %d records the writer says %+v; want %d stored, %d spooled and the error %v", s.queued, w, stored, spooled, cause)
	}
}

func TestWriterStoresEachRecordOnceThroughRandomFaults(t *testing.T) {
	for seed := range uint64(12) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			rng := rand.New(rand.NewPCG(seed, 0))
			address := testcampaign.SQLite(t.TempDir())
			if seed%2 == 0 {
				address = testbed.Database(t) // which preloads its batches
			}
			s := newTestWriterAt(t, address, []int64{1, 3000, 1 << 20}[seed%3])
			for range 6 {
				s.add(2 + rng.IntN(3))
				s.faults <- []fault{pass, refuse, loseReply}[rng.IntN(3)]
				s.faults <- pass
			}
			close(s.faults)
			s.expect(s.queued, 0, nil)
		})
	}
}

func TestNextBatchIsLoadedWhileOneIsCommitted(t *testing.T) {
	s := newTestWriterAt(t, testbed.Database(t), 1<<20)
	s.add(3)
	testbed.Eventually(t, "two batches are loaded", func() (loaded bool) {
		const sql = `SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND state = 'idle in transaction' AND query LIKE 'COPY%'`
		err := s.campaign.Store.Select(t.Context(), sql, nil, func(row []any) error {
			loaded = row[0] == int64(2)
			return nil
		})
		return err == nil && loaded
	})
	close(s.faults)
	s.expect(s.queued, 0, nil)
}

func TestSpoolGivesRoomBackWhileTheStoreIsAway(t *testing.T) {
	s := newTestWriter(t, 1<<20)
	s.add(5)
	s.faults <- refuse
	s.await("the queue is empty", func(w writerState) bool { return w.freed == s.queued*charge && w.stored.results == 0 })
	s.abandon(errOutOfTime)
	s.add(1) // a task that finishes while the run stops
	s.expect(0, s.queued, errOutOfTime)
}

func TestFullSpoolGivesNoRoomBack(t *testing.T) {
	s := newTestWriter(t, 1) // which admits one batch
	s.add(3)
	s.faults <- refuse
	if w := s.await("the spool is full", func(w writerState) bool { return w.spoolFull }); w.freed != perBatch*charge {
		t.Errorf("room for %d was given back, want one batch's", w.freed)
	}
	s.abandon(errOutOfTime)
	s.expect(0, perBatch, errOutOfTime)
}

func TestUnwritableSpoolCostsNothingOnceTheStoreIsBack(t *testing.T) {
	s := newTestWriter(t, 1<<20)
	if err := os.WriteFile(s.spoolDir(), nil, 0o666); err != nil {
		t.Fatal(err)
	}
	s.add(3)
	s.faults <- loseReply
	s.await("the spool is given up", func(w writerState) bool { return w.spoolFull })
	close(s.faults)
	s.expect(s.queued, 0, nil)
}

func TestSilentCommitIsSpooledAndStoredOnce(t *testing.T) {
	was := silentCommit
	t.Cleanup(func() { silentCommit = was })
	silentCommit = linger
	s := newTestWriter(t, 1<<20)
	s.add(3)
	s.await("all is spooled beside the commit", func(w writerState) bool { return w.spooled == s.queued })
	close(s.faults)
	s.expect(s.queued, 0, nil)
}

func TestLastingErrorLeavesTheRestInTheSpool(t *testing.T) {
	s, denied := newTestWriter(t, 1<<20), errors.New("permission denied")
	s.add(3)
	s.faults <- pass
	s.faults <- func(func() error) error { return denied }
	s.expect(perBatch, 2*perBatch, denied)
}

func TestResultsWhoseFilesAreMissingAreNeitherStoredNorSpooled(t *testing.T) {
	s, missing := newTestWriter(t, 1<<20), errors.New("no such folder")
	s.add(1)
	s.faults <- pass
	s.await("the first batch is stored", func(w writerState) bool { return w.stored.results == perBatch })
	s.queue.with(func(*batch) { s.publish = func([]byte) error { return missing } })
	s.add(2)
	s.expect(perBatch, 0, missing)
}

func TestFencedWriterSpoolsNothing(t *testing.T) {
	s := newTestWriter(t, 1<<20)
	s.add(3)
	s.faults <- pass
	s.faults <- func(func() error) error { return store.ErrFenced }
	s.expect(perBatch, 0, store.ErrFenced)
}
