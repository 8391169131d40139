package output

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/farmrun/farmrun/internal/clock"
	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/sink"
)

const (
	// lastTries is how often a sink may fail without progress once the run waits for it.
	// Until then it is tried for ever, which costs the run nothing.
	lastTries = 6
	// mostRewinds in a row count as a fault, so that they cannot become a busy loop.
	mostRewinds = 20
)

// pace is the least time between two deliveries to a sink that keeps up. It makes batches
// worth their cost, and leaves the store to the writer.
func pace() time.Duration { return clock.Heartbeat / 8 }

func backoff(failures int) time.Duration {
	return min(clock.Heartbeat/10<<min(failures-1, 10), clock.Silence)
}

// A follower is the goroutine that feeds one sink.
type follower struct {
	*entry
	group  *Followers
	reader reader
	sink   sink.Sink
	cursor *cursor // nil for a sink.Resumer

	campaign *store.Campaign // nil when it must be read again
	unsure   bool            // a Resumer must be asked where it is
	furthest int64           // what the sink has ever taken in this run

	seq  atomic.Int64 // the sink has the results up to this one
	wake chan struct{}
	done chan struct{}
	err  error // once done is closed
}

// locate finds where the sink is at the start of a run.
func (f *follower) locate(ctx context.Context, cursorDir string) (err error) {
	if _, ok := f.sink.(sink.Resumer); ok {
		return f.ask(ctx)
	}
	f.cursor, err = loadCursor(cursorDir, f.key, f.campaign.LastSeq)
	f.seq.Store(f.cursor.Seq)
	return err
}

func (f *follower) ask(ctx context.Context) error {
	seq, err := f.sink.(sink.Resumer).LastSeq(ctx)
	if err != nil {
		return err
	}
	if seq > f.campaign.LastSeq {
		return fmt.Errorf("it holds results up to number %d, but the store only up to %d, so they are another "+
			"campaign's or a dropped one's; move the sink's output away", seq, f.campaign.LastSeq)
	}
	f.seq.Store(max(seq, 0))
	f.unsure = false
	return nil
}

// follow delivers until the sink has everything, the run stops waiting, or it gives up.
func (f *follower) follow(ctx context.Context) error {
	var failures, rewinds int
	var final bool
	var told time.Time
	for ctx.Err() == nil {
		if !final && f.group.isFinishing() {
			final, failures, f.campaign = true, 0, nil
		}
		before, start := f.furthest, time.Now()
		err := f.round(ctx, final)
		if err == nil {
			if final {
				return nil
			}
			if rewinds = 0; f.furthest > before && !f.confirms() {
				failures = 0
			}
			f.idle(ctx, start)
			continue
		}
		if f.setBack(); ctx.Err() != nil {
			break
		}
		if rewinds++; errors.Is(err, store.ErrRewind) && rewinds < mostRewinds {
			continue
		}
		if f.furthest > before && !f.confirms() {
			failures = 0
		}
		if failures++; final && failures >= lastTries {
			return fmt.Errorf("keeps failing: %w", err)
		}
		if time.Since(told) >= clock.Stall {
			told = time.Now()
			f.group.notice(fmt.Sprintf("sink %s: %v; trying again", f.name, err))
		}
		f.pause(ctx, backoff(failures), final, nil)
	}
	return errStopped
}

func (f *follower) confirms() bool {
	_, ok := f.sink.(store.Confirmer)
	return ok
}

// setBack forgets what an error has made doubtful.
func (f *follower) setBack() {
	f.campaign, f.unsure = nil, f.cursor == nil
	if f.confirms() {
		f.seq.Store(f.cursor.Seq)
	}
}

// idle waits for new results. It also returns now and then without, so that a file sink can
// show what it has put off, and notice that its file is gone.
func (f *follower) idle(ctx context.Context, roundStart time.Time) {
	f.pause(ctx, pace()-time.Since(roundStart), false, nil)
	f.pause(ctx, clock.Heartbeat, false, f.wake)
}

// pause ends early when the run starts to wait for the sink, unless it already does.
func (f *follower) pause(ctx context.Context, d time.Duration, final bool, wake <-chan struct{}) {
	finishing := f.group.finishing
	if final {
		finishing = nil
	}
	select {
	case <-time.After(d):
	case <-wake:
	case <-finishing:
	case <-ctx.Done():
	}
}

// round delivers all that the store holds now.
func (f *follower) round(ctx context.Context, final bool) error {
	if err := f.refresh(ctx); err != nil {
		return err
	}
	for f.seq.Load() < f.campaign.LastSeq {
		if err := f.deliverPage(ctx); err != nil {
			return err
		}
	}
	switch s := f.sink.(type) {
	case store.Publisher:
		return s.Publish(f.campaign.LastSeq, final)
	case store.Confirmer:
		if !final {
			return nil
		}
		if err := s.Confirm(ctx); err != nil {
			return err
		}
		return f.cursor.save(f.seq.Load())
	}
	return nil
}

func (f *follower) refresh(ctx context.Context) error {
	if f.campaign == nil || f.campaign.LastSeq < f.group.lastSeq.Load() {
		c, err := f.reader.store.Campaign(ctx)
		if err != nil {
			return fmt.Errorf("cannot read the store: %w", err)
		}
		f.campaign = c
		f.group.raise(c.LastSeq)
	}
	if s, ok := f.sink.(store.Publisher); ok {
		if err := s.Align(f.campaign); err != nil {
			return err
		}
		f.unsure = true
	}
	if f.unsure {
		return f.ask(ctx)
	}
	return nil
}

func (f *follower) deliverPage(ctx context.Context) (err error) {
	pages, through, err := f.reader.read(ctx, f.campaign.Tables, f.seq.Load(), f.campaign.LastSeq)
	if err != nil {
		return fmt.Errorf("cannot read the store: %w", err)
	}
	defer func() { // also after a panic
		if f.cursor != nil && !f.confirms() && f.seq.Load() != f.cursor.Seq {
			err = errors.Join(err, f.cursor.save(f.seq.Load()))
		}
	}()
	for page, ok := nextBatch(pages); ok; page, ok = nextBatch(pages) {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := f.sink.Write(ctx, sink.Batch(store.Hide(page))); err != nil {
			return err
		}
		f.reach(page.Results[len(page.Results)-1].Seq)
	}
	f.reach(through)
	return nil
}

func (f *follower) reach(seq int64) {
	f.seq.Store(seq)
	f.furthest = max(f.furthest, seq)
}
