package team

import (
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// newBuffer returns the memory for a message. Faulting a large one in, 4 KiB at a time, would
// take longer than receiving it, so it asks for huge pages.
func newBuffer(size int) []byte {
	b := make([]byte, size)
	if size >= 32<<20 {
		toPage := int(-uintptr(unsafe.Pointer(&b[0])) & uintptr(os.Getpagesize()-1))
		_ = unix.Madvise(b[toPage:], unix.MADV_HUGEPAGE) // it is only advice
	}
	return b
}
