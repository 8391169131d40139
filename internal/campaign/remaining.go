package campaign

import (
	"context"
	"slices"

	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/sweep"
	"github.com/farmrun/farmrun/internal/value"
)

// A Task is one that has to run.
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
	position int64
	skipped  spans
	retried  spans
	params   []byte
}

// spans is a set of positions that is asked in ascending order.
type spans []struct{ from, to int64 }

func spansOf(positions []int64) (s spans) {
	slices.Sort(positions)
	for _, p := range positions {
		if last := len(s) - 1; last >= 0 && s[last].to >= p {
			s[last].to = p + 1
		} else {
			s = append(s, struct{ from, to int64 }{p, p + 1})
		}
	}
	return s
}

// after returns the first position from p on that is not in the set.
func (s *spans) after(p int64) int64 {
	for len(*s) > 0 && (*s)[0].to <= p {
		*s = (*s)[1:]
	}
	if len(*s) > 0 && (*s)[0].from <= p {
		return (*s)[0].to
	}
	return p
}

// findRemaining reads which positions are stored. They are all that it needs: an unchanged or
// renumbered sweep has the same task at each.
func (c *Owned) findRemaining(ctx context.Context, rows int64) error {
	skipped, retried := make([]int64, 0, rows), []int64(nil)
	c.Counts = store.Counts{}
	known := c.Owner.Known
	if c.unplaced || c.Owner.Campaign().Sweep != c.fingerprint() {
		known = func(ctx context.Context, each func(store.Known)) error { return c.renumber(ctx, rows, each) }
	}
	err := known(ctx, func(k store.Known) {
		switch {
		case k.Position == store.NoPosition && k.Failed:
			c.Counts.FailedOutside++
		case k.Position == store.NoPosition:
			c.Counts.Outside++
		case !k.Failed:
			c.Counts.Done++
			skipped = append(skipped, k.Position)
		case c.MeetFailure(k.Run):
			c.Counts.Failed++
			retried = append(retried, k.Position)
		default:
			c.Counts.Failed++
			skipped = append(skipped, k.Position)
		}
	})
	c.Remaining = &Remaining{Len: c.plan.Sweep.Len(), cursor: c.plan.Sweep.Cursor(), hasher: c.hasher(), skipped: spansOf(skipped), retried: spansOf(retried)}
	for _, span := range c.Remaining.skipped {
		c.Remaining.Len -= span.to - span.from
	}
	return err
}

// Next fills in the next task, whose Params are valid until the next call. It may be called
// Len times.
func (t *Remaining) Next(task *Task) error {
	position := t.skipped.after(t.position)
	t.position = position + 1
	values, replicate, err := t.cursor.At(position)
	if err != nil {
		return err
	}
	t.hasher.Task(&task.ID, values, replicate)
	t.params = value.AppendList(t.params[:0], len(values))
	for _, v := range values {
		t.params = value.AppendValue(t.params, v)
	}
	task.Position, task.Replicate = position, replicate
	task.Retried, task.Params = t.retried.after(position) != position, t.params
	return nil
}
