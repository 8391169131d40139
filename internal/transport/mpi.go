package transport

import (
	"errors"
	"fmt"

	"github.com/farmrun/farmrun/internal/transport/mpi"
)

const (
	maxTests   = 32 // in one poll
	fewPackets = 4
	maxSends   = 1024 // in flight
)

// An mpiLink receives through a ring, and sends with Isend alone. The two share one table of
// requests, so that one Testsome serves both.
type mpiLink struct {
	*mpi.World
	requests *mpi.Requests
	free     []int // slots with no request
	ring     ring
	sending  map[int][]byte // by slot
	// idle holds the send buffers that are not in use, of which maxSends is the bound. None is ever
	// unmapped: an InfiniBand MPI keeps the pages of an address registered, and would send those
	// again when another buffer came to lie there.
	idle [][]byte
}

// MPI returns the link of this rank of an MPI job.
func MPI(world *mpi.World) (Link, error) {
	requests := world.NewRequests(0)
	l := &mpiLink{World: world, requests: requests, ring: ring{requests, map[int][]byte{}}, sending: map[int][]byte{}}
	if world.Rank() == 0 {
		return l, l.GrowRing(masterRing)
	}
	return l, l.GrowRing(workerRing)
}

func (l *mpiLink) Flushed() bool { return len(l.sending) == 0 }

func (l *mpiLink) takeSlot() int {
	if len(l.free) == 0 {
		l.requests.Grow(1)
		return l.requests.Len() - 1
	}
	slot := l.free[len(l.free)-1]
	l.free = l.free[:len(l.free)-1]
	return slot
}

func (l *mpiLink) GrowRing(n int) error {
	for range n {
		if err := l.ring.add(l.takeSlot()); err != nil {
			return err
		}
	}
	return nil
}

func (l *mpiLink) Buffer() ([]byte, error) {
	if len(l.sending) >= maxSends {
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
	slot := l.takeSlot()
	l.sending[slot] = packet
	if err := l.requests.Isend(slot, to, packet); err != nil {
		return fmt.Errorf("sending to rank %d: %w", to, err)
	}
	return nil
}

// Poll tests at least twice, because a test that finds nothing drives the library's progress
// only after it has looked. It goes on while more than a few packets come: a library hands
// over only some thirty at a time, and on a crowded host the next turn may be long in coming.
func (l *mpiLink) Poll(receive func([]byte) error) error {
	for tests, left := 0, 2; tests < maxTests && left > 0; tests++ {
		done, err := l.requests.Testsome()
		if err != nil {
			return err
		}
		left--
		if len(done) > fewPackets {
			left = 2
		}
		for _, slot := range done {
			if _, sent := l.sending[int(slot)]; sent {
				l.finishSend(int(slot))
			} else if err := l.ring.deliver(int(slot), receive); err != nil {
				return err
			}
		}
	}
	return nil
}

func (l *mpiLink) finishSend(slot int) {
	l.idle = append(l.idle, l.sending[slot])
	delete(l.sending, slot)
	l.free = append(l.free, slot)
}

// Close cancels every request. All buffers stay mapped, since a library that could not
// cancel one may still touch it.
func (l *mpiLink) Close() (err error) {
	for slot := range l.requests.Len() {
		err = errors.Join(err, l.requests.Cancel(slot))
	}
	return err
}
