package taskprocess

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"strings"
	"time"

	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/protocol"
	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/task"
	"github.com/farmrun/farmrun/internal/task/folder"
	"github.com/farmrun/farmrun/internal/task/share"
	"github.com/farmrun/farmrun/internal/task/team"
	"github.com/farmrun/farmrun/internal/value"
)

const (
	longestError = 4 << 10
	// LongestOutput is how much of its stack, or of what it printed, a failure keeps.
	LongestOutput = 8 << 10
)

// attempts gives each attempt, of whatever kind, its context, its timing and its verdict.
type attempts struct {
	runner task.Runner
	slot   task.SlotInfo
	setup  *protocol.Setup
	rank   *rankLink
	shared *share.Reader
	shares int // of the last task

	contexts []task.Context // made many at a time, never reused: a task may keep its own
	epoch    time.Time      // lets one reading of the clock give both a date and a duration
	// ended is when the last task did. It serves as the start of the next, unless the process has
	// waited since, because reading the clock costs as much as a short task.
	ended time.Duration
	waits int // the rank link's, as of then
}

func newAttempts(begin *protocol.Begin, functions []*task.Function, env []string, rank *rankLink) (_ *attempts, err error) {
	a := &attempts{setup: &begin.Setup, rank: rank, shared: share.NewReader(begin.SharedDir)}
	a.slot = task.SlotInfo{
		Seed: a.setup.Seed, Stop: a.setup.Stop, Rank: begin.Rank, Slot: begin.Slot, Folders: &a.setup.Folders, Functions: functions, Env: env,
		Shared: a.shared.Get, Track: rank.Track,
		SharedPath: func(name string) (string, error) { return a.shared.Path(name, a.setup.Files) },
	}
	a.runner, err = a.setup.Tasks.Open(&a.slot)
	return a, err
}

// start readies a runner that keeps a process. Meanwhile the rank allows what it allows a task
// process for starting.
func (a *attempts) start(ctx context.Context) error {
	if starter, ok := a.runner.(task.Starter); ok {
		a.rank.Ready.Store(false)
		if err := starter.Start(ctx); err != nil && ctx.Err() == nil {
			return err
		}
		a.ended = 0
	}
	a.rank.announce()
	return nil
}

func (a *attempts) close() {
	a.shared.Close()
	_ = a.runner.Close()
}

// run makes an attempt at an encoded task, and appends its encoded result or failure to dst. It
// returns an error only for a fault of the set-up.
func (a *attempts) run(ctx context.Context, entry, dst []byte) (out []byte, err error) {
	var t protocol.Task
	t.Read(entry)
	dst = append(dst, make([]byte, protocol.ResultHeader)...)
	if len(a.contexts) == 0 { // now and then, so that dates follow the system's clock
		a.epoch, a.ended = time.Now(), 0
	}
	start := a.ended
	if start == 0 || a.waits != a.rank.waits {
		start = time.Since(a.epoch)
	}
	out, err = a.runWithTimeout(ctx, &t, dst)
	if err != nil && errors.Is(err, task.ErrUnfinished) && t.Step == 0 {
		out, err = a.goOn(ctx, &t, dst)
	}
	if err != nil && errors.As(err, new(*task.SetupError)) {
		return dst, err
	}
	a.ended = time.Since(a.epoch)
	a.waits = a.rank.waits
	result := protocol.Result{
		Key: t.Key, Started: (a.epoch.UnixNano() + int64(start)) / 1000, Took: a.ended - start, ParamsBytes: len(t.Params),
	}
	if size := len(out) - protocol.ResultHeader + len(t.Params); err == nil && size > store.MaxTaskBytes {
		err = task.Permanent(fmt.Errorf("the parameters and the result take %d bytes, and a store holds at most %d MiB for a task; "+
			"write the data to a file and return its path", size, store.MaxTaskBytes>>20))
	}
	if err != nil {
		classify(&result, err)
		out, a.slot.Usage.Stderr = store.AppendFailure(dst, failureOf(err)), ""
	}
	if a.slot.Usage.Known() {
		result.Usage, a.slot.Usage = a.slot.Usage, store.Usage{}
		out = result.Usage.Append(out)
	}
	result.PutHeader(out)
	return out, nil
}

func (a *attempts) runWithTimeout(ctx context.Context, t *protocol.Task, dst []byte) (out []byte, err error) {
	timeout := a.setup.Timeout
	if timeout > 0 {
		var cancel func()
		ctx, cancel = withTimeout(ctx, timeout)
		defer cancel()
	}
	c := a.newContext(ctx, t)
	if t.Step > 0 {
		out, err = a.callAsMember(c, t, dst)
	} else {
		out, err = a.call(c, t.Params, dst)
	}
	if timeout > 0 && ctx.Err() != nil { // it may have returned half a result
		failure := failureOf(err)
		failure.Kind, failure.Error = event.FailTimeout, TimedOut(timeout)
		if hinter, ok := a.setup.Tasks.Spec.(task.Hinter); ok {
			failure.Error += "; " + hinter.StallHint()
		}
		err = &task.Error{Failure: failure}
	}
	return out, err
}

