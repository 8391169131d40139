package farm

import (
	"context"

	"github.com/farmrun/farmrun/internal/campaign"
	"github.com/farmrun/farmrun/internal/task"
	"github.com/farmrun/farmrun/internal/task/team"
)

// A TeamStep is a function that runs on every worker at once. It is an [Option].
type TeamStep[P, R any] struct{ typed *task.Typed[P, R] }

// Team makes a team step, which a driver runs. Its members talk through the [Comm], and
// each has a random stream of its own. P and R are as for [Func].
func Team[P, R any](name string, fn func(context.Context, *Comm, P) (R, error)) *TeamStep[P, R] {
	var member func(context.Context, P) (R, error)
	if fn != nil {
		member = func(ctx context.Context, p P) (R, error) { return fn(ctx, &Comm{task.From(ctx).Comm}, p) }
	}
	typed := task.New(name, member)
	typed.Team = true
	return &TeamStep[P, R]{typed}
}

func (t *TeamStep[P, R]) apply(p *campaign.Program) {
	p.Functions = append(p.Functions, &t.typed.Function)
}

// Run waits for the tasks that were submitted before it, runs the step with p on every
// worker, and returns one result for each member, in member order. The team's size is part
// of the step's identity.
//
// If one member fails, all do, and the step is retried as a whole. After the last attempt
// the error is a [*MapError].
func (t *TeamStep[P, R]) Run(ctx context.Context, c *Campaign, p P) ([]R, error) {
	return submit(ctx, c, t.typed, []P{p})
}

// A Comm joins the members of a team step. All must make the same calls in the same order,
// one at a time. When a member fails, returns early or makes another call than the rest,
// every member gets an error that names it. A message may be up to 256 GiB.
type Comm struct{ comm *team.Comm }

// Rank returns this member's number, from 0.
func (c *Comm) Rank() int { return c.comm.Rank() }

// Size returns the number of members.
func (c *Comm) Size() int { return c.comm.Size() }

// Broadcast returns root's data on every member. What the others pass is ignored.
func (c *Comm) Broadcast(ctx context.Context, root int, data []byte) ([]byte, error) {
	return c.comm.Broadcast(ctx, root, data)
}

// Gather returns every member's data on root, in member order, and nil on the others.
func (c *Comm) Gather(ctx context.Context, root int, data []byte) ([][]byte, error) {
	return c.comm.Gather(ctx, root, data)
}

// Exchange sends out[i] to member i, and returns what each member sent to this one. out must
// have Size entries, of any sizes.
func (c *Comm) Exchange(ctx context.Context, out [][]byte) ([][]byte, error) {
	return c.comm.Exchange(ctx, out)
}
