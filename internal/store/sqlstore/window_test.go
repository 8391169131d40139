package sqlstore

import (
	"reflect"
	"testing"

	"pgregory.net/rapid"
)

func TestWindowGivesRowsInOrderUntilOneHasNoRoom(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		n := rapid.Int64Range(1, 40).Draw(t, "positions")
		w := &window{end: n, stop: n, far: map[int64][]byte{}, early: make([][]byte, rapid.Int64Range(1, n).Draw(t, "room"))}
		rowAt := func(p int64) []Cell {
			return []Cell{{Int: p, Data: []byte{}}, {Null: p%2 == 0, Big: p%3 == 0, IsFloat: p%5 == 0, Float: -1 / float64(p), Data: make([]byte, p)}}
		}
		var stored []int64
		for p := range n {
			if p < n-1 && rapid.IntRange(0, 4).Draw(t, "failed") == 0 {
				w.far[p] = nil
			} else {
				stored = append(stored, p)
			}
		}
		given := 0
		for _, p := range rapid.Permutation(stored).Draw(t, "order") {
			_ = w.add(p, rowAt(p), func(row []Cell) error {
				if want := rowAt(stored[given]); !reflect.DeepEqual(row, want) {
					t.Fatalf("row %d is %v, and should be %v", given, row, want)
				}
				given++
				return nil
			})
		}
		if given < len(stored) && (w.next != stored[given] || int64(len(w.early)) == n) || given == len(stored) && w.next != n {
			t.Fatalf("it gave %d of %v, and says that %d is next", given, stored, w.next)
		}
	})
}
