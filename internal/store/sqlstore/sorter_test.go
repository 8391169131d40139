package sqlstore

import (
	"math/rand/v2"
	"os"
	"slices"
	"testing"
)

func TestSorterMergesItsRunsAndLeavesNoFile(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("TMPDIR", dir)
	for _, n := range []int{0, 1, 6, 7, 8, 14, 1000} {
		s := keySorter{runLength: 7}
		var got, want []sortKey
		for i, order := range rand.New(rand.NewPCG(1, 2)).Perm(n) {
			want = append(want, sortKey{uint64(i) << 54, int64(-i)})
			if err := s.add(sortKey{uint64(order) << 54, int64(-order)}); err != nil || len(s.keys) >= s.runLength {
				t.Fatalf("%d keys are held: %v", len(s.keys), err)
			}
		}
		err := s.each(3, func(part []sortKey) error {
			got = append(got, part...)
			return nil
		})
		if left, _ := os.ReadDir(dir); err != nil || s.close() != nil || !slices.Equal(got, want) || len(left) > 0 {
			t.Errorf("%d keys: got %v, the files %v and %v", n, got, left, err)
		}
	}
}