// mostUnchanged is how often in a row a task may ask to go on with its checkpoint as it found it.
const mostUnchanged = 3

// goOn runs an unfinished task again until it finishes, each time with the whole timeout.
func (a *attempts) goOn(ctx context.Context, t *protocol.Task, dst []byte) (out []byte, err error) {
	var last uint64
	for unchanged := 0; ctx.Err() == nil; {
		a.rank.Busy.Store(false)
		digest := folder.Digest(a.setup.Folders.Checkpoint(t.ID))
		a.rank.Continued.Add(1)
		a.rank.Busy.Store(true)
		unchanged++
		if digest != last {
			last, unchanged = digest, 0
		}
		if unchanged == mostUnchanged {
			return dst, task.Permanent(fmt.Errorf("the task asked %d times in a row to go on later, and changed nothing in its checkpoint; "+
				"it must save its progress there first", mostUnchanged))
		}
		out, err = a.runWithTimeout(ctx, t, dst)
		if !errors.Is(err, task.ErrUnfinished) {
			return out, err
		}
	}
	return dst, ctx.Err()
}

// TimedOut is the error of an attempt that outlasted its timeout.
func TimedOut(limit time.Duration) string {
	return fmt.Sprintf("did not end within the timeout of %v", limit)
}

func (a *attempts) newContext(ctx context.Context, t *protocol.Task) *task.Context {
	if len(a.contexts) == 0 {
		a.contexts = make([]task.Context, 256)
	}
	c := &a.contexts[0]
	a.contexts = a.contexts[1:]
	c.Context, c.SlotInfo = ctx, &a.slot
	c.ID, c.Replicate, c.Attempt, c.Function, c.Shares = t.ID, t.Replicate, t.Attempt, t.Function, t.Shares
	c.From = t.From
	if t.Shares != a.shares {
		a.shared.Release(t.Shares)
		a.shares = t.Shares
	}
	return c
}

// callAsMember runs a member of a team step, which fails if any other member does.
func (a *attempts) callAsMember(c *task.Context, t *protocol.Task, dst []byte) ([]byte, error) {
	member := c.Rank - 1
	transport := &teamTransport{rank: a.rank, step: t.Step, member: member}
	defer transport.release()
	c.Comm = team.New(transport, member, a.setup.Workers)
	out, err := a.call(c, t.Params, dst)
	teamErr := c.Comm.Close(c, err)
	if blamed, ok := errors.AsType[*team.MemberError](teamErr); ok && blamed.Member == member && err != nil {
		return out, err // with its kind, its stack and its permanence
	}
	return out, cmp.Or(teamErr, err)
}

func (a *attempts) call(c *task.Context, params value.Value, dst []byte) (out []byte, err error) {
	defer func() {
		if p := recover(); p != nil {
			stack := debug.Stack()
			out, err = dst, &task.Error{Failure: event.Failure{
				Kind: event.FailPanic, Error: fmt.Sprintf("panic: %v", p), Stderr: string(stack[:min(len(stack), LongestOutput)]),
			}}
		}
	}()
	if bytes.Equal(params, protocol.TooLarge) {
		return dst, task.Permanent(fmt.Errorf("the parameters take more than the %d MiB that a store holds for a task; give large data to Share", store.MaxTaskBytes>>20))
	}
	return a.runner.Run(c, params, dst)
}

// classify sets what the rank and the master decide by, so that neither reads the error's text.
func classify(r *protocol.Result, err error) {
	r.Status = protocol.Failed
	if task.IsPermanent(err) {
		r.Status = protocol.FailedForGood
	}
	if errors.As(err, new(*team.MemberError)) {
		r.Origin = protocol.FromTeam
	}
	if known, ok := errors.AsType[*task.Error](err); ok {
		r.Signal = uint8(known.Signal)
	}
}

func failureOf(err error) event.Failure {
	failure := event.Failure{Kind: event.FailError, Error: fmt.Sprint(err)} // which survives a nil pointer's Error
	if known, ok := errors.AsType[*task.Error](err); ok {
		failure = known.Failure
	}
	clean, _ := value.CleanText([]byte(failure.Error))
	failure.Error = string(clean)
	if len(failure.Error) > longestError {
		failure.Error = strings.ToValidUTF8(failure.Error[:longestError], "") + "…"
	}
	return failure
}
