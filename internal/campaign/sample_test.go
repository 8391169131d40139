package campaign

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestSampleComesFromAllOverAndNoTaskComesTwice(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		var stored, left, got []int64
		part := random.Float64()
		for position := range int64(3000) {
			if random.Float64() < part*0.9 {
				stored = append(stored, position)
			} else {
				left = append(left, position)
			}
		}
		r, first := &Remaining{Len: int64(len(left)), skipped: spansOf(stored)}, random.IntN(len(left))
		n := min(100, len(left)-first)
		for i := range left {
			if i == first {
				r.Sample(int64(n))
			}
			position, _ := r.nextPosition()
			got = append(got, position)
		}
		for i, position := range got[first : first+n] {
			each := (len(left) - first) / n
			if index := slices.Index(left, position) - first; index < i*each || index > (i+1)*(each+1) {
				t.Fatalf("seed %d: sample %d of %d is number %d of the %d left", seed, i, n, index, len(left)-first)
			}
		}
		if !slices.Equal(slices.Sorted(slices.Values(got)), left) {
			t.Fatalf("seed %d: the tasks are not those that were left", seed)
		}
	}
}
