package output

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"sync/atomic"
	"time"

	"github.com/farmrun/farmrun/internal/clock"
	"github.com/farmrun/farmrun/internal/config"
	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/sink"
)

const (
	// maxFinalTries is how often a sink may fail without progress once the run waits for it.
	// Until then it is tried for ever, which costs the run nothing.
	maxFinalTries = 6
	// maxRewinds in a row count as a fault, so that they cannot become a busy loop.
	maxRewinds = 20
)

// deliveryInterval is the time between two rounds of a sink that keeps up. It makes batches worth
// their cost, and leaves the store to the writer. A round with no new results does not read the
// store, but lets a file sink show what it has put off, and notice that its file is gone.
func deliveryInterval() time.Duration { return clock.Heartbeat / 8 }

func backoff(failures int) time.Duration {
	return min(clock.Heartbeat/10<<min(failures-1, 10), clock.Silence)
}

// A follower is the goroutine that feeds one sink.
type follower struct {
	*entry
	group  *Followers
	reader pageReader
	sink   sink.Sink
	cursor *cursor // nil for a sink.Resumer

	campaign *store.Campaign // nil when it must be read again
	mustAsk  bool            // a Resumer must be asked where it is
	furthest int64           // what the sink has ever taken in this run

	seq    atomic.Int64 // the sink has the results up to this one
	inTurn atomic.Bool
	done   chan struct{}
	err    error // once done is closed
}

// findProgress finds where the sink is at the start of a run.
func (f *follower) findProgress(ctx context.Context, cursorDir string) (err error) {
	if _, ok := f.sink.(sink.Resumer); ok {
		return f.askResumer(ctx)
	}
	f.cursor, err = loadCursor(cursorDir, f.key, f.campaign.LastSeq)
	if turn := f.group.turn; turn != nil && err == nil {
		f.cursor.share(turn, f.campaign)
	}
	f.seq.Store(f.cursor.Seq)
	return err
}

func (f *follower) askResumer(ctx context.Context) error {
	seq, err := f.sink.(sink.Resumer).LastSeq(ctx)
	if err != nil {
		return err
	}
	if seq > f.campaign.LastSeq {
		return fmt.Errorf("it holds results up to number %d, but the store only up to %d, so they are another "+
			"campaign's or a dropped one's; move the sink's output away", seq, f.campaign.LastSeq)
	}
	f.seq.Store(max(seq, 0))
	f.mustAsk = false
	return nil
}

// follow delivers until the sink has everything, the run stops waiting, or it gives up.
func (f *follower) follow(ctx context.Context) error {
	var failures, rewinds int
	var final bool // the run waits for the sink
	var noticed time.Time
	for ctx.Err() == nil {
		if !final && clock.Closed(f.group.finishing) {
			final = true
			failures = 0
			f.campaign = nil
		}
		before, start := f.furthest, time.Now()
		err := f.catchUp(ctx, final)
		if err == nil && final || errors.Is(err, errTurnOver) {
			return err
		}
		if f.furthest > before && !f.confirms() {
			failures = 0
		}
		if err == nil {
			rewinds = 0
			f.pause(ctx, deliveryInterval()-time.Since(start), final)
			continue
		}
		f.resetAfterError()
		rewinds++
		if ctx.Err() != nil || errors.Is(err, store.ErrRewind) && rewinds < maxRewinds {
			continue
		}
		failures++
		if final && failures >= maxFinalTries && !errors.Is(err, store.ErrFull) {
			return fmt.Errorf("keeps failing: %w", err)
		}
		if time.Since(noticed) >= clock.Stall {
			noticed = time.Now()
			f.group.notice(fmt.Sprintf("sink %s: %v; trying again", f.name, err))
		}
		f.pause(ctx, backoff(failures), final)
	}
	return errStopped
}

func (f *follower) confirms() bool {
	_, ok := f.sink.(store.Confirmer)
	return ok
}

// resetAfterError drops what is no longer known after an error: the campaign, and how far the sink is.
func (f *follower) resetAfterError() {
	f.campaign = nil
	f.mustAsk = f.cursor == nil
	if f.confirms() {
		f.seq.Store(f.cursor.Seq)
	}
}

// pause ends early when the run starts to wait for the sink, unless it already does.
func (f *follower) pause(ctx context.Context, d time.Duration, final bool) {
	finishing := f.group.finishing
	if final {
		finishing = nil
	}
	select {
	case <-time.After(d):
	case <-finishing:
	case <-ctx.Done():
	}
}

