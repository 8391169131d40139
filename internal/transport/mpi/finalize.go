package mpi

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"time"
	"unsafe"
)

// finalizeTag keeps rank 0's message to finalise apart from messages that were never received.
const finalizeTag = 2

// Finalize leaves the job; in a host program it only frees the duplicated communicator.
// Every request must be complete or cancelled. It may wait for all other ranks, without
// limit. A second call does nothing.
func (w *World) Finalize() error {
	if w.finished {
		return nil
	}
	w.finished = true
	if w.hosted {
		comm := w.comm
		return w.lib.check("MPI_Comm_free", call(w.lib.commFree, uintptr(unsafe.Pointer(&comm))))
	}
	defer saveSignalHandlers()()
	if err := w.stopPollingTogether(); err != nil {
		return err
	}
	if code := call(w.lib.finalize); code != 0 {
		return fmt.Errorf("MPI_Finalize: error code %d", code)
	}
	if w.lib.family != OpenMPI {
		w.lib.runExitHandlers()
	}
	return nil
}

// stopPollingTogether keeps MPICH 4 over UCX's TCP from hanging in MPI_Finalize. There a rank asks
// each peer to acknowledge what it has sent, and then answers nobody any more, so a rank that
// answers before it has asked may wait for ever. Hence all stop polling before any finalises.
// Rank 0 goes last: the others wait for its answer, and meanwhile answer each other.
func (w *World) stopPollingTogether() (err error) {
	if job, _ := launched(); w.lib.family != MPICH || w.size == 1 || job.LocalSize == w.size {
		return nil
	}
	const pollInterval, quiet = 2 * time.Millisecond, 50 * time.Millisecond
	waiting, pause := 1, quiet
	if w.rank == 0 {
		waiting, pause = w.size-1, 3*quiet
	}
	r := w.NewRequests(waiting)
	r.tag = finalizeTag
	if w.rank > 0 {
		err = r.Irecv(0, nil)
	}
	for rank := 1; w.rank == 0 && rank < w.size; rank++ {
		err = errors.Join(err, r.Isend(rank-1, rank, nil))
	}
	for err == nil && waiting > 0 {
		var done []int32
		done, err = r.Testsome()
		waiting -= len(done)
		time.Sleep(pollInterval)
	}
	time.Sleep(pause)
	return err
}

// runExitHandlers does for a finalised library what C's exit would do, and Go's does not.
// Recent MPICHs disconnect from their launcher in an atexit handler. Without it the launcher
// takes the first rank that exits for a crash, and kills the others.
//
// C registers such handlers under the library's __dso_handle, a hidden variable that holds its
// own address. Any other word that does so has no handlers, so trying them all is safe.
// Where there is no /proc, presetEnvironment has asked MPICH to disconnect in MPI_Finalize.
func (l *library) runExitHandlers() {
	maps, err := os.ReadFile("/proc/self/maps")
	finalize, base := symbol(globalScope, "__cxa_finalize"), originOf(l.libraryVersion).base
	if err != nil || finalize == 0 || base == nil {
		return
	}
	var libraryInode uint64
	for line := range strings.Lines(string(maps)) {
		var start, end uintptr
		var rights, offset, device string
		var inode uint64
		if _, err := fmt.Sscanf(line, "%x-%x %s %s %s %d", &start, &end, &rights, &offset, &device, &inode); err != nil {
			continue
		}
		if start == uintptr(base) {
			libraryInode = inode
		}
		if inode == 0 || inode != libraryInode || rights != "rw-p" {
			continue
		}
		words := unsafe.Slice((*uintptr)(unsafe.Add(base, start-uintptr(base))), (end-start)/8)
		for i, word := range words {
			if word == start+8*uintptr(i) {
				call(finalize, word)
			}
		}
	}
}
