package campaign

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/farmrun/farmrun/internal/config"
	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/sweep"
)

// An upstream is the stored stage that another one comes from, read under that one's config.
type upstream struct {
	View
	link   *sweep.Link
	gather bool
	stored *store.Campaign // with no tables before its first run
}

// openUpstream takes the config and the sweep of the stage that reads it. The caller must Close it.
func openUpstream(ctx context.Context, cfg *config.Config, s *sweep.Sweep) (*upstream, error) {
	st, err := store.Open(ctx, cfg.Store, cfg.Upstream.Name)
	if err != nil {
		return nil, err
	}
	u := &upstream{View: Under(st, cfg.Upstream, s.Base()), link: s.Link(), gather: cfg.Gather != ""}
	u.stored, err = st.Campaign(ctx)
	if errors.Is(err, store.ErrNoCampaign) {
		u.stored = new(store.Campaign)
	} else if err != nil {
		return nil, errors.Join(err, st.Close())
	}
	return u, nil
}

// read goes through the results or failures inside the sweep, in its order.
func (u *upstream) read(ctx context.Context, q store.Query, begin func(*store.Table) error, row func(*store.Row) error) error {
	if len(u.stored.Tables) == 0 {
		return nil
	}
	q.NoMeta, q.Seq, q.NoCells = true, !q.Failures, begin == nil
	return u.Read(ctx, q, begin, row)
}

// state returns all that the rows of a stage with this definition depend on.
func (u *upstream) state(def store.Definition) *store.Upstream {
	return &store.Upstream{
		UUID: u.stored.UUID, LastSeq: u.stored.LastSeq, Forgets: u.stored.Forgets,
		Sweep: fmt.Sprint(askedSweep{Sweep: u.sweep}.Fingerprint(u.stored.Definition), " ", u.gather),
		Tasks: askedSweep{Sweep: u.link.Sweep}.Fingerprint(def),
	}
}

// digestWith adds the next result of a group to its store.Meta.From.
func digestWith(from, seq int64) int64 {
	var b [8]byte
	le.PutUint64(b[:], uint64(seq))
	return int64(xxh3.HashSeed(b[:], uint64(from))>>1 | 1)
}

// origins returns a function that gives the store.Meta.From which the task at a position would get now, or 0 if it lacks a result.
func (u *upstream) origins(ctx context.Context) (func(position int64) int64, error) {
	type result struct{ position, seq int64 }
	var results []result
	missing := slices.Clone(u.link.Sizes())
	groups := make([]int64, len(missing))
	err := u.read(ctx, store.Query{}, nil, func(r *store.Row) error {
		if !u.gather {
			results = append(results, result{r.Position, r.Seq})
			return nil
		}
		group, err := u.link.Input(r.Position)
		groups[group] = digestWith(groups[group], r.Seq)
		missing[group]--
		return err
	})
	return func(position int64) int64 {
		input := u.link.InputOf(position)
		i, found := slices.BinarySearchFunc(results, input, func(r result, input int64) int { return cmp.Compare(r.position, input) })
		switch {
		case found:
			return results[i].seq
		case u.gather && missing[input] == 0:
			return groups[input]
		}
		return 0
	}, err
}

// unready returns the positions of the tasks that lack a result which they need.
func (u *upstream) unready(ctx context.Context) (spans, error) {
	if len(u.stored.Tables) > 0 {
		counts, err := u.Count(ctx)
		if err != nil || counts.Done == u.sweep.Len() {
			return nil, err
		}
	}
	var gaps spans
	var next int64
	err := u.read(ctx, store.Query{}, nil, func(r *store.Row) error {
		gaps.add(next, r.Position)
		next = r.Position + 1
		return nil
	})
	if err != nil {
		return nil, err
	}
	gaps.add(next, u.sweep.Len())
	return u.dependents(gaps)
}

// dependents returns the positions of the tasks that need any of these upstream ones.
func (u *upstream) dependents(tasks spans) (found spans, err error) {
	for _, s := range tasks {
		err = cmp.Or(err, u.link.Dependents(s.from, s.to, found.add))
	}
	return found.merged(), err
}

// Blocked is part of store.View.
func (v View) Blocked(ctx context.Context) (int64, error) {
	blocked, err := v.blocked(ctx)
	return blocked.size(), err
}

func (v View) blocked(ctx context.Context) (spans, error) {
	if v.cfg.Upstream == nil || v.sweep == nil {
		return nil, nil
	}
	u, err := openUpstream(ctx, v.cfg, v.sweep)
	if err != nil {
		return nil, err
	}
	defer u.Close()
	lost, err := u.blocked(ctx)
	if err != nil {
		return nil, err
	}
	err = u.read(ctx, store.Query{Failures: true}, nil, func(r *store.Row) error {
		lost.add(r.Position, r.Position+1)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return u.dependents(lost.merged())
}
