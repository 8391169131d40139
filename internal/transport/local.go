package transport

import (
	"sync"

	"github.com/farmrun/farmrun/internal/clock"
)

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
