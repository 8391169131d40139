package taskprocess

import (
	"context"
	"sync"
	"time"

	"github.com/farmrun/farmrun/internal/clock"
)

// A timeoutContext is like that of context.WithTimeout, but does not count the time for which the
// job was suspended. Its deadline moves on by that time.
type timeoutContext struct {
	context.Context // the parent, for its values
	done            chan struct{}
	limit           time.Duration

	mu        sync.Mutex
	stopwatch clock.Stopwatch
	timer     *time.Timer
	deadline  time.Time
	err       error
}

func withTimeout(parent context.Context, limit time.Duration) (_ context.Context, cancel func()) {
	now := time.Now()
	c := &timeoutContext{Context: context.WithoutCancel(parent), done: make(chan struct{}), limit: limit, deadline: now.Add(limit)}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stopwatch.Tick(now)
	c.timer = time.AfterFunc(min(limit, clock.TickEvery), c.tick)
	stop := context.AfterFunc(parent, func() { c.end(context.Canceled) })
	return c, func() {
		stop()
		c.end(context.Canceled)
	}
}

func (c *timeoutContext) tick() {
	c.mu.Lock()
	now := time.Now()
	left := c.limit - c.stopwatch.Tick(now)
	c.deadline = now.Add(left)
	if left > 0 && c.err == nil {
		c.timer.Reset(min(left, clock.TickEvery))
	}
	c.mu.Unlock()
	if left <= 0 {
		c.end(context.DeadlineExceeded)
	}
}

func (c *timeoutContext) end(err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.err == nil {
		c.err = err
		c.timer.Stop()
		close(c.done)
	}
}

func (c *timeoutContext) Done() <-chan struct{} { return c.done }

func (c *timeoutContext) Deadline() (time.Time, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.deadline, true
}

func (c *timeoutContext) Err() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.err
}
