package transport

import (
	"time"

	"github.com/farmrun/farmrun/internal/clock"
	"github.com/farmrun/farmrun/internal/transport/mpi"
)

// The number of buffers that a ring starts with.
const (
	masterRing = 32
	workerRing = window + 4 // one frozen sender cannot fill it
)

// A ring keeps a number of Irecvs posted at all times, each from any rank and into a buffer
// of its own. So a sender never waits for its receiver to ask, whatever that is doing.
type ring struct {
	requests *mpi.Requests
	buffers  map[int][]byte // by slot of requests
}

// add posts one more receive, in an empty slot that it keeps for good.
func (r *ring) add(slot int) error {
	buffer, err := mpi.Alloc(PacketSize)
	if err != nil {
		return err
	}
	r.buffers[slot] = buffer
	return r.requests.Irecv(slot, buffer)
}

// deliver hands over the packet that has arrived in a slot, and posts its buffer again.
func (r *ring) deliver(slot int, receive func(packet []byte) error) error {
	buffer := r.buffers[slot]
	if err := receive(buffer); err != nil {
		return err
	}
	return r.requests.Irecv(slot, buffer)
}

// A ringWatch is the state of WatchRing.
type ringWatch struct {
	growAt time.Duration
	added  int
}

// WatchRing is for a rank whose peers send heartbeats, after each Poll. A sender that freezes may
// leave a window of receives half-filled for ever, so a few can take the whole ring. Nobody is heard
// then, and the ring doubles, well before the healthy peers would be given up.
func (e *Endpoint) WatchRing(now time.Duration) error {
	w := &e.watch
	if e.moved {
		w.growAt = now + 2*clock.Heartbeat
	}
	more := min(masterRing+w.added, window*len(e.peers)-w.added)
	if now < w.growAt || more == 0 {
		return nil
	}
	w.growAt = now + clock.Heartbeat/2
	w.added += more
	return e.link.GrowRing(more)
}
