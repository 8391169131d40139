package team

import (
	"os"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

// newBuffer returns the memory for a block. Faulting a large one in page by page takes
// longer than receiving it, so another thread has the kernel do that ahead of the chunks.
// Nobody waits for it: it changes no byte, and ends before the block could have arrived.
func newBuffer(size int) []byte {
	b := make([]byte, size)
	if size >= 32<<20 {
		toPage := int(-uintptr(unsafe.Pointer(&b[0])) & uintptr(os.Getpagesize()-1))
		_ = unix.Madvise(b[toPage:], unix.MADV_HUGEPAGE) // where the kernel has them
		go func() {
			for part := range slices.Chunk(b[toPage:], 4<<20) {
				if unix.Madvise(part, unix.MADV_POPULATE_WRITE) != nil { // as before Linux 5.14
					return
				}
			}
		}()
	}
	return b
}
