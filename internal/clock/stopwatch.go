package clock

import "time"

// longestTick is far more than a turn of a polling loop takes.
const longestTick = time.Second

// A Stopwatch counts the time for which its loop has been running. It skips the time for which
// the process was suspended, so a job that wakes takes no rank for dead and no task for late.
type Stopwatch struct {
	last time.Time
	age  time.Duration
}

// Tick returns the stopwatch's age at the given moment.
func (c *Stopwatch) Tick(now time.Time) time.Duration {
	if !c.last.IsZero() {
		c.age += min(now.Sub(c.last), longestTick)
	}
	c.last = now
	return c.age
}
