package status

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/farmrun/farmrun/internal/config"
	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/sweep"
)

// A Source is a campaign or one of its stages, with its store.
type Source struct {
	Config *config.Config
	Store  store.Store
	Sweep  *sweep.Sweep // the config's; nil where the store's positions are all that is known
}

// ReadAll returns the status of a campaign, or of several of its stages together.
func ReadAll(ctx context.Context, sources []Source) (*Status, error) {
	var stages []*Status
	for _, source := range sources {
		s, err := Read(ctx, source.Config, source.Store)
		if err != nil {
			return nil, err
		}
		stages = append(stages, s)
	}
	return Sum(sources[0].Config.Top().Name, stages), nil
}

// Sum returns the status of several stages together, or that of the only one. Its run is the live one, or else the last.
func Sum(name string, stages []*Status) *Status {
	if len(stages) == 1 {
		return stages[0]
	}
	sum := &Status{Name: name, Store: stages[0].Store, Stages: stages, Runs: []Run{}, Failures: []Cause{}, RunningTasks: []RunningTask{}}
	for _, s := range stages {
		if s.recorded && sum.Run != nil && sum.Run.Seen.After(s.Run.Seen) { // an earlier stage may have mended its failures since
			s.Blocked, s.Left = 0, s.Left+s.Blocked
		}
		sum.Uncounted += s.Uncounted
		sum.Total += s.Total
		sum.Done += s.Done
		sum.Failed += s.Failed
		sum.Blocked += s.Blocked
		sum.Left += s.Left
		sum.Stale += s.Stale
		sum.Outside += s.Outside
		sum.FailedOutside += s.FailedOutside
		sum.Runs = append(sum.Runs, s.Runs...)
		sum.RunningTasks = append(sum.RunningTasks, s.RunningTasks...)
		sum.Best = cmp.Or(s.Best, sum.Best) // the last stage's that has one
		sum.Failures = append(sum.Failures, s.Failures...)
		if s.Run != nil && !sum.Running && (s.Running || sum.Run == nil || s.Run.Seen.After(sum.Run.Seen)) {
			sum.Run, sum.Running = s.Run, s.Running
		}
	}
	sum.RunningTasks = longest(sum.RunningTasks)
	for _, s := range stages {
		if sum.Best != nil || slices.ContainsFunc(stages, func(s *Status) bool { return s.Done == 0 }) { // the objective may be another stage's
			s.NoBest = ""
		}
	}
	return sum
}

// EachRow runs a query on each of a source's tables. One that has not run has none.
func EachRow(ctx context.Context, source Source, q store.Query, each func(*store.Table, *store.Row) error) error {
	c, err := source.Store.Campaign(ctx)
	if errors.Is(err, store.ErrNoCampaign) {
		return nil
	} else if err != nil {
		return err
	}
	for _, t := range c.Tables {
		table := &t
		q.Function = t.Function
		err := source.Store.Read(ctx, q, func(t *store.Table) error {
			table = t
			return store.CheckOrder(t, q.Where)
		}, func(r *store.Row) error { return each(table, r) })
		if err != nil {
			return err
		}
	}
	return nil
}

// Describe names the task of a row.
func (s Source) Describe(t *store.Table, r *store.Row) string {
	of := s.Config.Stage
	if t.Driven {
		of = t.Function
	}
	return Describe(of, store.FieldsOf(t, r, true).WithReplicate(r.Replicate))
}
