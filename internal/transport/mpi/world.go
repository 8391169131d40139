// Package mpi binds the system's MPI library at run time, with no C compiler or headers.
//
// The goroutine that calls Init must have locked its OS thread, and must make every later
// call on the World and its Requests.
package mpi

import (
	"errors"
	"fmt"
	"os"
	"unsafe"
)

// World is this process's place among the ranks of an MPI job.
type World struct {
	lib        *library
	comm       uintptr
	rank, size int
	tag        uintptr
	hosted     bool
	finished   bool
	library    string
}

// HostInitialised reports whether an MPI library in this process is initialised and not
// yet finalised. It loads nothing.
func HostInitialised() bool {
	handle, ok := loaded()
	return ok && queryFlag(symbol(handle, "MPI_Initialized")) && !queryFlag(symbol(handle, "MPI_Finalized"))
}

// Init joins the job. If the host program has initialised MPI, Init duplicates its world
// communicator, which every rank must do together; otherwise it loads and starts the
// library that matches the launcher.
func Init() (*World, error) {
	defer saveSignalHandlers()()
	presetEnvironment()
	lib, err := load()
	if err != nil {
		return nil, err
	}
	if queryFlag(lib.finalized) {
		return nil, errors.New("MPI has been finalised, and a process can start it only once; " +
			"to run several campaigns, initialise MPI in the host program")
	}
	w := &World{lib: lib, comm: lib.world, tag: messageTag, hosted: queryFlag(lib.initialized), library: lib.describe()}
	if w.hosted {
		err = w.duplicate()
	} else {
		err = w.start()
	}
	if err != nil {
		return nil, err
	}
	return w, nil
}

// duplicate keeps our messages and error handler apart from the host's.
func (w *World) duplicate() error {
	var comm uintptr // a 4-byte handle lands in the low half: all targets are little-endian
	if err := w.lib.check("MPI_Comm_dup", call(w.lib.commDup, w.lib.world, uintptr(unsafe.Pointer(&comm)))); err != nil {
		return err
	}
	w.comm = comm
	return w.readRankAndSize()
}

func (w *World) start() error {
	job, by := launched()
	if by == bySrun && job.Size > 1 && w.lib.family == OpenMPI && !hasPMI() {
		// Open MPI would end the process inside MPI_Init.
		return w.mismatchError(job, by)
	}
	var provided int32
	if code := call(w.lib.initThread, 0, 0, uintptr(w.lib.funneled), uintptr(unsafe.Pointer(&provided))); code != 0 {
		return fmt.Errorf("cannot start %s: MPI_Init_thread gave error code %d", w.library, code)
	}
	if err := w.readRankAndSize(); err != nil {
		return err
	}
	if w.size == 1 && (job.Size > 1 || job.Rank > 0) {
		return errors.Join(w.mismatchError(job, by), w.Finalize())
	}
	return nil
}

// readRankAndSize makes errors return, and learns the rank and size.
func (w *World) readRankAndSize() error {
	l := w.lib
	var rank, size int32
	err := errors.Join(
		l.check("MPI_Comm_set_errhandler", call(l.setErrhandler, w.comm, l.errorsReturn)),
		l.check("MPI_Comm_rank", call(l.commRank, w.comm, uintptr(unsafe.Pointer(&rank)))),
		l.check("MPI_Comm_size", call(l.commSize, w.comm, uintptr(unsafe.Pointer(&size)))))
	w.rank, w.size = int(rank), int(size)
	return err
}

// mismatchError explains a launch in which the library did not hear from the launcher. Left
// alone, each process would run the whole campaign as its own master.
func (w *World) mismatchError(job Job, by launcherKind) error {
	remedy := "set " + LibraryVariable + " to the library of the launcher's own MPI, or use this library's mpirun"
	switch {
	case by == bySrun && w.lib.family == OpenMPI:
		remedy = "use srun --mpi=pmix (srun --mpi=list shows the choices), or this library's mpirun"
	case by == bySrun:
		remedy = "use srun --mpi=pmi2 (srun --mpi=list shows the choices), or this library's mpiexec"
	case os.Getenv(LibraryVariable) != "":
		remedy = "unset " + LibraryVariable + ", or " + remedy
	}
	started := "several processes"
	if job.Size > 1 {
		started = fmt.Sprintf("%d processes", job.Size)
	}
	return fmt.Errorf("%s started %s, but with %s each is rank 0 of 1; %s", by, started, w.library, remedy)
}

// NextTag keeps the requests that are made from now on apart from all earlier messages. Every rank must call it equally often.
func (w *World) NextTag() { w.tag = max(w.tag, finalizeTag) + 1 }

// Rank is this process's number, from 0.
func (w *World) Rank() int { return w.rank }

// Size is the number of ranks.
func (w *World) Size() int { return w.size }

// Library gives the library's path and version.
func (w *World) Library() string { return w.library }

// Hosted reports whether the host program initialised MPI, and so will finalise it.
func (w *World) Hosted() bool { return w.hosted }

// Abort ends every rank of the job, and does not return.
func (w *World) Abort(code int) {
	if !w.finished {
		call(w.lib.abort, w.lib.world, uintptr(code))
	}
	os.Exit(code)
}

// Barrier spins until every rank has called it. It is for the floors of benchmarks.
func (w *World) Barrier() error {
	return w.lib.check("MPI_Barrier", call(w.lib.barrier, w.comm))
}

// Bcast copies root's buf, which is from Alloc, into every rank's, spinning meanwhile.
// It is for the floors of benchmarks.
func (w *World) Bcast(buf []byte, root int) error {
	if len(buf) > maxMessage {
		return tooLong(buf)
	}
	return w.lib.check("MPI_Bcast", call(w.lib.bcast, address(buf), uintptr(len(buf)), w.lib.byteType, uintptr(root), w.comm))
}
