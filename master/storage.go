package master

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/farmrun/farmrun/internal/campaign"
	"github.com/farmrun/farmrun/internal/clock"
	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/store/spool"
	"github.com/farmrun/farmrun/master/internal/shutdown"
)

var errOutOfTime = errors.New("the store did not answer before the run had to end")

// storage is the loop's side of the queue and the writer.
type storage struct {
	queue  *queue
	writer *writer
	state  writerState // as of this turn

	ctx        context.Context // bounds all use of the store and the sinks
	cancel     context.CancelCauseFunc
	stopWriter context.CancelCauseFunc
	usefulAt   time.Duration // when the run last did more than wait for a store that is away
}

// startStorage starts the writer. It ends, as its state tells, once the queue is closed.
func startStorage(o *opened, notice func(string), wake func()) *storage {
	s, stored := &storage{queue: newQueue(o.plan.Queue)}, o.campaign.Owner.Campaign()
	s.writer = &writer{
		queue: s.queue, owner: o.campaign.Owner, notice: notice, wake: wake,
		next:      store.Batch{Number: o.campaign.Batches + 1, Run: o.campaign.Owner.Run(), Signatures: o.plan.Signatures},
		committed: func(r store.Receipt) { o.followers.Advance(r.LastSeq) },
	}
	s.ctx, s.cancel = context.WithCancelCause(context.Background())
	header := spool.Header{UUID: stored.UUID, Sweep: stored.Sweep, Forgets: stored.Forgets}
	if !o.plan.Joined { // whose commit does both
		s.writer.safe = o.campaign.RemoveLeftovers
	}
	if o.plan.HasFolders && o.plan.Joined {
		header.Token = o.campaign.Folders.Token
	} else if o.plan.HasFolders {
		s.writer.publish = func(records []byte) error { return o.campaign.Publish(s.ctx, records) }
	}
	s.writer.spool = spool.New(campaign.StateDir(o.plan.Config), o.plan.Name, header, o.plan.Spool)
	var writing context.Context
	writing, s.stopWriter = context.WithCancelCause(s.ctx)
	go s.writer.run(writing)
	return s
}

// timeIsUp makes the writer spool what it has not stored.
func (s *storage) timeIsUp()       { s.cancel(errOutOfTime) }
func (s *storage) outOfTime() bool { return s.ctx.Err() != nil }

// refresh returns the room that the writer has freed since the last call, and its error if that
// is new. It gives up on a store that is away once nothing else has gone on for long.
func (s *storage) refresh(now time.Time, age time.Duration, computing func() bool) (freed int64, err error) {
	before := s.state
	s.state = s.writer.look()
	if s.state.away == nil || computing() {
		s.usefulAt = age
	} else if age-s.usefulAt > clock.StoreAway {
		s.stopWriter(fmt.Errorf("gave up after %s: %w", event.Duration(now.Sub(s.state.awaySince)), s.state.away))
	}
	if before.err == nil && !errors.Is(s.state.err, errOutOfTime) {
		err = s.state.err
	}
	return s.state.freed - before.freed, err
}

// explain tells why the writer gave up and what became of the results, or returns "".
func (s *storage) explain(cause *shutdown.Cause, show func(path string) string) string {
	w := s.state
	if w.err == nil {
		return ""
	}
	text := w.err.Error()
	if errors.Is(w.err, errOutOfTime) {
		text = cause.Reason + ", and " + text
		if w.away != nil {
			text += fmt.Sprintf(" (%v, since %s)", w.away, w.awaySince.Format(time.TimeOnly))
		}
	}
	if w.spooled > 0 {
		text += fmt.Sprintf(". %s safe in %s; run the same command again to store them", event.Count(w.spooled, "result"), show(s.writer.spool.Path()))
	}
	if w.lost > 0 {
		text += fmt.Sprintf(". %s could not be kept, and will run again", event.Count(w.lost, "finished task"))
	}
	return text
}

// watchStorage returns the writer's room to the scheduler, and stops the run if the writer has given up.
func (m *master) watchStorage(now time.Time) {
	if m.storage == nil {
		return
	}
	freed, err := m.storage.refresh(now, m.now, m.computing)
	if m.scheduler != nil {
		m.scheduler.Stored(freed)
		if m.scheduler.Waiters() > 0 || m.shutdown.Stopping() {
			m.storage.queue.hurry()
		}
	}
	if err != nil {
		m.stopForStore(err)
	}
}

// computing reports whether anything goes on that does not wait for the store.
func (m *master) computing() bool {
	switch s := m.scheduler; {
	case s == nil:
		return false
	case s.Settled():
		return m.rounds != nil && m.rounds.active()
	default:
		return s.Waiters() == 0 || s.Waiters()+s.Idle() < s.Live()
	}
}
