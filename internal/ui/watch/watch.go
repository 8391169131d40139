// Package watch follows a campaign through its store alone: as a live screen on a terminal, and
// as plain lines elsewhere.
package watch

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"
	"time"

	"github.com/farmrun/farmrun/internal/clock"
	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/ui/status"
)

const (
	// restFactor keeps the store free for all but a twentieth of the time, however large the campaign.
	restFactor    = 19
	failuresShown = 5
)

// A Reading is the campaign at one moment.
type Reading struct {
	*status.Status
	At       time.Time
	failures []failure // the latest first
}

type failure struct {
	event.Failure
	task  string
	ended time.Time
}

// A View is all that is known. Its reading is nil until the first has come.
type View struct {
	*Reading
	Away      error // why the reading is out of date, or nil
	AwaySince time.Time
}

// A Display shows a view, whether or not it has changed.
type Display interface {
	Show(View) error
	// Stale receives when the display must be shown again. It may be nil.
	Stale() <-chan os.Signal
}

var errSilent = errors.New("the store does not answer")

// Run shows the campaign until it has ended, and returns its last status; or until ctx ends, and
// returns nil. It outlasts any outage of the store.
func Run(ctx context.Context, sources []status.Source, display Display) (*status.Status, error) {
	ctx, cancel := context.WithCancel(ctx)
	type answer struct {
		*Reading
		err error
	}
	answers := make(chan answer, 1)
	var view View
	var asked time.Time // when the reading under way began
	var usual time.Duration
	defer func() {
		cancel()
		if !asked.IsZero() {
			<-answers
		}
	}()
	next, second := time.NewTimer(0), time.NewTicker(time.Second)
	defer second.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil, nil
		case <-next.C:
			asked = time.Now()
			go func() {
				r, err := read(ctx, sources)
				answers <- answer{r, err}
			}()
			continue
		case a := <-answers:
			rest := clock.Heartbeat // in which each run saves its running tasks once
			began := asked
			asked = time.Time{}
			switch {
			case ctx.Err() != nil:
				return nil, nil
			case errors.Is(a.err, store.ErrAway):
				view.Away, view.AwaySince = a.err, cmp.Or(view.AwaySince, began)
			case a.err != nil:
				return nil, a.err
			case hasEnded(a.Status):
				return a.Status, nil
			default:
				if view.Away == nil { // waiting for a store that is away did not load it
					usual = time.Since(began)
				}
				view, rest = View{Reading: a.Reading}, max(rest, restFactor*usual)
			}
			next.Reset(rest)
		case <-second.C:
			if view.Away == nil && view.Reading != nil && !asked.IsZero() && time.Since(asked) > clock.Heartbeat+3*usual {
				view.Away, view.AwaySince = errSilent, asked
			}
		case <-display.Stale():
		}
		if err := display.Show(view); err != nil {
			return nil, err
		}
	}
}

func parts(s *status.Status) []*status.Status {
	if s.Stages == nil {
		return []*status.Status{s}
	}
	return s.Stages
}

func hasEnded(s *status.Status) bool {
	return s.Run != nil && !s.Running && s.Left == 0 && s.Uncounted == 0
}

func read(ctx context.Context, sources []status.Source) (*Reading, error) {
	s, err := status.ReadAll(ctx, sources)
	if err != nil {
		return nil, err
	}
	r := &Reading{Status: s, At: time.Now()}
	for i, part := range parts(s) {
		if part.Failed == 0 {
			continue
		}
		if err := r.addFailures(ctx, sources[i]); err != nil {
			return nil, err
		}
	}
	return r, nil
}

func (r *Reading) addFailures(ctx context.Context, source status.Source) error {
	return status.EachRow(ctx, source, store.Query{Failures: true, AnyOrder: true}, func(t *store.Table, row *store.Row) error {
		ended := time.UnixMicro(row.Started).Add(event.Seconds(row.Seconds))
		at := slices.IndexFunc(r.failures, func(f failure) bool { return f.ended.Before(ended) })
		if at < 0 {
			at = len(r.failures)
		}
		if at < failuresShown {
			r.failures = slices.Insert(r.failures, at, failure{row.Failure, source.Describe(t, row), ended})
			r.failures = r.failures[:min(len(r.failures), failuresShown)]
		}
		return nil
	})
}
