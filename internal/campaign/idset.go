package campaign

import (
	"cmp"
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/farmrun/farmrun/internal/value"
)

// An idSet maps many identities to a number each, in 24 bytes each, which a Go map cannot.
type idSet struct{ items []idItem }

type idItem struct {
	high, low uint64
	number    int64
}

func itemOf(id value.ID, number int64) idItem {
	return idItem{binary.BigEndian.Uint64(id[:]), binary.BigEndian.Uint64(id[8:]), number}
}

func (it idItem) id() (id value.ID) {
	binary.BigEndian.PutUint64(id[:], it.high)
	binary.BigEndian.PutUint64(id[8:], it.low)
	return id
}

func compareItems(a, b idItem) int {
	if a.high != b.high {
		return cmp.Compare(a.high, b.high)
	}
	return cmp.Compare(a.low, b.low)
}

func (s *idSet) add(id value.ID, number int64) { s.items = append(s.items, itemOf(id, number)) }

// sort must come between the last add and the first find.
func (s *idSet) sort() {
	slices.SortFunc(s.items, compareItems)
	s.items = slices.CompactFunc(s.items, func(a, b idItem) bool { return compareItems(a, b) == 0 })
}

// find returns the index of an identity, or -1. Identities are hashes and so evenly spread:
// two guesses land within a few items of it, where a binary search would miss the cache at
// every step.
func (s *idSet) find(id value.ID) int {
	n, want := len(s.items), itemOf(id, 0)
	if n == 0 {
		return -1
	}
	place := func(high uint64) int {
		i, _ := bits.Mul64(high, uint64(n))
		return int(i)
	}
	i := place(want.high)
	i = min(max(2*i-place(s.items[i].high), 0), n-1)
	for i > 0 && compareItems(s.items[i], want) > 0 {
		i--
	}
	for i < n-1 && compareItems(s.items[i], want) < 0 {
		i++
	}
	if compareItems(s.items[i], want) != 0 {
		return -1
	}
	return i
}
