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
		// One from each nth part, at an offset that keeps step with no axis of the sweep.
		_, offset := math.Modf(float64(i) * math.Phi)
		index := i*(left/n) + min(i, left%n) + int64(offset*float64(left/n))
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

// nextPosition takes the position of the next task.
func (r *Remaining) nextPosition() (position int64) {
	r.given++
	if len(r.sample) > 0 {
		position, r.sample = r.sample[0], r.sample[1:]
		return position
	}
	position = r.skipped.after(r.position)
	r.position = position + 1
	return position
}
