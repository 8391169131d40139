package clock

import (
	"time"
)

const (
	// LongestNap bounds how late an idle rank notices a message, and sets what it costs. A
	// rank with ample work in hand may nap twice as long.
	LongestNap = 20 * time.Millisecond
	// Spin is how long after the last event a reply is likely enough to poll for.
	Spin = 100 * time.Microsecond

	longestSlack = 2 * LongestNap
	shortestNap  = 50 * time.Microsecond
)

// A Pacer spaces the polls of a loop: it spins briefly after each event, and then naps for
// a quarter of the time since, so that the delay it adds stays in proportion.
type Pacer struct {
	Waker *Waker
	event time.Time
}

// Note records that something happened.
func (p *Pacer) Note(now time.Time) { p.event = now }

// Pause waits until the next poll is due or the waker is woken. The caller has nothing to
// gain from a poll sooner than slack.
func (p *Pacer) Pause(now time.Time, slack time.Duration) {
	if nap := Nap(now.Sub(p.event), slack); nap > 0 {
		p.Waker.Wait(nap)
	} else {
		Yield()
	}
}

// Nap returns how long a loop sleeps when nothing has happened for quiet. Zero means spin.
func Nap(quiet, slack time.Duration) time.Duration {
	if quiet < Spin && slack < shortestNap {
		return 0
	}
	return max(min(quiet/4, LongestNap), min(slack, longestSlack), shortestNap)
}

const (
	// TickEvery is the longest that a running process may leave a Stopwatch without a Tick.
	TickEvery = 100 * time.Millisecond
	// longestTick is the most that a suspension can add to a Stopwatch.
	longestTick = 2 * TickEvery
)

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
