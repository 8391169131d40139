// Package task is one attempt, behind one interface.
//
// A kind of task is a [Spec], which the master sends to every slot, and the [Runner] that the
// spec opens there. This package has the kind for Go functions. The packages command, resident
// and python have the others. Claims, timeouts, retries and blame are the same for all kinds, and
// lie outside them.
package task

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"reflect"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/farmrun/farmrun/internal/clock"
	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/task/child"
	"github.com/farmrun/farmrun/internal/task/folder"
	"github.com/farmrun/farmrun/internal/task/team"
	"github.com/farmrun/farmrun/internal/value"
)

// A Spec says what a campaign's tasks run. It is a pointer to a struct whose exported fields
// travel to the workers, and its package passes it to [Register].
type Spec interface {
	// Open prepares a task process for attempts. An error is a fault of the set-up, and of no task.
	Open(slot *SlotInfo) (Runner, error)
}

// A Runner runs the attempts of one slot, one at a time.
type Runner interface {
	// Run makes one attempt, and appends its result to dst: a list in the order of the result's
	// columns, or a map. It must return soon after c has ended.
	Run(c *Context, params value.Value, dst []byte) ([]byte, error)
	Close() error
}

// A Starter is a Runner that keeps a process. Starting it is no part of any attempt.
type Starter interface {
	// Start makes sure that the process is ready for a task. It is called before the first attempt,
	// and after each that has not succeeded. An error is a fault of the set-up.
	Start(ctx context.Context) error
}

// A Hinter is a Spec with a likely reason why a task never ends.
type Hinter interface{ StallHint() string }

// Abandon ends what a task process that has died leaves behind. The arguments are the last that
// its runner gave to [SlotInfo.Track].
func Abandon(group int, leftovers []string) {
	family := child.NewFamily(group)
	for _, path := range leftovers {
		family.AddMarked(path)
	}
	family.Signal(syscall.SIGKILL)
	_ = folder.Remove(leftovers...) // the master tries again at the run's end
}

var kinds = map[string]reflect.Type{}

// Register lets specs of the same type as sample be sent. Call it from init.
func Register(sample Spec) { kinds[KindOf(sample)] = reflect.TypeOf(sample).Elem() }

// KindOf returns the name by which [NewSpec] knows a spec's type.
func KindOf(spec Spec) string { return reflect.TypeOf(spec).String() }

// NewSpec returns an empty spec of a registered kind, or nil.
func NewSpec(kind string) Spec {
	if kinds[kind] == nil {
		return nil
	}
	return reflect.New(kinds[kind]).Interface().(Spec)
}

// An Error is a failed attempt that knows more of itself than a text. Any other error is stored
// with the kind "error".
type Error struct {
	Failure event.Failure
	Signal  syscall.Signal // that ended the attempt's process, if one did
}

func (e *Error) Error() string { return e.Failure.Error }

// A SetupError is a fault of the slot's host or settings, such as a missing folder, that a Runner
// met before the task's own code began. It costs the task no attempt. The slot tries again after
// a wait, and its worker gives up if the fault lasts.
type SetupError struct{ Err error }

func (e *SetupError) Error() string { return e.Err.Error() }
func (e *SetupError) Unwrap() error { return e.Err }

// ErrUnfinished asks for the task to go on from its checkpoint. It costs no attempt.
var ErrUnfinished = errors.New("the task is unfinished, and asks to go on later")

type permanent struct{ error }

func (p permanent) Unwrap() error { return p.error }

// Permanent marks an error as not worth a retry. It leaves nil as it is.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return permanent{err}
}

// IsPermanent reports whether Permanent has marked err or an error that it wraps.
func IsPermanent(err error) bool { return errors.As(err, new(permanent)) }

// SlotInfo is what the attempts of one slot have in common.
type SlotInfo struct {
	Seed       int64
	Rank, Slot int
	// Shared returns the latest piece of shared data of that name among the first so many.
	Shared func(name string, shares int) ([]byte, error)

	Folders   *folder.Layout
	Stop      Stop        // for when the run stops; see StopFor
	Functions []*Function // of the program
	Terminal  bool        // programs get this process's own streams and process group, for `farmrun try`
	Env       []string    // for the programs that attempts start
	// SharedPath returns this host's copy of one of the config's shared files.
	SharedPath func(name string) (string, error)
	// Track records the process group and the paths that the running attempt would leave behind,
	// where they outlive this process. Group 0 says that there are none. See [Abandon].
	Track func(group int, leftovers []string)
	// Usage is where a runner adds what the running attempt's processes have taken.
	Usage store.Usage
}

// A Stop is what a running program gets, and how long it then has before it is killed.
type Stop struct {
	Signal syscall.Signal
	Grace  time.Duration
}

// StopFor returns how to stop the program of an attempt whose context has ended.
func (s *SlotInfo) StopFor(ctx context.Context) Stop {
	stop := s.Stop
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		stop = Stop{}
	}
	return Stop{cmp.Or(stop.Signal, syscall.SIGTERM), cmp.Or(stop.Grace, clock.Kill/2)}
}

// Getenv returns a variable of Env.
func (s *SlotInfo) Getenv(name string) string {
	text, _ := lookUp(s.Env, name)
	return text
}

// A Context is the context of one attempt, or of a driver.
type Context struct {
	context.Context
	*SlotInfo
	ID        value.ID
	Replicate int64
	From      int64 // stands for a stage's input, or is 0
	Attempt   int
	Function  int // among a driver's
	Shares    int
	Comm      *team.Comm // of a team's member
	rand      atomic.Pointer[rand.Rand]
}

type contextKey struct{}

// Value makes the Context findable beneath those that a task derives from it.
func (c *Context) Value(key any) any {
	if key == (contextKey{}) {
		return c
	}
	return c.Context.Value(key)
}

// From returns the Context that ctx derives from, or nil.
func From(ctx context.Context) *Context {
	c, _ := ctx.Value(contextKey{}).(*Context)
	return c
}

// Rand returns the attempt's one random stream, which is made when it is first needed.
func (c *Context) Rand() *rand.Rand {
	if c.rand.Load() == nil {
		c.rand.CompareAndSwap(nil, c.ID.Rand(c.Seed))
	}
	return c.rand.Load()
}

// Stopped reports whether the run has stopped the attempt, which is then no failure of its task.
func (c *Context) Stopped() bool { return errors.Is(c.Err(), context.Canceled) }

// ShortSeed returns the first 31 bits of the task's random stream.
func (c *Context) ShortSeed() int { return int(c.ID.Rand(c.Seed).Int32()) }

// Checkpoint returns the task's checkpoint folder, which it makes if need be.
func (c *Context) Checkpoint() (string, error) {
	path := c.Folders.CheckpointFor(c.ID, c.From)
	if err := os.MkdirAll(path, 0o777); err != nil {
		return "", &SetupError{fmt.Errorf("cannot make the task's checkpoint: %w; the config's folder must be writable, and have room", err)}
	}
	return path, nil
}
