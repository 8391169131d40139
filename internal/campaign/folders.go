package campaign

import (
	"context"
	"errors"
	"fmt"

	"golang.org/x/sync/errgroup"

	"github.com/farmrun/farmrun/internal/config"
	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/task/folder"
)

// Folders returns where the tasks of the campaign with this UUID keep files.
func Folders(cfg *config.Config, uuid string) folder.Layout {
	return folder.Layout{Dir: cfg.Dir, Campaign: cfg.Name, OutRoot: cfg.OutRoot(), CheckpointKey: fmt.Sprintf("%.8s-seed%d", uuid, cfg.Seed)}
}

// openFolders claims the out folder, or for tasks that may never use it, only sees that it is free.
func (c *Owned) openFolders(ctx context.Context) error {
	uuid := c.Owner.Campaign().UUID
	c.Folders = Folders(c.plan.Config, uuid)
	c.Folders.Token = c.Options.Token
	if !c.plan.Joined { // else they may be those of another run's check
		_ = folder.Remove(c.Folders.Residents()) // a killed run's, which do no harm
	}
	if c.plan.HasFolders && c.plan.Python == (config.Function{}) {
		return c.claim(ctx)
	}
	return c.plan.CheckOut(ctx, uuid)
}

func (c *Owned) claim(ctx context.Context) error {
	if c.claimed {
		return nil
	}
	c.claimed = true
	return c.plan.claimOut(ctx, c.Owner.Campaign().UUID)
}

// Publish puts the folders of a batch's results in their place, several at once for the sake of
// file servers. It serves one goroutine.
func (c *Owned) Publish(ctx context.Context, records []byte) (err error) {
	var group errgroup.Group
	group.SetLimit(16)
	var r store.Record
	for len(records) > 0 && err == nil {
		records, err = r.Read(records)
		if err != nil || r.Failed {
			continue
		}
		place := folder.PlaceIn(r.Body)
		if place != "" {
			err = c.claim(ctx)
		}
		if rank, id := int(r.Rank), r.ID; place != "" && err == nil {
			group.Go(func() error { return c.Folders.Publish(rank, id, place) })
		}
	}
	return errors.Join(err, group.Wait())
}

// RemoveUnfinished removes what the attempts of a killed run left half-written. While the store
// has no claim, such files may be those of a live run into another store.
func (c *Owned) RemoveUnfinished() {
	remove := c.Folders.RemoveUnfinished
	if !c.plan.hasClaim() {
		remove = c.Folders.RemoveOwnUnfinished
	}
	if err := remove(); err != nil {
		c.notice(err.Error())
	}
}

// RemoveLeftovers removes the checkpoints and failed attempts of the results in a batch, which is safe in the store or the spool.
func (c *Owned) RemoveLeftovers(records []byte) {
	left := c.Folders.Leftovers()
	var r store.Record
	for len(left) > 0 && len(records) > 0 {
		records, _ = r.Read(records) // the master has made them
		if !r.Failed && left[r.ID] {
			_ = c.Folders.RemoveLeftovers(r.ID) // the next run tries again
		}
	}
}

// CheckpointsAdvanced reports whether a checkpoint has changed since the campaign was opened.
func (c *Owned) CheckpointsAdvanced() bool {
	return folder.Stamp(c.Folders.Checkpoints()) != c.checkpoints
}
