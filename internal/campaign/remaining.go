package campaign

import (
	"context"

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
	From                int64       // as in store.Meta; unless it is 0, Params ends in the stage's input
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

	// Of a joined run:
	leased          []lease // its next tasks
	stored, unready spans

	inputs *inputs // of a stage with after or gather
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
	c.Remaining.Len -= c.Remaining.skipped.size()
	if c.plan.Joined {
		c.Remaining.stored = c.Remaining.skipped.plus(c.Remaining.retried)
	}
	return err
}

// Next fills in the next task, whose Params are valid until the next call. It may be called
// Len times.
func (r *Remaining) Next(task *Task) error {
	position, retried := r.nextPosition()
	values, replicate, err := r.cursor.At(position)
	if err != nil {
		return err
	}
	task.ID = r.hasher.Point(values).Replicate(replicate)
	items := len(values)
	if r.inputs != nil {
		items++
	}
	r.params = value.AppendList(r.params[:0], items)
	for _, v := range values {
		r.params = value.AppendValue(r.params, v)
	}
	if r.inputs != nil {
		r.params, task.From, err = r.inputs.append(r.params, position)
	}
	task.Position, task.Replicate = position, replicate
	task.Retried = retried
	task.Params = r.params
	return err
}
