package clock

import (
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Readable waits up to d for a descriptor to have data or to end, and reports whether it has.
func Readable(fd int, d time.Duration) bool {
	fds, timeout := [1]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, unix.NsecToTimespec(int64(d))
	n, _ := unix.Ppoll(fds[:], &timeout, nil) // a signal only shortens the nap
	return n > 0
}

// doze is Readable for a wait that will probably last, in a process with processors to spare.
// It tells Go's runtime so. Otherwise the runtime's monitor wakes some fifty times to see
// whether the call has ended, which is half of what a waiting rank costs.
func doze(fd int, d time.Duration) bool {
	poll, timeout := unix.PollFd{Fd: int32(fd), Events: unix.POLLIN}, unix.NsecToTimespec(int64(d))
	return blockingPoll(&poll, &timeout) == 1
}

// Between the two calls of the runtime, the stack must not grow and nothing may be instrumented.
//
//go:nosplit
//go:norace
//go:nocheckptr
func blockingPoll(poll *unix.PollFd, timeout *unix.Timespec) uintptr {
	entersyscallblock()
	n, _, _ := syscall.RawSyscall6(unix.SYS_PPOLL, uintptr(unsafe.Pointer(poll)), 1, uintptr(unsafe.Pointer(timeout)), 0, 0, 0)
	exitsyscall()
	return n
}

// The runtime promises to keep these two for such use (go.dev/issue/67401).

//go:linkname entersyscallblock runtime.entersyscallblock
func entersyscallblock()

//go:linkname exitsyscall runtime.exitsyscall
func exitsyscall()

// Yield gives the core to any thread that is ready to run.
func Yield() { _, _, _ = unix.RawSyscall(unix.SYS_SCHED_YIELD, 0, 0, 0) }
