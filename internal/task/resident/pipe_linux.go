package resident

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// writePipe writes as much as fits into a pipe that does not block, and returns how much that was.
//
// The reader that it wakes often takes over the core. Go's runtime is not told of the call, or it
// would take that for blocking, and hand the processor to another thread.
func writePipe(fd int, b []byte) int {
	n, _, errno := unix.RawSyscall(unix.SYS_WRITE, uintptr(fd), uintptr(unsafe.Pointer(unsafe.SliceData(b))), uintptr(len(b)))
	if errno != 0 { // the pipe is full
		return 0
	}
	return int(n)
}
