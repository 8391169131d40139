package mpi

import (
	"errors"
	"time"
)

// leaveTag keeps the word to leave apart from messages that were never received.
const leaveTag = 2

// leaveTogether keeps MPICH 4 over UCX's TCP from hanging in MPI_Finalize. There a rank asks
// each peer to acknowledge what it has sent, and then answers nobody any more, so a rank that
// answers before it has asked may wait for ever. Hence all stop polling before any finalises.
// Rank 0 goes last: the others wait for its answer, and meanwhile answer each other.
func (w *World) leaveTogether() error {
	if job, _ := launched(); w.lib.family != MPICH || w.size == 1 || job.LocalSize == w.size {
		return nil
	}
	const nap, quiet = 2 * time.Millisecond, 50 * time.Millisecond
	waiting, pause := 1, quiet
	if w.rank == 0 {
		waiting, pause = w.size-1, 3*quiet
	}
	r, err := w.NewRequests(waiting)
	if err != nil {
		return err
	}
	r.tag = leaveTag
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
		time.Sleep(nap)
	}
	time.Sleep(pause)
	return err
}
