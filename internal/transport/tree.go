package transport

// A Tree is the ranks as Relays arranged them, with the master at the root.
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
