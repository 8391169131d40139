package campaign

import (
	"context"
	"fmt"

	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/store/spool"
)

// What the store holds of a spooled task.
const (
	holdsNothing = iota
	holdsFailure
	holdsResult
)

// storeSpool commits what earlier runs spooled and the store lacks.
func (c *Owned) storeSpool(ctx context.Context) error {
	campaign := c.Owner.Campaign()
	var spooled idSet
	notices, remove, err := c.readSpool(func(_ spool.Header, b *store.Batch) error {
		return eachRecord(b, func(r *store.Record) { spooled.add(r.ID, holdsNothing) })
	})
	if err != nil {
		return err
	}
	c.notify(notices...)
	spooled.sort()
	if len(spooled.items) == 0 {
		return remove()
	}
	if err := c.Owner.Known(ctx, func(k store.Known) {
		if i, ok := spooled.find(k.ID); ok {
			spooled.items[i].number = holds(k.Failed)
		}
	}); err != nil {
		return err
	}
	var stored int64
	_, _, err = c.readSpool(func(h spool.Header, b *store.Batch) error {
		var records []byte
		if err := eachRecord(b, func(r *store.Record) {
			i, _ := spooled.find(r.ID)
			held := &spooled.items[i].number
			if *held == holdsResult {
				return
			}
			if h.Sweep != campaign.Sweep {
				r.Position = store.NoPosition
				c.unplaced = true
			}
			r.Retried = *held == holdsFailure
			*held = holds(r.Failed)
			records = r.Append(records)
		}); err != nil || len(records) == 0 {
			return err
		}
		c.Batches++
		receipt, err := c.Owner.Commit(ctx, &store.Batch{Number: c.Batches, Run: b.Run, Signatures: b.Signatures, Records: records})
		c.notify(receipt.Warnings...)
		stored += receipt.Results + receipt.Failures
		return err
	})
	if err != nil {
		return fmt.Errorf("storing the spool in %s: %w", c.plan.Show(StateDir(c.plan.Config)), err)
	}
	c.notify("stored " + event.Count(stored, "result") + " from an earlier run's spool")
	return remove()
}

func holds(failed bool) int64 {
	if failed {
		return holdsFailure
	}
	return holdsResult
}

// readSpool leaves out what was spooled before a forget, which it might undo.
func (c *Owned) readSpool(each func(spool.Header, *store.Batch) error) (notices []string, remove func() error, err error) {
	campaign := c.Owner.Campaign()
	stale := false
	notices, remove, err = spool.Recover(StateDir(c.plan.Config), c.plan.Name, campaign.UUID, func(h spool.Header, b *store.Batch) error {
		if h.Forgets != campaign.Forgets {
			stale = true
			return nil
		}
		return each(h, b)
	})
	if stale {
		notices = append(notices, "the spool dates from before `farmrun forget`, so its tasks run again")
	}
	return notices, remove, err
}

func eachRecord(b *store.Batch, each func(*store.Record)) (err error) {
	var r store.Record
	for rest := b.Records; len(rest) > 0; {
		rest, err = r.Read(rest)
		if err != nil {
			return err
		}
		each(&r)
	}
	return nil
}
