package transport

// A Tree answers questions about what Relays returned.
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

// Relays returns how many ranks, the master aside, have children.
func (t *Tree) Relays() int {
	n := 0
	for rank, children := range t.children {
		if rank != 0 && len(children) > 0 {
			n++
		}
	}
	return n
}

// Routes returns rank's next hop to each destination that it does not reach directly: its
// descendants other than its children, and the master when its parent is a relay. It takes time
// in proportion to rank's descendants, and returns nil when there is no route.
func (t *Tree) Routes(rank int) map[int]int {
	var routes map[int]int
	add := func(to, hop int) {
		if routes == nil {
			routes = map[int]int{}
		}
		routes[to] = hop
	}
	if t.parent[rank] > 0 {
		add(0, t.parent[rank])
	}
	var open []int
	for _, hop := range t.children[rank] {
		for open = append(open, t.children[hop]...); len(open) > 0; {
			below := open[len(open)-1]
			add(below, hop)
			open = append(open[:len(open)-1], t.children[below]...)
		}
	}
	return routes
}

// Routes is NewTree(parent).Routes(rank), for a caller that asks about one rank only.
func Routes(parent []int, rank int) map[int]int { return NewTree(parent).Routes(rank) }
