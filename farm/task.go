package farm

import (
	"context"
	"errors"
	"math/rand/v2"

	"github.com/farmrun/farmrun/internal/campaign"
	"github.com/farmrun/farmrun/internal/task"
)

// A Task is a function that runs on the workers. It is an [Option].
type Task[P, R any] struct{ typed *task.Typed[P, R] }

// Func makes a task function. Its name is part of the identity of every task, so renaming
// it makes a campaign start again.
//
// P is a struct, whose fields get the parameters of their names, or a map[string]any. A
// field needs a parameter unless it is a pointer, or is tagged omitempty or omitzero. R is
// a struct or a map, whose fields or keys become columns, or any one value, which becomes
// the column "result". A field's name is its json tag, else its Go name.
//
// Under a driver, P may be any one value too, which becomes the column "input".
//
// An attempt that returns an error, panics or ends its process is retried as the config
// says. ctx ends at the config's timeout and when the run stops; what fn returns after that
// is not stored. What fn prints goes to the run's stderr.
func Func[P, R any](name string, fn func(context.Context, P) (R, error)) *Task[P, R] {
	return &Task[P, R]{task.New(name, fn)}
}

func (t *Task[P, R]) apply(p *campaign.Program) { p.Functions = append(p.Functions, &t.typed.Function) }

// Permanent marks an error as not worth a retry. It returns nil for nil.
func Permanent(err error) error { return task.Permanent(err) }

// Rand returns the task's random stream. The campaign's seed and the task's identity set
// it, so it is the same on any rank, in any order, at any attempt and in any release. Each
// call within an attempt returns the same generator, which is not safe for concurrent use.
//
// Outside a task, as in a test that calls the function directly, each call returns a new
// generator with a random seed.
func Rand(ctx context.Context) *rand.Rand {
	if c := task.From(ctx); c != nil {
		return c.Rand()
	}
	return rand.New(rand.NewPCG(rand.Uint64(), rand.Uint64()))
}

// ErrUnfinished is what a task returns, wrapped or not, to go on later from its [Checkpoint]. It
// costs no attempt. A task that returns it three times in a row with its checkpoint unchanged fails.
var ErrUnfinished = task.ErrUnfinished

// Checkpoint returns a folder for this task of this campaign, and makes it if need be. It outlives
// attempts and runs, and goes when the task's result is stored or the task is forgotten. When the
// run stops, ctx ends, and the task has the config's stop_grace to write there.
func Checkpoint(ctx context.Context) (string, error) {
	c := task.From(ctx)
	if c == nil || c.Folders == nil {
		return "", errors.New("farm.Checkpoint was called outside a task")
	}
	return c.Checkpoint()
}

// TaskInfo tells where and why an attempt runs. A result that depends on anything but
// Replicate cannot be reproduced.
type TaskInfo struct {
	Rank      int // the worker's, from 1
	Slot      int // within the rank, from 0
	Attempt   int // from 1
	Replicate int // from 0
}

// Info describes the running attempt. Outside a task it is zero.
func Info(ctx context.Context) TaskInfo {
	if c := task.From(ctx); c != nil {
		return TaskInfo{Rank: c.Rank, Slot: c.Slot, Attempt: c.Attempt, Replicate: int(c.Replicate)}
	}
	return TaskInfo{}
}
