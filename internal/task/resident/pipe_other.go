//go:build !linux

package resident

import "golang.org/x/sys/unix"

// writePipe writes as much as fits into a pipe that does not block, and returns how much that was.
func writePipe(fd int, b []byte) int {
	n, _ := unix.Write(fd, b) // it fails only when the pipe is full
	return max(n, 0)
}
