package paged

import (
	"maps"
	"math/rand/v2"
	"testing"
)

func TestTableAgreesWithAMap(t *testing.T) {
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 0))
		var table Table[int64]
		var open []int64
		want := map[int64]int64{}
		for range 10_000 {
			if len(open) == 0 || random.IntN(100) < 52 {
				n, item := table.Added(), table.Add()
				if *item != 0 {
					t.Fatalf("seed %d: new item %d is %d", seed, n, *item)
				}
				*item, want[n], open = n+1, n+1, append(open, n)
			} else {
				i := random.IntN(min(len(open), 1+int(seed)*20))
				table.Remove(open[i])
				delete(want, open[i])
				open[i], open = open[0], open[1:]
			}
			n := random.Int64N(table.Added()+2*pageSize) - pageSize
			if got := table.Get(n); (got != nil) != (want[n] != 0) || got != nil && *got != want[n] {
				t.Fatalf("seed %d: item %d is %v, want %d", seed, n, got, want[n])
			}
		}
		got := map[int64]int64{}
		for n, item := range table.All() {
			got[n] = *item
		}
		if !maps.Equal(got, want) {
			t.Fatalf("seed %d: All yields %d items, want %d", seed, len(got), len(want))
		}
	}
}

func TestOneOpenItemKeepsOnlyItsOwnPage(t *testing.T) {
	var table Table[int]
	*table.Add() = 7
	for n := int64(1); n < 1000*pageSize; n++ {
		table.Add()
		table.Remove(n)
	}
	if pages := len(table.pages) + len(table.spare); pages > 2 || *table.Get(0) != 7 {
		t.Errorf("%d pages are kept, and the item is %d", pages, *table.Get(0))
	}
}
