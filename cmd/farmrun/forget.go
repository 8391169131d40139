package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/farmrun/farmrun/internal/campaign"
	"github.com/farmrun/farmrun/internal/config"
	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/output"
	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/store/spool"
	"github.com/farmrun/farmrun/internal/task/folder"
)

func notice(text string) { fmt.Fprintln(os.Stderr, "farmrun:", text) }

func forgetCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "forget CONFIG",
		Short: "Remove some results and failures, so that their tasks run again",
		Example: `  farmrun forget sweep.yaml --where 'T > 3'
  farmrun forget sweep.yaml --where 'model = "ising"' --where 'energy >= 0' --yes
  farmrun forget sweep.yaml      all of them`,
	}
	texts := cmd.Flags().StringArray("where", nil, "a `COMPARISON` of a parameter or result with a value; several mean all")
	yes := cmd.Flags().BoolP("yes", "y", false, "do not ask")
	return withStore(cmd, func(ctx context.Context, cfg *config.Config, st store.Store) error {
		conditions, err := store.ParseWhere(*texts...)
		if err != nil {
			return err
		}
		return withOwner(ctx, st, func(owner store.Owner) error {
			if _, err := campaign.StoreSpool(ctx, cfg, owner, notice); err != nil {
				return err
			}
			results, failures, err := store.CountWhere(ctx, st, owner.Campaign(), conditions)
			if err != nil {
				return err
			}
			leftovers, err := campaign.Leftovers(ctx, cfg, st, owner.Campaign(), conditions)
			if err != nil {
				return err
			} else if results+failures == 0 && len(leftovers) == 0 {
				notice("no result or failure matches, so nothing was removed")
				return nil
			}
			what := fmt.Sprintf("this removes %s of campaign %q in %s", describeRows(results, failures), cfg.Name, st)
			if len(leftovers) > 0 {
				what += ", and the checkpoints and failed attempts' files of " + event.Count(int64(len(leftovers)), "task")
			}
			if err := confirm(*yes, what); err != nil {
				return err
			}
			layout := campaign.Folders(cfg, owner.Campaign().UUID)
			for _, id := range leftovers {
				if err := layout.RemoveLeftovers(id); err != nil {
					return err
				}
			}
			results, failures, err = owner.Forget(ctx, conditions)
			if err != nil {
				return err
			}
			notice(fmt.Sprintf("removed %s; `farmrun %s` runs their tasks again", describeRows(results, failures), cfg.Show(cfg.Path)))
			if err := output.Rebuild(ctx, st, cfg, notice); err != nil {
				notice(err.Error())
				return exitCode(event.ExitFailed)
			}
			return nil
		})
	})
}

func dropCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "drop CONFIG",
		Short:   "Delete all that is stored of a campaign",
		Example: `  farmrun drop sweep.yaml`,
	}
	yes := cmd.Flags().BoolP("yes", "y", false, "do not ask")
	return withStore(cmd, func(ctx context.Context, cfg *config.Config, st store.Store) error {
		return withOwner(ctx, st, func(owner store.Owner) error {
			stored, content := owner.Campaign(), "its tables"
			if n, err := st.Count(ctx); err == nil { // a damaged campaign must still be removable
				content = describeRows(n.Done+n.Outside, n.Failed+n.FailedOutside)
			}
			if err := confirm(*yes, fmt.Sprintf("this removes campaign %q from %s, with %s", cfg.Name, st, content)); err != nil {
				return err
			}
			if err := owner.Drop(ctx); err != nil {
				return err
			}
			notice(fmt.Sprintf("removed campaign %q", cfg.Name))
			layout := campaign.Folders(cfg, stored.UUID)
			checkpoints, _ := filepath.Glob(filepath.Join(layout.CheckpointRoot(), stored.UUID[:8]+"-*")) // of every seed
			_ = folder.Remove(append(checkpoints, layout.Checkpoints(), layout.Failures())...)            // no campaign will read them
			layout.RemoveEmpty()
			if out := layout.Root(); exists(out) {
				notice("the files that its tasks wrote stay in " + cfg.Show(out))
			}
			_, removeSpool, err := spool.Recover(campaign.StateDir(cfg), cfg.Name, stored.UUID, func(spool.Header, *store.Batch) error { return nil })
			if err == nil {
				err = removeSpool()
			}
			return errors.Join(err, output.Forget(cfg, stored.UUID))
		})
	})
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func describeRows(results, failures int64) string {
	return event.Count(results, "result") + " and " + event.Count(failures, "failure")
}

// withOwner holds the campaign from before the question, so that what is removed is what the user agreed to.
func withOwner(ctx context.Context, st store.Store, do func(store.Owner) error) error {
	owner, err := st.Own(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = owner.Release(ctx, "") }() // the end of the process releases it too
	return do(owner)
}

func confirm(yes bool, what string) error {
	notice(what)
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
