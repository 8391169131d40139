package transport

import (
	"cmp"
	"math"
	"slices"
)

// DefaultFanout returns the fanout for a run of that many ranks: no relays up to 256 workers,
// and one level of them beyond, with a quarter to spare so that groups can follow hosts.
func DefaultFanout(ranks int) int {
	return max(256, int(math.Ceil(1.25*math.Sqrt(float64(ranks)))))
}

// Parents returns the rank that each rank reports to, and -1 for the master, rank 0. hosts[r] is
// rank r's host. No rank has more than fanout children; a fanout below 1 counts as 1. The tree
// is as shallow as possible. Within that it keeps a host's ranks under a relay of their own
// where it can, and then uses few relays.
func Parents(hosts []int, fanout int) (parent []int) {
	b := builder{hosts: hosts, fanout: max(fanout, 1), parent: make([]int, len(hosts))}
	b.parent[0] = -1
	workers := byHost(hosts)
	if b.fanout == 1 {
		for i := 1; i < len(workers); i++ {
			b.parent[workers[i]] = workers[i-1]
		}
		return b.parent
	}
	capacity := 0
	for capacity < len(workers) {
		capacity = (capacity + 1) * min(b.fanout, len(workers))
	}
	b.place(0, workers, capacity)
	return b.parent
}

// byHost lists the workers host by host, the fullest host first.
func byHost(hosts []int) []int {
	count := map[int]int{}
	var workers []int
	for rank := 1; rank < len(hosts); rank++ {
		count[hosts[rank]]++
		workers = append(workers, rank)
	}
	slices.SortFunc(workers, func(a, b int) int {
		if hosts[a] == hosts[b] {
			return a - b
		}
		return cmp.Or(count[hosts[b]]-count[hosts[a]], cmp.Compare(hosts[a], hosts[b]))
	})
	return workers
}

type builder struct {
	hosts, parent []int
	fanout        int
}

// place puts ranks below top. capacity is how many ranks the levels that are left can hold.
func (b *builder) place(top int, ranks []int, capacity int) {
	if len(ranks) <= b.fanout {
		for _, rank := range ranks {
			b.parent[rank] = top
		}
		return
	}
	largest := capacity / b.fanout
	groups := b.split(ranks, largest)
	// Free places under top go to the smallest groups, which may then need no relay. A
	// relay takes only ranks of its own host.
	slices.SortStableFunc(groups, func(g, h []int) int { return len(g) - len(h) })
	spare := b.fanout - len(groups)
	for _, group := range groups {
		for ; spare > 0 && len(group) > 1; spare-- {
			last := group[len(group)-1]
			if top != 0 && b.hosts[last] != b.hosts[top] {
				break
			}
			b.parent[last] = top
			group = group[:len(group)-1]
		}
		b.parent[group[0]] = top
		b.place(group[0], group[1:], largest-1)
	}
}

// split cuts ranks into at most fanout groups of at most largest ranks, between hosts if it can.
func (b *builder) split(ranks []int, largest int) [][]int {
	// An even share, rounded up to where every relay in a group has all its children.
	even := 1 + ceilDiv(ceilDiv(len(ranks), b.fanout)-1, b.fanout)*b.fanout
	for _, mix := range []bool{false, true} {
		for _, size := range []int{even, largest} {
			if groups := b.cut(ranks, size, mix); len(groups) <= b.fanout {
				return groups
			}
		}
	}
	return slices.Collect(slices.Chunk(ranks, even))
}

// cut makes groups of at most size ranks, and splits only hosts that are larger than that.
// With mix, a group takes in further hosts while they fit.
func (b *builder) cut(ranks []int, size int, mix bool) (groups [][]int) {
	for start, end := 0, 0; start < len(ranks); start = end {
		for end < len(ranks) && end-start < size && b.hosts[ranks[end]] == b.hosts[ranks[start]] {
			end++
		}
		if last := len(groups) - 1; mix && last >= 0 && len(groups[last])+end-start <= size {
			groups[last] = ranks[start-len(groups[last]) : end]
		} else {
			groups = append(groups, ranks[start:end])
		}
	}
	return groups
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }

// A Tree is the ranks as Parents arranged them, with the master at the root.
type Tree struct {
	parent   []int
	children [][]int
}

// NewTree indexes parent, in time and memory proportional to its length.
func NewTree(parent []int) *Tree {
	t := &Tree{parent: parent, children: make([][]int, len(parent))}
	for rank, p := range parent {
		if p >= 0 {
			t.children[p] = append(t.children[p], rank)
		}
	}
	return t
}

// Children returns the ranks that report to rank, in order. The caller must not change the list.
func (t *Tree) Children(rank int) []int { return t.children[rank] }

// RelayCount returns how many ranks, the master aside, have children.
func (t *Tree) RelayCount() int {
	n := 0
	for _, children := range t.children[1:] {
		if len(children) > 0 {
			n++
		}
	}
	return n
}

// Routes returns rank's next hop to each destination that it does not reach directly: its
// descendants other than its children, and the master when its parent is a relay. It takes time
// in proportion to rank's descendants.
func (t *Tree) Routes(rank int) map[int]int {
	routes := map[int]int{}
	if t.parent[rank] > 0 {
		routes[0] = t.parent[rank]
	}
	for _, hop := range t.children[rank] {
		t.routeDescendants(routes, hop, hop)
	}
	return routes
}

func (t *Tree) routeDescendants(routes map[int]int, rank, hop int) {
	for _, child := range t.children[rank] {
		routes[child] = hop
		t.routeDescendants(routes, child, hop)
	}
}
