package mpi

import (
	"fmt"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Alloc maps n zero bytes outside the Go heap, where MPI may use them between calls.
// A page costs memory only once it is touched.
func Alloc(n int) ([]byte, error) {
	if n == 0 {
		return nil, nil
	}
	buf, err := unix.Mmap(-1, 0, n, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		return nil, fmt.Errorf("cannot map %d bytes for MPI's buffers: %w", n, err)
	}
	return buf, nil
}

// Free releases a buffer from Alloc, which may have been shortened but must keep its start
// and capacity. No request may still use it.
//
// The pages are dropped but the address range is never reused. MPIs remember which ranges
// they have registered with the network card, and learn of an unmapping by intercepting
// the C library, which Go does not go through: a new buffer at an old address would send
// and receive through the old pages.
func Free(buf []byte) {
	if cap(buf) == 0 {
		return
	}
	// A failure leaves the pages in place, which only costs memory.
	_, _ = unix.MmapPtr(-1, 0, unsafe.Pointer(unsafe.SliceData(buf)), uintptr(cap(buf)),
		unix.PROT_NONE, unix.MAP_PRIVATE|unix.MAP_ANON|unix.MAP_FIXED)
}

// address is only for memory that never moves, and that the caller keeps alive.
func address(buf []byte) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(buf))) }
