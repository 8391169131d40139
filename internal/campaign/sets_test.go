package campaign

import (
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/farmrun/farmrun/internal/value"
)

func TestIDSetAgreesWithAMap(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for size := range 200 {
		// A narrow mask crowds the identities, so that the guesses miss and some are equal.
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
			held[id], asked = true, append(asked, id)
		}
		if set.seal(); len(set.items) != len(held) {
			t.Fatalf("%d items for %d identities", len(set.items), len(held))
		}
		for _, id := range append(asked, draw(), draw(), draw()) {
			if i := set.find(id); i >= 0 != held[id] || i >= 0 && set.items[i].id() != id {
				t.Fatalf("among %d, %x is at %d; held: %v", size, id, i, held[id])
			}
		}
	}
}

func TestSpansSkipExactlyTheirPositions(t *testing.T) {
	skipped := spansOf([]int64{7, 0, 4, 1, 3, 4, 5})
	var left []int64
	for p := skipped.after(0); p < 10; p = skipped.after(p + 1) {
		left = append(left, p)
	}
	if want := []int64{2, 6, 8, 9}; !slices.Equal(left, want) {
		t.Errorf("got %v, want %v", left, want)
	}
}

func TestRelaunchDoesNotRetryAFailureTwice(t *testing.T) {
	c := &Owned{Options: ResumeOptions{RetryFailed: true, FirstRun: 4}}
	if !c.MeetFailure(3) || c.MeetFailure(4) || c.FailedInCall != 1 {
		t.Error("want a retry of run 3's failure, and only a count of run 4's, which this call launched")
	}
}