// catchUp delivers all that the store holds now.
func (f *follower) catchUp(ctx context.Context, final bool) error {
	if err := f.refresh(ctx); err != nil {
		return err
	}
	for f.seq.Load() < f.campaign.LastSeq {
		if err := f.deliverPage(ctx); err != nil {
			return err
		}
	}
	if err := f.group.checkTurn(ctx); err != nil {
		return err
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
	if err := f.group.checkTurn(ctx); err != nil {
		return err
	}
	if f.campaign == nil || f.campaign.LastSeq < f.group.lastSeq.Load() {
		c, err := f.reader.store.Campaign(ctx)
		if err != nil {
			return fmt.Errorf("cannot read the store: %w", err)
		}
		f.campaign = c
		f.group.Advance(c.LastSeq)
	}
	if s, ok := f.sink.(store.Publisher); ok {
		if err := s.Align(f.campaign); err != nil {
			return err
		}
		f.mustAsk = true
	}
	if f.mustAsk {
		return f.askResumer(ctx)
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
		if err := cmp.Or(ctx.Err(), f.group.checkTurn(ctx)); err != nil {
			return err
		}
		if err := f.sink.Write(ctx, sink.Batch(store.Hide(page))); err != nil {
			return err
		}
		f.advance(page.Results[len(page.Results)-1].Seq)
	}
	f.advance(through)
	return nil
}

func (f *follower) advance(seq int64) {
	f.seq.Store(seq)
	f.furthest = max(f.furthest, seq)
}

// run serves a sink in each of the run's turns. It delivers nothing until every sink is open, unless its turn is yet to come.
func (f *follower) run(ctx context.Context, cfg *config.Config, opened chan<- error, allOpen <-chan struct{}) {
	defer close(f.done)
	f.err = errTurnOver
	if f.group.checkTurn(ctx) == nil {
		f.serve(ctx, cfg, func(err error) { opened <- err }, allOpen)
	} else {
		opened <- nil
	}
	for errors.Is(f.err, errTurnOver) {
		var come bool
		come, f.err = f.group.awaitTurn(ctx)
		if !come {
			return
		}
		f.serve(ctx, cfg, func(err error) { f.err = err }, allOpen)
		if errors.Is(f.err, store.ErrAway) { // before the sink was opened
			f.err = errTurnOver
			f.pause(ctx, clock.Heartbeat, true)
		}
	}
}

// serve opens, feeds and closes a sink.
func (f *follower) serve(ctx context.Context, cfg *config.Config, opened func(error), allOpen <-chan struct{}) {
	f.inTurn.Store(true)
	defer f.inTurn.Store(false)
	f.sink, f.err = nil, nil
	err := catchPanic(func() (err error) {
		f.campaign, err = f.reader.store.Campaign(ctx)
		if err != nil {
			return err
		}
		f.group.Advance(f.campaign.LastSeq)
		s, err := f.open(ctx, f.spec(cfg, f.campaign, f.group.notice))
		if err != nil {
			return err
		}
		if s == nil {
			return errors.New("its opener returned neither a sink nor an error")
		}
		f.sink = s
		return f.findProgress(ctx, cursorDir(cfg, f.campaign.UUID))
	})
	opened(err)
	if err == nil {
		select {
		case <-allOpen:
			f.err = catchPanic(func() error { return f.follow(ctx) })
		case <-ctx.Done():
		}
	}
	if p, ok := errors.AsType[*panicError](f.err); ok {
		f.group.notice(fmt.Sprintf("sink %s %v, and gets no more results in this run\n%s", f.name, p, p.stack))
	}
	if files, ok := f.sink.(*fileSink); ok && errors.Is(f.err, errTurnOver) {
		files.abandon()
	}
	if f.sink == nil {
		return
	}
	if err := catchPanic(func() error { return f.sink.Close() }); err != nil && f.err == nil {
		f.err = fmt.Errorf("failed to close: %w", err)
	}
}

type panicError struct {
	value any
	stack []byte
}

func (p *panicError) Error() string { return fmt.Sprintf("panicked: %v", p.value) }

// catchPanic turns a panic or a runtime.Goexit in the user's code into an error.
func catchPanic(fn func() error) error {
	result := make(chan error)
	go func() {
		err := errors.New("called runtime.Goexit")
		defer func() {
			if v := recover(); v != nil {
				err = &panicError{value: v, stack: debug.Stack()}
			}
			result <- err
		}()
		err = fn()
	}()
	return <-result
}
