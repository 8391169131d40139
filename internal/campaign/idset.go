package campaign

import (
	"bytes"
	"slices"

	"github.com/farmrun/farmrun/internal/value"
)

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
