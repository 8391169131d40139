package transport

import (
	"errors"
	"fmt"

	"github.com/farmrun/farmrun/internal/transport/mpi"
)

const (
	masterRing = 32
	workerRing = window + 4 // one frozen sender cannot fill it
	mostTests  = 32         // in one poll
	fewPackets = 4
	mostSends  = 1024
	idleSends  = 64 // buffers kept for reuse
)

// mpiLink keeps a ring of Irecvs posted at all times, and sends with Isend alone.
type mpiLink struct {
	world    *mpi.World
	requests *mpi.Requests
	slots    []mpiSlot
	free     []int    // slots with no request
	idle     [][]byte // send buffers
	sends    int      // in flight
}

type mpiSlot struct {
	buffer   []byte
	receives bool
}

// MPI returns the link of this rank of an MPI job.
func MPI(world *mpi.World) (Link, error) {
	requests, err := world.NewRequests(1)
	if err != nil {
		return nil, err
	}
	l := &mpiLink{world: world, requests: requests, slots: make([]mpiSlot, 1), free: []int{0}}
	if world.Rank() == 0 {
		return l, l.Widen(masterRing)
	}
	return l, l.Widen(workerRing)
}

func (l *mpiLink) Rank() int     { return l.world.Rank() }
func (l *mpiLink) Size() int     { return l.world.Size() }
func (l *mpiLink) Flushed() bool { return l.sends == 0 }

func (l *mpiLink) take(s mpiSlot) (int, error) {
	if len(l.free) == 0 {
		const step = 8
		if err := l.requests.Grow(step); err != nil {
			return 0, err
		}
		for i := range step {
			l.free = append(l.free, len(l.slots)+step-1-i)
		}
		l.slots = append(l.slots, make([]mpiSlot, step)...)
	}
	slot := l.free[len(l.free)-1]
	l.free, l.slots[slot] = l.free[:len(l.free)-1], s
	return slot, nil
}

func (l *mpiLink) Widen(n int) error {
	for range n {
		buffer, err := mpi.Alloc(PacketSize)
		if err != nil {
			return err
		}
		slot, err := l.take(mpiSlot{buffer: buffer, receives: true})
		if err != nil {
			return err
		}
		if err := l.requests.Irecv(slot, buffer); err != nil {
			return err
		}
	}
	return nil
}

func (l *mpiLink) Buffer() ([]byte, error) {
	if l.sends >= mostSends {
		return nil, nil
	}
	if n := len(l.idle) - 1; n >= 0 {
		buffer := l.idle[n]
		l.idle = l.idle[:n]
		return buffer[:0], nil
	}
	buffer, err := mpi.Alloc(PacketSize)
	return buffer[:0], err
}

func (l *mpiLink) Send(to int, packet []byte) error {
	slot, err := l.take(mpiSlot{buffer: packet[:PacketSize]})
	if err != nil {
		return err
	}
	l.sends++
	if err := l.requests.Isend(slot, to, packet); err != nil {
		return fmt.Errorf("sending to rank %d: %w", to, err)
	}
	return nil
}

// Poll tests at least twice, because a test that finds nothing drives the library's progress
// only after it has looked. It goes on while more than a few packets come: a library hands
// over only some thirty at a time, and on a crowded host the next turn may be long in coming.
func (l *mpiLink) Poll(receive func([]byte) error) error {
	for tests, left := 0, 2; tests < mostTests && left > 0; tests++ {
		done, err := l.requests.Testsome()
		if err != nil {
			return err
		}
		if left--; len(done) > fewPackets {
			left = 2
		}
		for _, slot := range done {
			if err := l.complete(int(slot), receive); err != nil {
				return err
			}
		}
	}
	return nil
}

func (l *mpiLink) complete(slot int, receive func([]byte) error) error {
	s := l.slots[slot]
	if s.receives {
		if err := receive(s.buffer); err != nil {
			return err
		}
		return l.requests.Irecv(slot, s.buffer)
	}
	l.sends--
	l.slots[slot], l.free = mpiSlot{}, append(l.free, slot)
	if len(l.idle) < idleSends {
		l.idle = append(l.idle, s.buffer)
	} else {
		mpi.Free(s.buffer)
	}
	return nil
}

// Close cancels the ring. The buffers of requests stay mapped, since a library that could
// not cancel one may still touch it.
func (l *mpiLink) Close() error {
	var errs []error
	for slot, s := range l.slots {
		if s.buffer != nil {
			errs = append(errs, l.requests.Cancel(slot))
		}
	}
	for _, buffer := range l.idle {
		mpi.Free(buffer)
	}
	l.slots, l.idle = nil, nil
	return errors.Join(errs...)
}
