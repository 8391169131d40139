package worker

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/protocol"
	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/task"
	"github.com/farmrun/farmrun/internal/task/command"
	"github.com/farmrun/farmrun/internal/task/share"
	"github.com/farmrun/farmrun/internal/task/team"
	"github.com/farmrun/farmrun/internal/value"
	"github.com/farmrun/farmrun/worker/internal/lane"
)

// longestError bounds the text of an error, as tailKept does a stack.
const longestError = 4 << 10

// A runner runs attempts inside a task process.
type runner struct {
	site    task.Site
	timeout time.Duration
	calls   []task.Call
	command *command.Command
	shared  *share.Reader
	newPost func(step int64) *post
	members int
	shares  int // of the last task
	// ended is when the last task did, unless the process has waited since. It serves as the
	// start of the next, since reading the clock costs as much as a short task.
	ended    time.Duration
	contexts []task.Context // made many at a time, never reused: a task may keep its own
	epoch    time.Time      // lets one reading of the clock give both a date and a duration
}

func (r *runner) prepare(b *protocol.Begin, functions []*task.Function, env []string, l *lane.Lane) (err error) {
	setup := &b.Setup
	r.site, r.timeout, r.epoch = task.Site{Seed: setup.Seed, Rank: b.Rank, Slot: b.Slot}, setup.Timeout, time.Now()
	r.shared, r.members = share.NewReader(b.SharedDir), setup.Workers
	r.site.Shared = r.shared.Get
	switch {
	case setup.Command != nil:
		spec := *setup.Command
		spec.Env = env
		for name := range spec.Shared {
			if spec.Shared[name], err = r.shared.Path(name, setup.Files); err != nil {
				return err
			}
		}
		r.command, err = command.New(spec)
		r.calls = []task.Call{r.commandCall(l)}
		return err
	case setup.Function == "":
		for _, f := range functions {
			r.calls = append(r.calls, f.Driven())
		}
		return nil
	}
	i := slices.IndexFunc(functions, func(f *task.Function) bool { return f.Name == setup.Function })
	if i < 0 {
		return fmt.Errorf("this copy of the program has no function %q", setup.Function)
	}
	_, call, err := functions[i].Bind(setup.Params)
	r.calls = []task.Call{call}
	return err
}

func (r *runner) close() {
	r.shared.Close()
	if r.command != nil {
		_ = r.command.Close()
	}
}

// failed is an error that knows its kind.
type failed struct{ event.Failure }

func (f *failed) Error() string { return f.Failure.Error }

func (r *runner) commandCall(l *lane.Lane) task.Call {
	started := func(group int, leftovers []string) {
		paths := strings.Join(leftovers, "\x00") + "\x00\x00"
		if len(paths) > len(l.Leftovers) {
			paths = "\x00" // a path cut short would name another folder
		}
		copy(l.Leftovers[:], paths)
		l.Group.Store(int64(group))
	}
	return func(ctx context.Context, params value.Value, dst []byte) ([]byte, error) {
		c := task.From(ctx)
		out, failure := r.command.Run(ctx, &command.Attempt{
			Params: params, ID: c.ID, Replicate: c.Replicate, Seed: int64(c.Rand().Int32()),
			Attempt: c.Attempt, Rank: c.Rank, Slot: c.Slot, Started: started,
		}, dst)
		l.Group.Store(0)
		if failure != nil {
			return dst, &failed{*failure}
		}
		return out, nil
	}
}

// attempt runs an encoded task, and appends its encoded result or failure to dst.
func (r *runner) attempt(ctx context.Context, entry, dst []byte) (out []byte, succeeded bool) {
	var t protocol.Task
	t.Read(entry)
	if r.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, r.timeout)
		defer cancel()
	}
	if len(r.contexts) == 0 {
		r.contexts, r.epoch, r.ended = make([]task.Context, 256), time.Now(), 0
	}
	c := &r.contexts[0]
	r.contexts = r.contexts[1:]
	c.Context, c.Site, c.ID, c.Replicate, c.Attempt = ctx, &r.site, t.ID, t.Replicate, t.Attempt
	c.Shares = t.Shares
	if t.Shares != r.shares {
		r.shared.Release(t.Shares)
		r.shares = t.Shares
	}

	dst = append(dst, make([]byte, protocol.ResultHeader)...)
	start := r.ended
	if start == 0 {
		start = time.Since(r.epoch)
	}
	var err error
	if t.Number < 0 {
		out, err = r.callAsMember(c, &t, dst)
	} else {
		out, err = r.call(c, &t, dst)
	}
	r.ended = time.Since(r.epoch)
	result := protocol.Result{
		Number: t.Number, Started: (r.epoch.UnixNano() + int64(start)) / 1000,
		Took: r.ended - start, ParamsBytes: len(t.Params),
	}
	if size := len(out) - protocol.ResultHeader + len(t.Params); err == nil && size > store.MaxTaskBytes {
		err = task.Permanent(fmt.Errorf("the parameters and the result take %d bytes, and a store holds at most %d MiB for a task; "+
			"write the data to a file and return its path", size, store.MaxTaskBytes>>20))
	}
	// A task that returns after its context ended may have returned half a result.
	if late := r.timeout > 0 && ctx.Err() != nil; late || err != nil {
		failure := describe(err)
		if result.Status = protocol.Failed; late {
			failure.Kind, failure.Error = event.FailTimeout, timedOut(r.timeout)
		} else if task.IsPermanent(err) {
			result.Status = protocol.FailedForGood
		}
		out = store.AppendFailure(dst, failure)
	}
	result.Seal(out)
	return out, result.Status == protocol.Succeeded
}

// callAsMember runs a member of a team step, which fails if any other member does.
func (r *runner) callAsMember(c *task.Context, t *protocol.Task, dst []byte) ([]byte, error) {
	post := r.newPost(t.Number)
	defer post.release()
	c.Comm = team.New(post, c.Rank-1, r.members)
	out, err := r.call(c, t, dst)
	teamErr := c.Comm.Close(c, err)
	if member, ok := errors.AsType[*team.MemberError](teamErr); ok && member.Member == c.Rank-1 && err != nil {
		return out, err // with its kind, its stack and its permanence
	}
	return out, cmp.Or(teamErr, err)
}

func (r *runner) call(c *task.Context, t *protocol.Task, dst []byte) (out []byte, err error) {
	defer func() {
		if p := recover(); p != nil {
			stack := debug.Stack()
			out, err = dst, &failed{event.Failure{
				Kind: event.FailPanic, Error: fmt.Sprintf("panic: %v", p), Stderr: string(stack[:min(len(stack), tailKept)]),
			}}
		}
	}()
	if bytes.Equal(t.Params, protocol.TooLarge) {
		return dst, task.Permanent(fmt.Errorf("the parameters take more than the %d MiB that a store holds for a task; give large data to Share", store.MaxTaskBytes>>20))
	}
	return r.calls[t.Function](c, t.Params, dst)
}

func describe(err error) event.Failure {
	failure := event.Failure{Kind: event.FailError, Error: fmt.Sprint(err)} // which survives a nil pointer's Error
	if f, ok := errors.AsType[*failed](err); ok {
		failure = f.Failure
	}
	if len(failure.Error) > longestError {
		failure.Error = strings.ToValidUTF8(failure.Error[:longestError], "") + "…"
	}
	return failure
}
