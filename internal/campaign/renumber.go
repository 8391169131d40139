package campaign

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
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
type idSet struct {
	items  []idItem
	starts []int // for each value of an identity's first two bytes, where its items start
}

type idItem struct {
	id     value.ID
	number int64
}

func compareItems(a, b idItem) int {
	if x, y := binary.BigEndian.Uint64(a.id[:]), binary.BigEndian.Uint64(b.id[:]); x != y {
		return cmp.Compare(x, y)
	}
	return bytes.Compare(a.id[:], b.id[:])
}

func prefixOf(id value.ID) int { return int(binary.BigEndian.Uint16(id[:])) }

func (s *idSet) add(id value.ID, number int64) { s.items = append(s.items, idItem{id, number}) }

// sort must come between the last add and the first find.
func (s *idSet) sort() {
	slices.SortFunc(s.items, compareItems)
	s.items = slices.CompactFunc(s.items, func(a, b idItem) bool { return a.id == b.id })
	s.starts = make([]int, 1<<16+1)
	for _, item := range s.items {
		s.starts[prefixOf(item.id)+1]++
	}
	for i := range 1 << 16 {
		s.starts[i+1] += s.starts[i]
	}
}

// find returns the index of an identity, and whether it is there.
func (s *idSet) find(id value.ID) (int, bool) {
	from, to := s.starts[prefixOf(id)], s.starts[prefixOf(id)+1]
	i, found := slices.BinarySearchFunc(s.items[from:to], idItem{id: id}, compareItems)
	return from + i, found
}
