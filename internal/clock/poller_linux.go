package clock

import (
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// holding is set while a Poller keeps its processor. Only one may, or they could keep them all.
var holding atomic.Bool

// A Poller makes the waits of one loop.
//
// Go's runtime watches a goroutine that blocks in a system call, and wakes some 60 times before it
// takes the processor back, which costs more than the loop's own work. So while its waits are short, a
// Poller keeps the processor, as if it were computing.
type Poller struct{ mean time.Duration }

// Poll waits up to d for an event on any of fds, and reports whether there is one. It may return
// early, as it does for the signal by which the runtime preempts a goroutine.
func (p *Poller) Poll(fds []unix.PollFd, d time.Duration) (ready bool) {
	began := time.Now()
	holds := p.mean < shortWait && holding.CompareAndSwap(false, true)
	if holds {
		timeout := unix.NsecToTimespec(int64(min(d, LongestNap))) // in case preemption is turned off
		n, _, errno := syscall.RawSyscall6(unix.SYS_PPOLL,
			uintptr(unsafe.Pointer(unsafe.SliceData(fds))), uintptr(len(fds)), uintptr(unsafe.Pointer(&timeout)), 0, 0, 0)
		ready = errno == 0 && n > 0
		holding.Store(false)
	} else {
		n, _ := unix.Ppoll(fds, new(unix.NsecToTimespec(int64(d))), nil)
		ready = n > 0
	}
	p.mean += (min(time.Since(began), longestSlack) - p.mean) / 16
	return ready
}
