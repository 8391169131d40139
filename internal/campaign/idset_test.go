package campaign

import (
	"encoding/binary"
	"math/rand/v2"
	"testing"

	"github.com/farmrun/farmrun/internal/value"
)

func TestIDSetAgreesWithAMap(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for size := range 200 {
		// A narrow mask crowds the identities, so that some are equal.
		mask := []uint64{1<<64 - 1, 7, 7 << 61}[size%3]
		draw := func() (id value.ID) {
			binary.BigEndian.PutUint64(id[:], rng.Uint64()&mask)
			id[15] = byte(rng.IntN(16))
			return id
		}
		var set idSet
		held, asked := map[value.ID]bool{}, []value.ID{}
		for range size {
			id := draw()
			set.add(id, 0)
			held[id] = true
			asked = append(asked, id)
		}
		set.sort()
		if len(set.items) != len(held) {
			t.Fatalf("%d items for %d identities", len(set.items), len(held))
		}
		for _, id := range append(asked, draw(), draw(), draw()) {
			if i, ok := set.find(id); ok != held[id] || ok && set.items[i].id != id {
				t.Fatalf("among %d, %x is at %d; held: %v", size, id, i, held[id])
			}
		}
	}
}
