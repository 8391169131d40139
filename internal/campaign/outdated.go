package campaign

import (
	"context"
	"fmt"
	"math"

	"github.com/farmrun/farmrun/internal/config"
	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/sweep"
	"github.com/farmrun/farmrun/internal/task/folder"
	"github.com/farmrun/farmrun/internal/value"
)

// A stage's row is outdated once the results that it was made from are no longer those that its task
// would get. Unlike a change of code, that leaves no choice, so such rows go without a question. One
// outside the sweep is judged when it comes back in.

// outdated is what a stage has made from results that have gone since.
type outdated struct {
	ids     []value.ID // of results, and then of failures
	results int
	all     bool // the upstream stage is another one altogether
}

// findOutdated reads the stage through own, which is under the config's sweep.
func (u *upstream) findOutdated(ctx context.Context, own store.Store, c *store.Campaign) (o outdated, err error) {
	before := c.Definition.Upstream
	if len(c.Tables) == 0 || before != nil && *before == *u.state(c.Definition) {
		return o, nil
	}
	o.all = before == nil || before.UUID != u.stored.UUID
	from, err := u.origins(ctx)
	for _, failures := range []bool{false, true} {
		if err != nil {
			return o, err
		}
		o.results = len(o.ids)
		err = own.Read(ctx, store.Query{Failures: failures, Outside: o.all, NoCells: true}, nil, func(r *store.Row) error {
			if o.all || r.From != from(r.Position) {
				o.ids = append(o.ids, r.ID)
			}
			return nil
		})
	}
	return o, err
}

// RemoveOutdated moves away what a stage has made from results that have gone. The caller has stored the spool.
func RemoveOutdated(ctx context.Context, cfg *config.Config, st store.Store, owner store.Owner, notice func(string)) error {
	s, err := sweep.New(cfg)
	if err != nil {
		return err
	}
	defer s.Close()
	u, err := openUpstream(ctx, cfg, s)
	if err != nil {
		return err
	}
	defer u.Close()
	return u.removeOutdated(ctx, Under(st, cfg, s), owner, notice)
}

// removeOutdated comes before a run saves its definition, as clearStale does.
func (u *upstream) removeOutdated(ctx context.Context, own View, owner store.Owner, notice func(string)) error {
	cfg, stored := own.cfg, owner.Campaign()
	o, err := u.findOutdated(ctx, own, stored)
	if err == nil && o.all { // its sequence numbers begin anew
		layout := Folders(cfg, stored.UUID)
		err = folder.Remove(layout.Checkpoints())
	}
	if err != nil || len(o.ids) == 0 {
		return err
	}
	moved, err := owner.MoveStale(ctx, store.StaleRows{After: math.MaxInt64, IDs: o.ids})
	if moved > 0 {
		notice(fmt.Sprintf("moved %s to %s_stale, since the results of stage %s have changed", event.Count(moved, "result"), cfg.Name, cfg.Upstream.Stage))
	}
	return err
}

// staleUpstream is staleRows for a stage whose own code is as it was. Its results are stale if they are
// outdated, or made from stale ones.
func (v View) staleUpstream(ctx context.Context, c *store.Campaign) (s staleness, err error) {
	if v.cfg.Upstream == nil || v.sweep == nil {
		return s, nil
	}
	u, err := openUpstream(ctx, v.cfg, v.sweep)
	if err != nil {
		return s, err
	}
	defer u.Close()
	earlier, err := u.staleRows(ctx)
	if err != nil {
		return s, err
	}
	o, err := u.findOutdated(ctx, v, c)
	if err != nil {
		return s, err
	}
	s = staleness{count: int64(o.results), why: fmt.Sprintf("the results of stage %s have changed; the next run makes them anew", u.cfg.Stage)}
	s.has = oneOf(store.StaleRows{After: math.MaxInt64, IDs: o.ids[:o.results]})
	if earlier.count == 0 {
		return s, nil
	}
	positions, err := u.positions(ctx, earlier.has)
	if err == nil {
		positions, err = u.dependents(positions)
	}
	if err != nil {
		return s, err
	}
	isOutdated := s.has
	s.has, s.why = func(r *store.Row) bool { return positions.has(r.Position) || isOutdated(r) }, earlier.why
	own, err := v.positions(ctx, s.has)
	s.count = own.size()
	return s, err
}

// positions returns those of some of the results inside the sweep.
func (v View) positions(ctx context.Context, has func(*store.Row) bool) (found spans, err error) {
	err = v.Read(ctx, store.Query{NoCells: true}, nil, func(r *store.Row) error {
		if has(r) {
			found.add(r.Position, r.Position+1)
		}
		return nil
	})
	return found, err
}

func oneOf(rows store.StaleRows) func(*store.Row) bool {
	ids := make(map[value.ID]bool, len(rows.IDs))
	for _, id := range rows.IDs {
		ids[id] = true
	}
	return func(r *store.Row) bool { return r.Seq > rows.After || ids[r.ID] }
}
