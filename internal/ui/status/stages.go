package status

import (
	"context"

	"github.com/farmrun/farmrun/internal/config"
	"github.com/farmrun/farmrun/internal/store"
)

// A Source is a campaign or one of its stages, with its store.
type Source struct {
	Config *config.Config
	Store  store.Store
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
	sum := &Status{Name: name, Store: stages[0].Store, Stages: stages, Runs: []Run{}, Failures: []Cause{}}
	for _, s := range stages {
		sum.Total += s.Total
		sum.Done += s.Done
		sum.Failed += s.Failed
		sum.Blocked += s.Blocked
		sum.Left += s.Left
		sum.Stale += s.Stale
		sum.Outside += s.Outside
		sum.FailedOutside += s.FailedOutside
		sum.Runs = append(sum.Runs, s.Runs...)
		sum.Failures = append(sum.Failures, s.Failures...)
		if s.Run != nil && !sum.Running && (s.Running || sum.Run == nil || s.Run.Seen.After(sum.Run.Seen)) {
			sum.Run, sum.Running = s.Run, s.Running
		}
	}
	return sum
}
