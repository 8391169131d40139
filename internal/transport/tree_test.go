package transport

import (
	"flag"
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

// TestMain seeds the properties; -rapid.seed still overrides it.
func TestMain(m *testing.M) {
	for name, setting := range map[string]string{"rapid.seed": "1", "rapid.checks": "2000", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, setting); err != nil {
			panic(err)
		}
	}
	m.Run()
}

func blocks(ranks, perHost int) []int {
	hosts := make([]int, ranks)
	for r := range hosts {
		hosts[r] = r / perHost
	}
	return hosts
}

func anyHosts(t *rapid.T) []int {
	hosts := blocks(rapid.IntRange(1, 300).Draw(t, "ranks"), rapid.IntRange(1, 40).Draw(t, "perHost"))
	if rapid.Bool().Draw(t, "scattered") {
		return rapid.SliceOfN(rapid.IntRange(-2, 9), len(hosts), len(hosts)).Draw(t, "hosts")
	}
	return hosts
}

// check fails unless parent is a tree within fanout of the least depth, and returns that depth.
func check(t interface{ Fatalf(string, ...any) }, parent []int, fanout int) int {
	least := 0
	for room := 0; room < len(parent)-1; least++ {
		room = (room + 1) * fanout
	}
	tree, reached, depth := NewTree(parent), 0, -1
	for level := []int{0}; len(level) > 0; depth++ {
		var next []int
		for _, rank := range level {
			if n := len(tree.Children(rank)); n > fanout {
				t.Fatalf("rank %d has %d children", rank, n)
			}
			next = append(next, tree.Children(rank)...)
		}
		reached += len(level)
		level = next
	}
	if parent[0] != -1 || reached != len(parent) || depth != least {
		t.Fatalf("the tree reaches %d of %d ranks in %d levels; %d would do", reached, len(parent), depth, least)
	}
	return depth
}

func TestTreeKeepsFanoutAndIsAsShallowAsPossible(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		fanout := rapid.IntRange(1, 40).Draw(t, "fanout")
		check(t, Parents(anyHosts(t), fanout), fanout)
	})
}

func TestOneHostNeedsTheFewestRelays(t *testing.T) {
	for fanout := 1; fanout <= 12; fanout++ {
		for workers := 1; workers <= 300; workers++ {
			got := NewTree(Parents(make([]int, workers+1), fanout)).RelayCount()
			if want := ceilDiv(workers, fanout) - 1; got != want {
				t.Fatalf("%d workers at fanout %d have %d relays, want %d", workers, fanout, got, want)
			}
		}
	}
}

func TestRelayIsOnItsRanksHostWhenHostsFitTheFanout(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		fanout := rapid.IntRange(2, 12).Draw(t, "fanout")
		var workers []int
		for host, n := range rapid.SliceOfN(rapid.IntRange(1, fanout+1), 1, fanout).Draw(t, "perHost") {
			workers = append(workers, slices.Repeat([]int{host}, n)...)
		}
		hosts := append([]int{0}, rapid.Permutation(workers).Draw(t, "hosts")...)
		for rank, relay := range Parents(hosts, fanout) {
			if relay > 0 && hosts[relay] != hosts[rank] {
				t.Fatalf("rank %d reports to rank %d on another host", rank, relay)
			}
		}
	})
}

func TestDefaultFanoutAddsAtMostOneLevel(t *testing.T) {
	for ranks, want := range map[int]int{1: 0, 2: 1, 257: 1, 258: 2, 10_000: 2, 100_001: 2} {
		for _, perHost := range []int{1, 64, 200} {
			fanout := DefaultFanout(ranks)
			if got := check(t, Parents(blocks(ranks, perHost), fanout), fanout); got != want {
				t.Errorf("%d ranks have %d levels, want %d", ranks, got, want)
			}
		}
	}
}

func TestRoutesFollowTheTree(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		parent := Parents(anyHosts(t), rapid.IntRange(1, 6).Draw(t, "fanout"))
		rank := rapid.IntRange(0, len(parent)-1).Draw(t, "rank")
		want := map[int]int{}
		for to := range parent {
			for hop := parent[to]; hop > 0; hop = parent[hop] {
				if parent[hop] == rank {
					want[to] = hop
				}
			}
		}
		if parent[rank] > 0 {
			want[0] = parent[rank]
		}
		if got := NewTree(parent).Routes(rank); !maps.Equal(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}

func BenchmarkAllRoutesOf100000Ranks(b *testing.B) {
	hosts := blocks(100_000, 64)
	for b.Loop() {
		tree := NewTree(Parents(hosts, DefaultFanout(len(hosts))))
		for rank := range hosts {
			tree.Routes(rank)
		}
		b.ReportMetric(float64(tree.RelayCount()), "relays")
	}
}
