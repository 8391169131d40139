package transport

import (
	"sync"

	"github.com/farmrun/farmrun/internal/clock"
)

// Local returns the links of ranks that are goroutines of this process, one for each bell.
// An arriving packet rings its receiver's bell.
func Local(bells []*clock.Waker) []Link {
	all := make([]*localLink, len(bells))
	links := make([]Link, len(bells))
	for rank, bell := range bells {
		all[rank] = &localLink{rank: rank, all: all, bell: bell}
		links[rank] = all[rank]
	}
	return links
}

type localLink struct {
	rank int
	all  []*localLink
	bell *clock.Waker

	mu    sync.Mutex
	inbox [][]byte // bounded by the senders' windows
}

var localPackets = sync.Pool{New: func() any { return new([PacketSize]byte) }}

func (l *localLink) Rank() int       { return l.rank }
func (l *localLink) Size() int       { return len(l.all) }
func (l *localLink) Widen(int) error { return nil }
func (l *localLink) Flushed() bool   { return true }
func (l *localLink) Close() error    { return nil }

func (l *localLink) Buffer() ([]byte, error) {
	return localPackets.Get().(*[PacketSize]byte)[:0], nil
}

func (l *localLink) Send(to int, packet []byte) error {
	peer := l.all[to]
	peer.mu.Lock()
	peer.inbox = append(peer.inbox, packet)
	peer.mu.Unlock()
	peer.bell.Wake()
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
		localPackets.Put((*[PacketSize]byte)(packet[:PacketSize]))
	}
	return nil
}
