package campaign

import (
	"cmp"
	"math"
	"slices"
)

// Sample makes the next n tasks come from all over what is left, before the order goes on. That
// many must be left.
func (r *Remaining) Sample(n int64) {
	left, gaps := r.Len-r.given, slices.Clone(r.skipped)
	position, passed := gaps.after(r.position), int64(0)
	for i := range n {
		index := sampleIndex(i, n, left)
		for passed < index {
			step := index - passed
			if len(gaps) > 0 {
				step = min(step, gaps[0].from-position)
			}
			passed += step
			position = gaps.after(position + step)
		}
		r.sample = append(r.sample, position)
		r.skipped = append(r.skipped, span{position, position + 1})
	}
	slices.SortFunc(r.skipped, func(a, b span) int { return cmp.Compare(a.from, b.from) })
}

// sampleIndex returns one from the ith of n parts, at an offset that keeps step with no axis of the sweep.
func sampleIndex(i, n, size int64) int64 {
	_, offset := math.Modf(float64(i) * math.Phi)
	return i*(size/n) + min(i, size%n) + int64(offset*float64(size/n))
}

// nextPosition takes the position of the next task, and tells whether the store may hold a failure of it.
func (r *Remaining) nextPosition() (position int64, retried bool) {
	r.given++
	switch {
	case len(r.leased) > 0:
		next := &r.leased[0]
		next.from++
		if next.from == next.to {
			r.leased = r.leased[1:]
		}
		return next.from - 1, next.retried
	case len(r.sample) > 0:
		position, r.sample = r.sample[0], r.sample[1:]
	default:
		position = r.skipped.after(r.position)
		r.position = position + 1
	}
	return position, r.retried.has(position)
}
