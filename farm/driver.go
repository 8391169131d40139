package farm

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/farmrun/farmrun/internal/campaign"
	"github.com/farmrun/farmrun/internal/task"
	"github.com/farmrun/farmrun/internal/value"
	"github.com/farmrun/farmrun/internal/value/codec"
)

// Driver makes fn the source of the campaign's tasks, in place of a sweep. It runs in a
// child of the master, in the config's folder, and what it prints reaches the run's stdout.
//
// A campaign resumes by running its driver again from the start: stored results and
// failures come back without running. It reaches the same answer if what it submits depends
// only on its parameters, its results and [Rand], and not on the order in which things finish.
//
// When the run stops, ctx ends and every call fails; fn should then return. To fail, it
// returns an error. os.Exit and log.Fatal count as one, except under `isolation: none`, where
// fn runs in the master itself.
func Driver(fn func(context.Context, *Campaign) error) Option {
	return optionFunc(func(p *campaign.Program) {
		if p.Driver != nil || fn == nil {
			p.Errors = append(p.Errors, errors.New("a program can have one driver, which must not be nil"))
		}
		p.Driver = func(ctx context.Context, d *campaign.DriverClient) error { return fn(ctx, &Campaign{d}) }
	})
}

// A Campaign is a driver's handle on its run. It is safe for concurrent use.
type Campaign struct{ driver *campaign.DriverClient }

// Params fills the struct or map that v points to from the config's params. A parameter with
// no field is an error, and a field with no parameter keeps its value.
func (c *Campaign) Params(v any) error {
	constants, place := c.driver.Params()
	if err := codec.DecodeMap(constants, v, true); err != nil {
		return fmt.Errorf("%s: %w", place, err)
	}
	return nil
}

// Share copies data to every host. Tasks that are submitted afterwards see it through
// [Shared], and its content is part of their identity. Sharing a name again replaces it.
func (c *Campaign) Share(ctx context.Context, name string, data []byte) error {
	return c.driver.Share(ctx, name, data)
}

// Map runs the function once for each of in, and returns the results in the same order. It
// does not wait for them to be committed. Equal parameters are successive replicates.
//
// If tasks fail, their results are zero and the error is a [*MapError]. After any other
// error there are no results. The end of ctx ends the wait, but not the tasks.
func (t *Task[P, R]) Map(ctx context.Context, c *Campaign, in []P) ([]R, error) {
	return submit(ctx, c, t.typed, in)
}

func submit[P, R any](ctx context.Context, c *Campaign, f *task.Typed[P, R], in []P) ([]R, error) {
	if f.Err != nil {
		return nil, f.Err
	}
	params := make([]value.Value, len(in))
	for i := range in {
		encoded, err := f.In.Append(nil, &in[i])
		if err != nil {
			return nil, fmt.Errorf("the parameters of %s's task %d: %w", f.Name, i, err)
		}
		params[i] = encoded
	}
	outcomes, err := c.driver.Run(ctx, &f.Function, params)
	if err != nil {
		return nil, err
	}
	results, failed := make([]R, len(outcomes)), map[int]error{}
	for i, o := range outcomes {
		if o.Failure != nil {
			failed[i] = errors.New(o.Failure.Error)
		} else if err := f.Out.Decode(o.Result, &results[i]); err != nil {
			return nil, fmt.Errorf("a stored result of %s no longer fits its type (`farmrun forget` removes it): %w", f.Name, err)
		}
	}
	if len(failed) > 0 {
		return results, &MapError{Failed: failed}
	}
	return results, nil
}

// A MapError names the tasks of one call that failed.
type MapError struct {
	// Failed has an error for the index of each, or for a team step the member's number. Only
	// an error's text travels, so errors.Is cannot match the one that the task returned.
	Failed map[int]error
}

func (e *MapError) Error() string {
	if len(e.Failed) == 0 {
		return "no task failed"
	}
	first := slices.Min(slices.Collect(maps.Keys(e.Failed)))
	if len(e.Failed) == 1 {
		return fmt.Sprintf("task %d failed: %v", first, e.Failed[first])
	}
	return fmt.Sprintf("%d tasks failed; task %d with: %v", len(e.Failed), first, e.Failed[first])
}

// Shared returns the config's shared file of that name, or what the driver shared under it
// before the task was submitted. The bytes are mapped read-only, once for each host, and
// are valid until the task returns. Writing to them ends the attempt with a fault.
//
// Shared panics if nothing has that name, which fails the task with the names there are.
func Shared(ctx context.Context, name string) []byte {
	c := task.From(ctx)
	if c == nil {
		panic("farm.Shared needs the context that a task or a driver was given")
	}
	data, err := c.Shared(name, c.Shares)
	if err != nil {
		panic(err)
	}
	return data
}
