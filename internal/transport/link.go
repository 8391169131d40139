// Package transport carries messages of any size between ranks, in order and without ever
// blocking, over MPI or within one process.
//
// An Endpoint packs messages into packets, and a Link moves those. The link over MPI receives
// through the ring in ring.go. A Tree says which ranks relay for which.
package transport

import (
	"sync"

	"github.com/farmrun/farmrun/internal/clock"
)

// PacketSize is the size of a ring buffer. A larger message travels in several packets.
const PacketSize = 256 << 10

// packets are reused, since their garbage would take a fifth of a large broadcast's time.
var packets = sync.Pool{New: func() any { return new([PacketSize]byte) }}

func newPacket() []byte           { return packets.Get().(*[PacketSize]byte)[:0] }
func releasePacket(packet []byte) { packets.Put((*[PacketSize]byte)(packet[:PacketSize])) }

// A Link moves packets between ranks. Packets may arrive out of order. All calls come from
// one thread, and none of them blocks.
type Link interface {
	Rank() int
	Size() int
	// Buffer returns an empty packet with room for PacketSize bytes, or nil while too many
	// are in flight.
	Buffer() ([]byte, error)
	// Send takes a packet that came from Buffer.
	Send(to int, packet []byte) error
	// Poll hands over each packet that has arrived. The bytes are valid during the call
	// only, and may run on past the packet's end.
	Poll(receive func(packet []byte) error) error
	// GrowRing makes room for n more packets to arrive at once.
	GrowRing(n int) error
	// Flushed reports whether every packet that was sent has left.
	Flushed() bool
	// Close gives up whatever is in flight.
	Close() error
}

// Local returns the links of ranks that are goroutines of this process, one for each waker.
// An arriving packet wakes its receiver.
func Local(wakers []*clock.Waker) []Link {
	all := make([]*localLink, len(wakers))
	links := make([]Link, len(wakers))
	for rank, waker := range wakers {
		all[rank] = &localLink{rank: rank, all: all, waker: waker}
		links[rank] = all[rank]
	}
	return links
}

type localLink struct {
	rank  int
	all   []*localLink
	waker *clock.Waker

	mu    sync.Mutex
	inbox [][]byte // bounded by the senders' windows
}

func (l *localLink) Rank() int               { return l.rank }
func (l *localLink) Size() int               { return len(l.all) }
func (l *localLink) GrowRing(int) error      { return nil }
func (l *localLink) Flushed() bool           { return true }
func (l *localLink) Close() error            { return nil }
func (l *localLink) Buffer() ([]byte, error) { return newPacket(), nil }

func (l *localLink) Send(to int, packet []byte) error {
	peer := l.all[to]
	peer.mu.Lock()
	peer.inbox = append(peer.inbox, packet)
	peer.mu.Unlock()
	peer.waker.Wake()
	return nil
}

func (l *localLink) Poll(receive func([]byte) error) error {
	l.mu.Lock()
	arrived := l.inbox
	l.inbox = nil
	l.mu.Unlock()
	for _, packet := range arrived {
		if err := receive(packet); err != nil {
			return err
		}
		releasePacket(packet)
	}
	return nil
}
