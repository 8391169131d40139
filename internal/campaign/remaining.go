package campaign

import (
	"context"
	"slices"
	"sort"

	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/sweep"
	"github.com/farmrun/farmrun/internal/value"
)

// A Task is a task that has to run.
type Task struct {
	ID                  value.ID
	Position, Replicate int64
	Retried             bool        // the store holds a failure of it
	Params              value.Value // a list, or under a driver maybe a map
}

// A Remaining makes the tasks of a sweep that have to run, one at a time and in order.
type Remaining struct {
	Len int64

	cursor   *sweep.Cursor
	hasher   *value.Hasher
	given    int64
	position int64
	sample   []int64 // positions that come out of their turn
	skipped  spans
	retried  spans
	params   []byte
}

// spans is a set of positions, in ascending order.
type spans []span

type span struct{ from, to int64 } // to is not included

func spansOf(positions []int64) (s spans) {
	slices.Sort(positions)
	for _, p := range positions {
		if last := len(s) - 1; last >= 0 && s[last].to >= p {
			s[last].to = p + 1
		} else {
			s = append(s, span{p, p + 1})
		}
	}
	return s
}

// after returns the first position from p on that is not in the set, and forgets those before it.
func (s *spans) after(p int64) int64 {
	for ; len(*s) > 0 && (*s)[0].from <= p; *s = (*s)[1:] {
		p = max(p, (*s)[0].to)
	}
	return p
}

func (s spans) has(p int64) bool {
	i := sort.Search(len(s), func(i int) bool { return s[i].to > p })
	return i < len(s) && s[i].from <= p
}

// findRemaining reads which positions are stored. They are all that it needs: an unchanged or
// renumbered sweep has the same task at each.
func (c *Owned) findRemaining(ctx context.Context, rows int64) error {
	skipped := make([]int64, 0, rows)
	var retried []int64
	c.Counts = store.Counts{}
	known := c.Owner.Known
	if c.Owner.Campaign().Sweep != c.fingerprint() {
		known = func(ctx context.Context, each func(store.Known)) error { return c.renumber(ctx, rows, each) }
	}
	left := c.Folders.Leftovers()
	err := known(ctx, func(k store.Known) {
		if len(left) > 0 && !k.Failed && left[k.ID] { // a kill came just after its commit
			_ = c.Folders.RemoveLeftovers(k.ID)
		}
		switch {
		case k.Position == store.NoPosition && k.Failed:
			c.Counts.FailedOutside++
		case k.Position == store.NoPosition:
			c.Counts.Outside++
		case !k.Failed:
			c.Counts.Done++
			skipped = append(skipped, k.Position)
		case c.countFailure(k.Run):
			c.Counts.Failed++
			retried = append(retried, k.Position)
		default:
			c.Counts.Failed++
			skipped = append(skipped, k.Position)
		}
	})
	c.Remaining = &Remaining{Len: c.plan.Sweep.Len(), cursor: c.plan.Sweep.Cursor(), hasher: c.hasher(), skipped: spansOf(skipped), retried: spansOf(retried)}
	for _, s := range c.Remaining.skipped {
		c.Remaining.Len -= s.to - s.from
	}
	return err
}

// Next fills in the next task, whose Params are valid until the next call. It may be called
// Len times.
func (r *Remaining) Next(task *Task) error {
	position := r.nextPosition()
	values, replicate, err := r.cursor.At(position)
	if err != nil {
		return err
	}
	task.ID = r.hasher.Point(values).Replicate(replicate)
	r.params = value.AppendList(r.params[:0], len(values))
	for _, v := range values {
		r.params = value.AppendValue(r.params, v)
	}
	task.Position, task.Replicate = position, replicate
	task.Retried = r.retried.has(position)
	task.Params = r.params
	return nil
}
