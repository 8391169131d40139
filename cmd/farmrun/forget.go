package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/farmrun/farmrun/internal/campaign"
	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/output"
	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/store/spool"
	"github.com/farmrun/farmrun/internal/task/folder"
	"github.com/farmrun/farmrun/internal/ui/console"
	"github.com/farmrun/farmrun/internal/ui/status"
	"github.com/farmrun/farmrun/internal/value"
)

func notice(text string) { fmt.Fprintln(os.Stderr, "farmrun:", console.Printable(text)) }

func forgetCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "forget CONFIG",
		Short: "Remove some results and failures, so that their tasks run again",
		Example: `  farmrun forget sweep.yaml --where 'T > 3'
  farmrun forget sweep.yaml --where 'model = "ising"' --where 'energy >= 0' --yes
  farmrun forget sweep.yaml      all of them`,
	}
	texts := cmd.Flags().StringArray("where", nil, whereUsage)
	yes := cmd.Flags().BoolP("yes", "y", false, "do not ask")
	return withStores(cmd, func(ctx context.Context, sources []status.Source) error {
		conditions, err := store.ParseWhere(*texts...)
		if err != nil {
			return err
		}
		return withOwners(ctx, sources, func(all []*owned) error { return forget(ctx, all, conditions, *yes) })
	})
}

// chooseStages returns the first stages that have the conditions' columns, since the later ones follow them.
func chooseStages(all []*owned, conditions []store.Condition) (chosen []*owned, err error) {
	for _, o := range all {
		if !o.asked || slices.ContainsFunc(chosen, func(up *owned) bool { return o.Config.ComesFrom(up.Config) }) {
			continue
		}
		missing := store.CheckColumns(o.Campaign(), conditions)
		if missing == nil {
			chosen = append(chosen, o)
		}
		err = cmp.Or(err, missing)
	}
	if chosen == nil {
		return nil, err
	}
	return chosen, nil
}

func forget(ctx context.Context, all []*owned, conditions []store.Condition, yes bool) error {
	for _, o := range all {
		if _, err := campaign.StoreSpool(ctx, o.Config, o.Owner, notice); err != nil {
			return err
		}
	}
	chosen, err := chooseStages(all, conditions)
	if err != nil {
		return err
	}
	var what []string
	leftovers := map[*owned][]value.ID{}
	for _, o := range chosen {
		results, failures, err := store.CountWhere(ctx, o.Store, o.Campaign(), conditions)
		if err != nil {
			return err
		}
		leftovers[o], err = campaign.Leftovers(ctx, o.Config, o.Store, o.Campaign(), conditions)
		if err != nil {
			return err
		}
		text := fmt.Sprintf("this removes %s of campaign %q in %s", describeRows(results, failures), o.Config.Name, o.Store)
		if n := len(leftovers[o]); n > 0 {
			text += ", and the checkpoints and failed attempts' files of " + event.Count(n, "task")
		}
		o.changed = results+failures > 0 || len(leftovers[o]) > 0
		if o.changed {
			what = append(what, text)
		}
	}
	if what == nil {
		notice("no result or failure matches, so nothing was removed")
		return nil
	}
	if err := confirm(yes, what, all); err != nil {
		return err
	}
	for _, o := range slices.DeleteFunc(chosen, func(o *owned) bool { return !o.changed }) {
		layout := campaign.Folders(o.Config, o.Campaign().UUID)
		for _, id := range leftovers[o] {
			if err := layout.RemoveLeftovers(id); err != nil {
				return err
			}
		}
		results, failures, err := o.Forget(ctx, conditions)
		if err != nil {
			return err
		}
		notice(fmt.Sprintf("removed %s; `farmrun %s` runs their tasks again", describeRows(results, failures), o.Config.Top().Operands()))
	}
	return passOn(ctx, all)
}

func dropCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "drop CONFIG",
		Short:   "Delete all that is stored of a campaign",
		Example: `  farmrun drop sweep.yaml`,
	}
	yes := cmd.Flags().BoolP("yes", "y", false, "do not ask")
	return withStores(cmd, func(ctx context.Context, sources []status.Source) error {
		return withOwners(ctx, sources, func(all []*owned) error {
			var what []string
			for _, o := range all {
				content := "its tables"
				if n, err := o.Store.Count(ctx); err == nil { // a damaged campaign must still be removable
					content = describeRows(n.Done+n.Outside, n.Failed+n.FailedOutside)
				}
				o.changed = o.asked
				if o.asked {
					what = append(what, fmt.Sprintf("this removes campaign %q from %s, with %s", o.Config.Name, o.Store, content))
				}
			}
			err := confirm(*yes, what, all)
			for _, o := range all {
				if o.asked && err == nil {
					err = drop(ctx, o)
				}
			}
			if err != nil {
				return err
			}
			return passOn(ctx, all)
		})
	})
}

// drop leaves o with no store.
func drop(ctx context.Context, o *owned) error {
	cfg, uuid := o.Config, o.Campaign().UUID
	if err := o.Drop(ctx); err != nil {
		return err
	}
	o.Store = nil
	notice(fmt.Sprintf("removed campaign %q", cfg.Name))
	layout := campaign.Folders(cfg, uuid)
	checkpoints, _ := filepath.Glob(filepath.Join(layout.CheckpointRoot(), uuid[:8]+"-*")) // of every seed
	_ = folder.Remove(append(checkpoints, layout.Checkpoints(), layout.Failures())...)     // no campaign will read them
	layout.RemoveEmpty()
	if out := layout.Root(); exists(out) {
		notice("the files that its tasks wrote stay in " + cfg.Show(out))
	}
	_, removeSpool, err := spool.Recover(campaign.StateDir(cfg), cfg.Name, uuid, func(spool.Header, *store.Batch) error { return nil })
	if err == nil {
		err = removeSpool()
	}
	return errors.Join(err, output.Forget(cfg, uuid))
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func describeRows(results, failures int64) string {
	return event.Count(results, "result") + " and " + event.Count(failures, "failure")
}
