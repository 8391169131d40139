//go:build !linux

package clock

import (
	"runtime"
	"time"

	"golang.org/x/sys/unix"
)

// Readable waits up to d for a descriptor to have data or to end, and reports whether it has.
func Readable(fd int, d time.Duration) bool {
	return new(Poller).Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, d)
}

// A Poller makes the waits of one loop.
type Poller struct{}

// Poll waits up to d for an event on any of fds, and reports whether there is one. It may return early.
func (*Poller) Poll(fds []unix.PollFd, d time.Duration) bool {
	if d < time.Millisecond { // poll counts whole milliseconds
		time.Sleep(d)
	}
	n, _ := unix.Poll(fds, int(d/time.Millisecond))
	return n > 0
}

// Yield gives the core to any goroutine that is ready to run.
func Yield() { runtime.Gosched() }
