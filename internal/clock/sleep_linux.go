package clock

import (
	"time"

	"golang.org/x/sys/unix"
)

// Readable waits up to d for a descriptor to have data or to end, and reports whether it has.
func Readable(fd int, d time.Duration) bool {
	fds, timeout := [1]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, unix.NsecToTimespec(int64(d))
	n, _ := unix.Ppoll(fds[:], &timeout, nil) // a signal only shortens the nap
	return n > 0
}

// Yield gives the core to any thread that is ready to run.
func Yield() { _, _, _ = unix.RawSyscall(unix.SYS_SCHED_YIELD, 0, 0, 0) }
