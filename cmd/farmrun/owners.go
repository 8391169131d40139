package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/farmrun/farmrun/internal/campaign"
	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/output"
	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/ui/status"
)

// An owned is a campaign or a stage that a command holds.
type owned struct {
	status.Source
	store.Owner
	asked   bool // else it only comes from one that is
	changed bool
}

// withOwners holds the campaign from before the question, so that what is removed is what the user agreed
// to. do gets, in their order, those of the stages that have run, and of the stages that come from them.
func withOwners(ctx context.Context, sources []status.Source, do func([]*owned) error) error {
	var all []*owned
	for _, cfg := range sources[0].Config.Top().Parts() {
		o := &owned{Source: status.Source{Config: cfg}}
		at := slices.IndexFunc(sources, func(s status.Source) bool { return s.Config == cfg })
		var err error
		switch {
		case at >= 0:
			o.Store, o.asked = sources[at].Store, true
		case cfg.ComesFrom(sources[0].Config):
			o.Store, err = store.Open(ctx, cfg.Store, cfg.Name)
			if err != nil {
				return err
			}
			defer o.Store.Close()
		default:
			continue
		}
		o.Owner, err = o.Store.Own(ctx, nil)
		if errors.Is(err, store.ErrNoCampaign) {
			continue
		} else if err != nil {
			return err
		}
		defer func() { _ = o.Release(ctx, "") }() // the end of the process releases it too
		all = append(all, o)
	}
	if !slices.ContainsFunc(all, func(o *owned) bool { return o.asked }) {
		return store.ErrNoCampaign
	}
	return do(all)
}

// passOn removes what later stages have made from rows that are gone, and rewrites the file sinks.
// Whatever it fails to do, the next run does.
func passOn(ctx context.Context, all []*owned) error {
	var errs []error
	for _, o := range all {
		if slices.ContainsFunc(all, func(up *owned) bool { return up.changed && up.Config == o.Config.Upstream }) && o.Store != nil {
			o.changed = true
			errs = append(errs, campaign.RemoveOutdated(ctx, o.Config, o.Store, o.Owner, notice))
		}
		if o.changed && o.Store != nil {
			errs = append(errs, output.Rebuild(ctx, o.Store, o.Config, notice))
		}
	}
	if err := errors.Join(errs...); err != nil {
		notice(err.Error())
		return exitCode(event.ExitFailed)
	}
	return nil
}

// confirm also says what follows in later stages.
func confirm(yes bool, what []string, all []*owned) error {
	for _, text := range what {
		notice(text)
	}
	later := slices.DeleteFunc(slices.Clone(all), func(o *owned) bool {
		return o.changed || !slices.ContainsFunc(all, func(up *owned) bool { return up.changed && o.Config.ComesFrom(up.Config) })
	})
	if len(later) > 0 {
		notice("anything that was made from them moves to the stale tables of: " + event.List(later, 10, func(o *owned) string { return o.Config.Stage }))
	}
	if yes {
		return nil
	}
	fmt.Fprint(os.Stderr, "Go on? [y/N] ")
	answer, err := bufio.NewReader(os.Stdin).ReadString('\n')
	switch strings.ToLower(strings.TrimSpace(answer)) {
	case "y", "yes":
		return nil
	}
	if err != nil {
		fmt.Fprintln(os.Stderr)
		return errors.New("there was no answer, so nothing was removed; in a script, add --yes")
	}
	return errors.New("nothing was removed")
}
