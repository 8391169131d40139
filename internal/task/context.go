package task

import (
	"context"
	"math/rand/v2"
	"sync/atomic"

	"github.com/farmrun/farmrun/internal/task/team"
	"github.com/farmrun/farmrun/internal/value"
)

// SlotInfo is what the attempts of one slot have in common.
type SlotInfo struct {
	Seed       int64
	Rank, Slot int
	// Shared returns the latest piece of shared data of that name among the first so many.
	Shared func(name string, shares int) ([]byte, error)

	Functions []*Function // of the program
	Env       []string    // for the programs that attempts start
	// SharedPath returns this host's copy of one of the config's shared files.
	SharedPath func(name string) (string, error)
	// Track records the process group and the paths that the running attempt would leave behind,
	// where they outlive this process. Group 0 says that there are none. See [Cleaner].
	Track func(group int, leftovers []string)
}

// A Context is the context of one attempt, or of a driver.
type Context struct {
	context.Context
	*SlotInfo
	ID        value.ID
	Replicate int64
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
