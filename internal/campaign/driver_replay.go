package campaign

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/value"
)

// A Replay is what earlier runs stored.
type Replay struct {
	tasks   map[value.ID]*storedTask
	places  map[taskPlace]*storedTask
	results storedResults
}

type taskPlace struct {
	function string
	position int64
}

// A storedTask is a task's stored outcome, and what this run made of it.
type storedTask struct {
	result    *storedResult  // nil for a failure
	failure   *event.Failure // nil for a result, and for a failure that is to run again
	position  int64          // in the store
	asked     int64          // the position at which this run's driver asked for it, or NoPosition
	displaced bool           // this run put another task at its position
}

// LoadReplay finds a campaign's results and failures.
func LoadReplay(ctx context.Context, c *Owned) (*Replay, error) {
	r := &Replay{tasks: map[value.ID]*storedTask{}, places: map[taskPlace]*storedTask{}, results: storedResults{store: c.Store}}
	if c.Counts == (store.Counts{}) {
		return r, nil
	}
	for _, table := range c.Owner.Campaign().Tables {
		for _, failed := range []bool{false, true} {
			q := store.Query{Function: table.Function, Failures: failed, Outside: true, Encoded: true}
			err := c.Store.Read(ctx, q, nil, func(row *store.Row) error {
				s := &storedTask{position: row.Position, asked: store.NoPosition}
				if !failed {
					s.result = r.results.add(table.Function, row)
				} else if !c.countFailure(row.Run) {
					s.failure = &event.Failure{Kind: row.Failure.Kind, Error: row.Failure.Error} // a driver sees no more
				}
				r.tasks[row.ID] = s
				r.places[taskPlace{table.Function, row.Position}] = s
				return nil
			})
			if err != nil {
				return nil, fmt.Errorf("reading the stored results for the driver's replay: %w", err)
			}
		}
	}
	r.results.sort()
	return r, nil
}

// A replayed is a stored result that a driver has asked for, and the place for it.
type replayed struct {
	*storedResult
	outcome *Outcome
}

// replay answers t from the store, unless it is new or a failure that is to run again. A result
// is added to wanted, for fetch.
func (d *Driver) replay(wanted []replayed, t *DrivenTask, function string) []replayed {
	s := d.Replay.tasks[t.ID]
	if s == nil {
		if other := d.Replay.places[taskPlace{function, t.Position}]; other != nil {
			other.displaced = true
		}
		return wanted
	}
	s.asked = t.Position
	switch {
	case s.result != nil:
		t.Stored = true
		d.Done.Add(1)
		return append(wanted, replayed{s.result, t.Outcome})
	case s.failure != nil:
		t.Stored, t.Failure = true, s.failure
		d.Failed.Add(1)
	default:
		t.Retried = true
	}
	return wanted
}

func (d *Driver) fetch(wanted []replayed) error {
	slices.SortFunc(wanted, func(a, b replayed) int { return bySeq(a.storedResult, b.storedResult) })
	for _, w := range wanted {
		body, err := d.Replay.results.get(d.ctx, w.storedResult)
		if d.ctx.Err() != nil {
			return errStopping
		} else if err != nil {
			return fmt.Errorf("reading a stored result: %w", err)
		}
		w.outcome.Set(body, false)
	}
	return nil
}

// Renumber gives the stored rows the positions at which this run asked for them. After a
// driver that went to its end, rows that it did not ask for are outside the campaign.
func (d *Driver) Renumber(ctx context.Context, owner store.Owner, complete bool) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	total := d.Total.Load()
	unasked := 0
	moves := map[value.ID]int64{}
	for id, s := range d.Replay.tasks {
		if s.asked != s.position && (complete || s.asked != store.NoPosition) {
			moves[id] = s.asked
		}
		// A driver that was stopped might yet have asked for it, unless another task took its
		// place. Even that is no sign where calls from several goroutines come in any order.
		if s.asked == store.NoPosition && s.position != store.NoPosition && (complete || s.displaced && !d.overlapped.Load()) {
			unasked++
		}
	}
	if !complete {
		total = max(total, owner.Campaign().Total)
	}
	if unasked > 0 {
		d.Notice(fmt.Sprintf("the driver's replay strayed from what is stored: it never asked for %s, whose rows stay in the tables. "+
			"If nothing was changed, its tasks depend on more than its parameters, its results and farm.Rand", event.Count(unasked, "stored task")))
	}
	return owner.Renumber(ctx, owner.Campaign().Sweep, total, maps.All(moves))
}
