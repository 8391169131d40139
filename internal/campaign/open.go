package campaign

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"runtime/debug"
	"time"

	"github.com/farmrun/farmrun/internal/config"
	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/task/folder"
)

// OpenOptions are a run's choices about what is stored.
type OpenOptions struct {
	Stale       Choice
	RetryFailed bool
	// Relaunches is how many launches the same call has made before this one, and FirstRun the
	// number of the first of their runs, or 0 if none got that far.
	Relaunches, FirstRun int64
	Limited              bool      // the call has a --limit, towards which its earlier launches count
	Started              time.Time // the call; a joined run retries the failures from before it
	Wake                 func()    // is called when a joined run has something to Collect
	OpenOnly             bool      // no task is to run
	Token                string    // stands for the run in the names of files
}

// Owned is a campaign that this process owns, and so may write to.
type Owned struct {
	Store   store.Store
	Owner   store.Owner
	Options OpenOptions
	Folders folder.Layout
	Batches int64        // committed so far in this run
	Counts  store.Counts // before the run
	Blocked int64        // a stage's tasks that lack an upstream result
	// FailedInCall counts the tasks that have failed in earlier launches by the same call.
	FailedInCall int64
	RanInCall    int64      // the tasks that those launches stored; counted only under a limit
	Remaining    *Remaining // nil under a driver

	Member *Member // nil unless the run is joined

	joinedAt    int64 // the last sequence number then
	plan        *Plan
	notice      func(string)
	checkpoints uint64 // their stamp at the start
	claimed     bool   // the out folder
}

// countFailure counts a stored failure from the given run, and reports whether its task is to
// run again. One that failed since the call began has had its retry.
func (c *Owned) countFailure(run int64) (retry bool) {
	if c.plan.Joined { // its leases decide, so it must be ready for any
		return true
	}
	if run >= c.Options.FirstRun {
		c.FailedInCall++
		return false
	}
	return c.Options.RetryFailed
}

// StateDir returns the folder for a campaign's spool and the like.
func StateDir(cfg *config.Config) string { return filepath.Join(cfg.Dir, ".farm") }

// Open opens the plan's campaign. The caller must Close it.
func Open(ctx context.Context, p *Plan, def store.Definition, run *store.Run, o OpenOptions, notice func(string)) (*Owned, error) {
	st, err := store.Open(ctx, p.Store, p.Name)
	if err != nil {
		return nil, err
	}
	owner, err := st.Own(ctx, run)
	if err != nil {
		_ = st.Close()
		return nil, err
	}
	o.FirstRun = cmp.Or(o.FirstRun, owner.Run())
	c := &Owned{Store: st, Owner: owner, Options: o, plan: p, notice: notice}
	group, prepare := owner.Group(), c.prepare
	if !c.isFirst() {
		prepare = c.prepareJoined
	}
	err = prepare(ctx, def)
	if err == nil && c.isFirst() {
		c.RemoveUnfinished()
	}
	if err == nil && group != nil {
		err = c.join(ctx, group)
	}
	if err != nil {
		c.Close(context.WithoutCancel(ctx), "refused")
		return nil, err
	}
	c.checkpoints = folder.Stamp(c.Folders.Checkpoints())
	c.Owner = watch(c.Owner, p, notice)
	return c, nil
}

// isFirst reports whether this run has the campaign to itself while it opens it.
func (c *Owned) isFirst() bool { return c.Owner.Group() == nil || c.Owner.Group().First() }

// Close records how the run ended, if the store can still be told, and gives the campaign up.
func (c *Owned) Close(ctx context.Context, outcome string) {
	if c.Member != nil {
		c.Member.stop()
	}
	_ = c.Owner.Release(ctx, outcome) // a run whose end is not recorded reads as a killed one
	_ = c.Store.Close()
	if c.Remaining != nil {
		c.Remaining.inputs.close()
	}
}

func (c *Owned) notify(texts ...string) {
	for _, text := range texts {
		c.notice(text)
	}
}

// prepare stores what was spooled, checks def against what is stored, saves it, and finds the
// remaining tasks.
func (c *Owned) prepare(ctx context.Context, def store.Definition) (err error) {
	if err := c.openFolders(ctx); err != nil {
		return err
	}
	if len(c.Owner.Campaign().Tables) > 0 {
		c.Batches, err = StoreSpool(ctx, c.plan.Config, c.Owner, c.notice)
		if err != nil {
			return err
		}
		if err := c.followEarlierLaunches(ctx, def); err != nil {
			return err
		}
		c.Counts, err = c.Store.Count(ctx)
		if err != nil {
			return err
		}
	}
	comparison, err := Compare(ctx, c.plan, c.Store, c.Owner.Campaign(), def, c.Counts.Done+c.Counts.Outside, c.Options.Stale)
	if err == nil {
		err = c.clearStale(ctx, comparison)
	}
	if err != nil {
		return err
	}
	c.notify(comparison.Notices...)
	var u *upstream
	if c.plan.Upstream != nil {
		u, err = openUpstream(ctx, c.plan.Config, c.plan.Sweep)
		if err != nil {
			return err
		}
		defer u.Close()
		comparison.Definition.Upstream = u.state(comparison.Definition)
		if err := u.removeOutdated(ctx, Under(c.Store, c.plan.Config, c.plan.Sweep), c.Owner, c.notice); err != nil {
			return err
		}
	}
	if err := c.Owner.Define(ctx, comparison.Definition, c.plan.Signatures, comparison.Fresh); err != nil || c.plan.Driven() {
		return err
	}
	return c.prepareTasks(ctx, u)
}

// prepareTasks finds the remaining tasks. u is nil unless they come from an earlier stage.
func (c *Owned) prepareTasks(ctx context.Context, u *upstream) error {
	rows := c.Counts.Done + c.Counts.Outside + c.Counts.Failed + c.Counts.FailedOutside
	err := c.findRemaining(ctx, rows)
	if err == nil && u != nil {
		err = c.block(ctx, u)
	}
	if err == nil && c.isFirst() {
		err = c.checkPlaces(ctx)
	}
	if err == nil && u != nil && c.Remaining.Len > 0 && (!c.Options.OpenOnly || c.Remaining.Len == 0) {
		err = c.attachInputs(ctx, u)
	}
	if err != nil {
		return err
	}
	if rows > 500_000 {
		debug.FreeOSMemory() // give back the memory that finding them took
	}
	if n := c.Counts.Outside; n > 0 && !c.Options.OpenOnly {
		c.notify(fmt.Sprintf("keeping %s outside this run's sweep, which `farmrun export --all` gives too", event.Count(n, "stored result")))
	}
	return nil
}

// clearStale comes before the new definition is saved, so that after a kill what is left is still stale.
func (c *Owned) clearStale(ctx context.Context, comparison Comparison) error {
	if comparison.Fresh || comparison.Restart {
		if err := folder.Remove(c.Folders.Checkpoints(), c.Folders.Failures()); err != nil {
			return fmt.Errorf("cannot remove what the earlier code has left: %w", err)
		}
	}
	if comparison.Stale == nil {
		return nil
	}
	moved, err := c.Owner.MoveStale(ctx, *comparison.Stale)
	if moved > 0 {
		c.notice(fmt.Sprintf("moved %s to %s_stale, to run again", event.Count(moved, "stale result"), c.plan.Name))
	}
	return err
}
