package campaign

import (
	"context"
	"fmt"
	"math"

	"github.com/farmrun/farmrun/internal/config"
	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/sweep"
	"github.com/farmrun/farmrun/internal/value"
)

// A stage's row is outdated once the results that it was made from are no longer those that its task
// would get. Unlike a change of code, that leaves no choice, so such rows go without a question. One
// outside the sweep is judged when it comes back in.

// outdated is what a stage has made from results that have gone since.
type outdated struct {
	ids     []value.ID // of results and failures
	results int64
	// originOf is nil if nothing has changed, and all is set if the upstream stage is another one altogether.
	originOf func(position int64) origin
	all      bool
}

// findOutdated reads the stage through own, which is under the config's sweep.
func (u *upstream) findOutdated(ctx context.Context, own store.Store, c *store.Campaign) (o outdated, err error) {
	before := c.Definition.Upstream
	if len(c.Tables) == 0 || before != nil && *before == *u.state(c.Definition) {
		return o, nil
	}
	o.all = before == nil || before.UUID != u.stored.UUID
	o.originOf, err = u.origins(ctx)
	for _, failures := range []bool{false, true} {
		if err != nil {
			return o, err
		}
		o.results = int64(len(o.ids))
		err = own.Read(ctx, store.Query{Failures: failures, Outside: o.all, NoCells: true}, nil, func(r *store.Row) error {
			if o.all || r.From != o.originOf(r.Position).from {
				o.ids = append(o.ids, r.ID)
			}
			return nil
		})
	}
	return o, err
}

func (o outdated) remove(ctx context.Context, cfg *config.Config, owner store.Owner, notice func(string)) error {
	if len(o.ids) == 0 {
		return nil
	}
	moved, err := owner.MoveStale(ctx, store.StaleRows{After: math.MaxInt64, IDs: o.ids})
	if moved > 0 {
		notice(fmt.Sprintf("moved %s to %s_stale, since stage %s no longer has just what they were made from", event.Count(moved, "result"), cfg.Name, cfg.Upstream.Stage))
	}
	return err
}

// RemoveOutdated moves away what a stage has made from results that have gone. The caller has stored the spool.
func RemoveOutdated(ctx context.Context, cfg *config.Config, st store.Store, owner store.Owner, notice func(string)) error {
	s, err := sweep.New(cfg)
	if err != nil {
		return err
	}
	defer s.Close()
	o, err := Under(st, cfg, s).outdated(ctx, owner.Campaign())
	if err != nil {
		return err
	}
	return o.remove(ctx, cfg, owner, notice)
}

func (v View) outdated(ctx context.Context, c *store.Campaign) (outdated, error) {
	u, err := openUpstream(ctx, v.cfg, v.sweep)
	if err != nil {
		return outdated{}, err
	}
	defer u.Close()
	return u.findOutdated(ctx, v, c)
}

// clearOutdated comes before the new definition is saved, as clearStale does.
func (c *Owned) clearOutdated(ctx context.Context, u *upstream) error {
	p, stored := c.plan, c.Owner.Campaign()
	o, err := u.findOutdated(ctx, Under(c.Store, p.Config, p.Sweep), stored)
	if err != nil || o.originOf == nil {
		return err
	}
	if err := c.removeOutdatedCheckpoints(u, o, stored.Definition); err != nil {
		return fmt.Errorf("cannot remove a checkpoint that was made from other results of stage %s: %w", p.Upstream.Stage, err)
	}
	return o.remove(ctx, p.Config, c.Owner, c.notice)
}

// removeOutdatedCheckpoints keeps those of the sweep's tasks whose results cannot have been replaced.
// A checkpoint has no row to tell of its group, so under gather the groups must be the same too.
func (c *Owned) removeOutdatedCheckpoints(u *upstream, o outdated, def store.Definition) (err error) {
	left := c.Folders.Leftovers()
	if len(left) > 0 && !o.all && (!u.gather || def.Upstream.Sweep == u.state(def).Sweep) {
		err = eachMatch(c.plan.Sweep, def, nil, func(t *Task) bool {
			if def.Upstream.Forgets == u.stored.Forgets || o.originOf(t.Position).newest <= def.Upstream.LastSeq {
				delete(left, t.ID)
			}
			return len(left) > 0
		})
	}
	for id := range left {
		if err == nil {
			err = c.Folders.RemoveLeftovers(id)
		}
	}
	return err
}

// staleUpstream is staleRows for a stage whose own code is as it was.
func (v View) staleUpstream(ctx context.Context, c *store.Campaign) (s staleness, err error) {
	if v.cfg.Upstream == nil || v.sweep == nil {
		return s, nil
	}
	u, err := openUpstream(ctx, v.cfg, v.sweep)
	if err != nil {
		return s, err
	}
	defer u.Close()
	s, err = u.staleRows(ctx)
	if err != nil {
		return s, err
	} else if s.all && s.count > 0 {
		return v.allStale(ctx, s.why)
	}
	o, err := u.findOutdated(ctx, v, c)
	return staleness{count: o.results, why: fmt.Sprintf("the results of stage %s have changed; the next run makes them anew", u.cfg.Stage)}, err
}
