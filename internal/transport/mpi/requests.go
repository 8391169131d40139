package mpi

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	// messageTag marks every message: the transport tells them apart by their content.
	messageTag = 1
	// maxMessage is what MPI's 32-bit counts can hold.
	maxMessage = math.MaxInt32
)

// Requests is a table of slots, each empty or holding one send or receive in progress.
// Buffers must come from Alloc, and be left alone until their slot completes.
type Requests struct {
	world *World
	tag   uintptr

	// MPI keeps no pointer into these between calls, so they can live on the Go heap, whose
	// objects do not move.
	handles  []byte
	done     []int32   // the slots that Testsome found complete
	count    *int32    // how many of them; also MPI_Test's flag
	testArgs []uintptr // kept, as a list built for each call would be allocated
}

// NewRequests makes a table of n empty slots.
func (w *World) NewRequests(n int) *Requests {
	r := &Requests{world: w, tag: w.tag}
	r.Grow(n)
	return r
}

// Len is the number of slots.
func (r *Requests) Len() int { return len(r.done) }

// Grow adds n empty slots. Requests in progress keep theirs, and a slice from Testsome
// stays readable.
func (r *Requests) Grow(n int) {
	lib := r.world.lib
	null := binary.NativeEndian.AppendUint64(nil, uint64(lib.requestNull))[:lib.handleSize]
	r.handles = append(r.handles, bytes.Repeat(null, n)...)
	r.count = new(int32)
	r.done = make([]int32, r.Len()+n)
	r.testArgs = []uintptr{uintptr(r.Len()), address(r.handles), uintptr(unsafe.Pointer(r.count)), address(r.done), lib.ignoreStatus}
}

// handle gives the address of a slot's request, and whether the slot is empty.
func (r *Requests) handle(slot int) (request uintptr, empty bool) {
	lib := r.world.lib
	b := r.handles[slot*lib.handleSize:]
	if lib.handleSize == 4 {
		return address(b), uintptr(binary.NativeEndian.Uint32(b)) == lib.requestNull
	}
	return address(b), uintptr(binary.NativeEndian.Uint64(b)) == lib.requestNull
}

// Irecv starts to receive one message from any rank. Its length and origin are not
// reported, so the message must carry them. Messages match receives in the order of posting.
func (r *Requests) Irecv(slot int, buf []byte) error {
	return r.post("MPI_Irecv", r.world.lib.irecv, slot, r.world.lib.anySource, buf)
}

// Isend starts to send buf to the rank dest.
func (r *Requests) Isend(slot, dest int, buf []byte) error {
	if dest < 0 { // MPI would take some of these for MPI_PROC_NULL and drop the message
		return fmt.Errorf("MPI_Isend: there is no rank %d", dest)
	}
	return r.post("MPI_Isend", r.world.lib.isend, slot, dest, buf)
}

func (r *Requests) post(op string, fn uintptr, slot, peer int, buf []byte) error {
	request, empty := r.handle(slot)
	if !empty {
		return fmt.Errorf("%s: request slot %d is in use", op, slot)
	}
	if len(buf) > maxMessage {
		return tooLong(buf)
	}
	lib := r.world.lib
	return lib.check(op, call(fn, address(buf), uintptr(len(buf)), lib.byteType, uintptr(peer), r.tag, r.world.comm, request))
}

func tooLong(buf []byte) error {
	return fmt.Errorf("a message of %d bytes is over MPI's limit of %d", len(buf), maxMessage)
}

// Testsome lets MPI make progress, and returns the slots that have completed and are empty
// again, in slot order rather than order of arrival. The next call overwrites the slice.
func (r *Requests) Testsome() ([]int32, error) {
	lib := r.world.lib
	if err := lib.check("MPI_Testsome", call(lib.testsome, r.testArgs...)); err != nil {
		return nil, err
	}
	if *r.count == undefined { // every slot is empty
		return nil, nil
	}
	return r.done[:*r.count], nil
}

// Cancel empties a slot without waiting for any other rank. A receive that no message has
// matched is withdrawn. A transfer under way cannot be, and is left to MPI: so after Cancel,
// free the buffer only once the World is finalised, and never if it is hosted.
func (r *Requests) Cancel(slot int) error {
	request, empty := r.handle(slot)
	if empty {
		return nil
	}
	lib := r.world.lib
	if err := lib.check("MPI_Cancel", call(lib.cancel, request)); err != nil {
		return err
	}
	err := lib.check("MPI_Test", call(lib.test, request, uintptr(unsafe.Pointer(r.count)), lib.ignoreStatus))
	if err != nil || *r.count != 0 {
		return err
	}
	return lib.check("MPI_Request_free", call(lib.requestFree, request))
}

// Alloc maps n zero bytes, at least one, outside the Go heap, where MPI may use them between calls.
// A page costs memory only once it is touched.
func Alloc(n int) ([]byte, error) {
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
	// A failure leaves the pages in place, which only costs memory.
	_, _ = unix.MmapPtr(-1, 0, unsafe.Pointer(unsafe.SliceData(buf)), uintptr(cap(buf)),
		unix.PROT_NONE, unix.MAP_PRIVATE|unix.MAP_ANON|unix.MAP_FIXED)
}

// address is only for memory that never moves, and that the caller keeps alive.
func address[T any](buf []T) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(buf))) }
