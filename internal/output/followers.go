package output

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/farmrun/farmrun/internal/clock"
	"github.com/farmrun/farmrun/internal/config"
	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/sink"
)

var (
	// ErrSinkFailed is wrapped by Finish's error if a sink panicked, kept failing or failed to
	// close, rather than just being left behind.
	ErrSinkFailed = errors.New("it catches up in the next run")

	errStopped = errors.New("the run stopped waiting")
)

// Followers are the sinks of one run. Their methods are safe for concurrent use.
type Followers struct {
	all       []*follower
	lastSeq   atomic.Int64
	notice    func(string)
	finishing chan struct{}
	finish    func() // closes finishing, once
	cancel    context.CancelFunc
	turn      Turn // nil unless the run is joined
	complete  atomic.Bool
}

// Follow opens every sink and lets it follow the store. The caller owns the campaign, has
// defined its tables, and must call Finish. The context bounds only the opening, so that
// sinks can still catch up after a run was told to stop. Any sink's goroutine may call notice.
// With a turn, sinks are open only while it lasts.
func Follow(ctx context.Context, st store.Store, cfg *config.Config, custom map[string]sink.Opener, turn Turn, notice func(string)) (*Followers, error) {
	entries, err := resolve(cfg, cfg.Sinks, custom)
	if err != nil {
		return nil, err
	}
	return startFollowers(ctx, st, cfg, entries, turn, notice)
}

func startFollowers(ctx context.Context, st store.Store, cfg *config.Config, entries []*entry, turn Turn, notice func(string)) (*Followers, error) {
	g := &Followers{finishing: make(chan struct{}), notice: notice, turn: turn}
	g.finish = sync.OnceFunc(func() { close(g.finishing) })
	background, cancel := context.WithCancel(context.WithoutCancel(ctx))
	g.cancel = cancel
	if len(entries) == 0 {
		return g, nil
	}
	allOpen := make(chan struct{})
	for _, e := range entries {
		f := &follower{entry: e, group: g, reader: pageReader{store: st, span: firstSpan}, done: make(chan struct{})}
		g.all = append(g.all, f)
		var err error
		opened := make(chan error, 1)
		go f.run(background, cfg, opened, allOpen)
		select {
		case err = <-opened:
		case <-ctx.Done():
			err = context.Cause(ctx)
		}
		if err != nil {
			g.stop()
			return nil, e.withPlace(err)
		}
	}
	close(allOpen)
	return g, nil
}

// Advance says that the results up to lastSeq are committed. It never blocks.
func (g *Followers) Advance(lastSeq int64) {
	for old := g.lastSeq.Load(); old < lastSeq && !g.lastSeq.CompareAndSwap(old, lastSeq); {
		old = g.lastSeq.Load()
	}
}

// Lag returns by how many results each sink is behind the store.
func (g *Followers) Lag() map[string]int64 {
	lag := make(map[string]int64, len(g.all))
	for _, f := range g.all {
		if f.inTurn.Load() {
			lag[f.name] = f.behind()
		}
	}
	return lag
}

func (f *follower) behind() int64 { return max(0, f.group.lastSeq.Load()-f.seq.Load()) }

// Finish waits until every sink has caught up or given up, and is closed. When ctx ends it
// returns within a moment, even if a sink hangs. The error names each sink that lacks results,
// and wraps ErrSinkFailed, the context's error, or both.
func (g *Followers) Finish(ctx context.Context) error {
	g.finish()
	g.wait(ctx)
	g.stop()
	var errs []error
	for _, f := range g.all {
		switch {
		case !clock.Closed(f.done) || errors.Is(f.err, errStopped):
			errs = append(errs, f.leftBehind(ctx.Err()))
		case f.err != nil:
			errs = append(errs, fmt.Errorf("sink %s %w; %w", f.name, f.err, ErrSinkFailed))
		}
	}
	return errors.Join(errs...)
}

func (f *follower) leftBehind(cause error) error {
	if n := f.behind(); n > 0 {
		return fmt.Errorf("sink %s was left %d results behind, and catches up in the next run: %w", f.name, n, cause)
	}
	return fmt.Errorf("sink %s had not finished, and catches up in the next run: %w", f.name, cause)
}

// stop tells the sinks to stop, and gives them a moment to close. One that hangs in the
// user's code keeps its goroutine until that returns.
func (g *Followers) stop() {
	g.cancel()
	limit, cancel := context.WithTimeout(context.Background(), clock.Kill/2)
	defer cancel()
	g.wait(limit)
}

func (g *Followers) wait(ctx context.Context) {
	for _, f := range g.all {
		select {
		case <-f.done:
		case <-ctx.Done():
		}
	}
}

// Rebuild makes the built-in file sinks match the store, after results were forgotten. A
// file that cannot be written does not hold up the others.
func Rebuild(ctx context.Context, st store.Store, cfg *config.Config, notice func(string)) error {
	entries, err := resolve(cfg, fileSinks(cfg), nil)
	for one := range slices.Chunk(entries, 1) {
		g, problem := startFollowers(ctx, st, cfg, one, nil, notice)
		if problem == nil {
			problem = g.Finish(ctx)
		}
		err = errors.Join(err, problem)
	}
	return err
}
