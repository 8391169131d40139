package campaign

import (
	"context"
	"fmt"
	"os"

	"github.com/farmrun/farmrun/internal/config"
	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/store/spool"
	"github.com/farmrun/farmrun/internal/task/folder"
)

// What the store holds of a spooled task.
const (
	holdsNothing = iota
	holdsFailure
	holdsResult
)

// StoreSpool commits what earlier runs spooled and the store lacks, as the owner's first batches,
// and returns how many they were. Whoever removes rows calls it first, since a spool from before
// that is discarded.
func StoreSpool(ctx context.Context, cfg *config.Config, owner store.Owner, notice func(string)) (batches int64, err error) {
	campaign := owner.Campaign()
	var spooled idSet
	notices, remove, err := readSpool(cfg, campaign, func(_ spool.Header, b *store.Batch) error {
		return eachRecord(b, func(r *store.Record) { spooled.add(r.ID, holdsNothing) })
	})
	if err != nil {
		return 0, err
	}
	for _, text := range notices {
		notice(text)
	}
	spooled.sort()
	if len(spooled.items) == 0 {
		return 0, remove()
	}
	if err := owner.Known(ctx, func(k store.Known) {
		if i, ok := spooled.find(k.ID); ok {
			spooled.items[i].number = holds(k.Failed)
		}
	}); err != nil {
		return 0, err
	}
	var stored int64
	_, _, err = readSpool(cfg, campaign, func(h spool.Header, b *store.Batch) error {
		var records []byte
		if err := eachRecord(b, func(r *store.Record) {
			i, _ := spooled.find(r.ID)
			held := &spooled.items[i].number
			if *held == holdsResult || !publishSpooled(cfg, h, r) {
				return
			}
			if h.Sweep != campaign.Sweep {
				r.Position = store.NoPosition
			}
			r.Retried = *held == holdsFailure
			*held = holds(r.Failed)
			records = r.Append(records)
		}); err != nil || len(records) == 0 {
			return err
		}
		if h.Sweep != campaign.Sweep && owner.Campaign().Sweep != "" {
			// With no sweep on record, a run finds every row's position anew.
			if err := owner.Renumber(ctx, "", campaign.Total, nil); err != nil {
				return err
			}
		}
		batches++
		receipt, err := owner.Commit(ctx, &store.Batch{Number: batches, Run: b.Run, Signatures: b.Signatures, Records: records})
		for _, text := range receipt.Warnings {
			notice(text)
		}
		stored += receipt.Results + receipt.Failures
		return err
	})
	if err != nil {
		return 0, fmt.Errorf("storing the spool in %s: %w", cfg.Show(StateDir(cfg)), err)
	}
	notice("stored " + event.Count(stored, "result") + " from an earlier run's spool")
	return batches, remove()
}

// publishSpooled puts the folder of a joined run's result in its place, and reports whether that has one.
func publishSpooled(cfg *config.Config, h spool.Header, r *store.Record) bool {
	place := ""
	if h.Token != "" && !r.Failed {
		place = folder.PlaceIn(r.Body)
	}
	if place == "" {
		return true
	}
	layout := Folders(cfg, h.UUID)
	layout.Token = h.Token
	if _, err := os.Lstat(layout.Unpublished(int(r.Rank), r.ID)); err == nil {
		return layout.Publish(int(r.Rank), r.ID, place) == nil
	}
	_, err := os.Lstat(layout.Path(place)) // it was published for a commit that then failed
	return err == nil
}

func holds(failed bool) int64 {
	if failed {
		return holdsFailure
	}
	return holdsResult
}

// readSpool leaves out what was spooled before rows were removed without it, which it might undo.
func readSpool(cfg *config.Config, campaign *store.Campaign, each func(spool.Header, *store.Batch) error) (notices []string, remove func() error, err error) {
	stale := false
	notices, remove, err = spool.Recover(StateDir(cfg), cfg.Name, campaign.UUID, func(h spool.Header, b *store.Batch) error {
		if h.Forgets != campaign.Forgets {
			stale = true
			return nil
		}
		return each(h, b)
	})
	if stale {
		notices = append(notices, "the spool dates from before a table was dropped, or `farmrun forget` was run in another folder, so its tasks run again")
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
