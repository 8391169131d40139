package campaign

import (
	"bytes"
	"context"
	"slices"

	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/value"
)

// renumber gives each stored row its position in the sweep as it is now, and calls each for
// every row. Only rows whose old position now holds another task take memory.
func (c *Owned) renumber(ctx context.Context, rows int64, each func(store.Known)) error {
	stored := idSet{items: make([]idItem, 0, rows)}
	failures := map[value.ID]int64{} // the run of each
	l := c.locator()
	stays := l.stays()
	if err := c.Owner.Known(ctx, func(k store.Known) {
		if stays(k.ID, k.Position) {
			each(k)
			return
		}
		stored.add(k.ID, k.Position)
		if k.Failed {
			failures[k.ID] = k.Run
		}
	}); err != nil {
		return err
	}
	stored.sort()
	moved, err := l.locate(ctx, &stored, rows)
	if err != nil {
		return err
	}
	for i := range stored.items {
		item := &stored.items[i]
		if !moved[i] && item.number != store.NoPosition { // it has left the sweep
			item.number = store.NoPosition
			moved[i] = true
		}
		run, failed := failures[item.id]
		each(store.Known{ID: item.id, Position: item.number, Run: run, Failed: failed})
	}
	return c.Owner.Renumber(ctx, c.fingerprint(), c.plan.Sweep.Len(), func(yield func(value.ID, int64) bool) {
		for i, item := range stored.items {
			if moved[i] && !yield(item.id, item.number) {
				return
			}
		}
	})
}

// An idSet maps many identities to a number each, in 24 bytes each, which a Go map cannot.
type idSet struct{ items []idItem }

type idItem struct {
	id     value.ID
	number int64
}

func compareItems(a, b idItem) int { return bytes.Compare(a.id[:], b.id[:]) }

func (s *idSet) add(id value.ID, number int64) { s.items = append(s.items, idItem{id, number}) }

// sort must come between the last add and the first find.
func (s *idSet) sort() {
	slices.SortFunc(s.items, compareItems)
	s.items = slices.CompactFunc(s.items, func(a, b idItem) bool { return a.id == b.id })
}

// find returns the index of an identity, and whether it is there.
func (s *idSet) find(id value.ID) (int, bool) {
	return slices.BinarySearchFunc(s.items, idItem{id: id}, compareItems)
}
