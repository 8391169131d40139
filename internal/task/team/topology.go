package team

import "math/bits"

const (
	wideWindow   = 2 << 20
	narrowWindow = 4 << 10
	// windowBudget is what the narrow windows into one member add up to, up to 8,193 members.
	windowBudget = 32 << 20
	// chunkCost is charged for each chunk beside its data, so that tiny ones are bounded too.
	chunkCost = 128
)

// window returns how many bytes member from may have sent that member to has not yet taken.
// Broadcasts only ever travel a power of two ahead, so those few pairs get a wide window in a
// team of any size, and the rest share a budget.
func window(from, to, size int) int {
	if ahead := (to - from + size) % size; ahead&(ahead-1) == 0 {
		return wideWindow
	}
	return min(max(windowBudget/(size-1), narrowWindow), wideWindow)
}

// treePosition places rank in the binary tree of a broadcast from root. The tree is numbered in
// preorder, which puts every child a power of two ahead of its parent. The root's parent is -1.
func treePosition(rank, root, size int) (parent int, children []int) {
	place := (rank - root + size) % size
	parent = -1
	at, half := 0, 1<<bits.Len(uint(size))/2
	for ; at != place; half /= 2 {
		parent = (at + root) % size
		if place >= at+half {
			at += half
		} else {
			at++
		}
	}
	if half < 2 {
		return parent, children
	}
	for _, child := range [...]int{at + 1, at + half} {
		if child < size {
			children = append(children, (child+root)%size)
		}
	}
	return parent, children
}
