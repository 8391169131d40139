package worker

import (
	"math"
	"testing"
	"time"

	"github.com/farmrun/farmrun/internal/clock"
	"github.com/farmrun/farmrun/internal/protocol"
	"github.com/farmrun/farmrun/internal/transport"
)

// A laggingLink leads to a master that takes packets only when the test says so.
type laggingLink struct {
	transport.Link
	sent, taken int
}

func (l *laggingLink) Send(to int, packet []byte) error {
	l.sent++
	return l.Link.Send(to, packet)
}

func (l *laggingLink) Flushed() bool { return l.taken == l.sent }

func TestOnlySmallResultsWaitForALaggingMasterOnACrowdedHost(t *testing.T) {
	for name, c := range map[string]struct {
		crowded, relay bool
		inHand, size   int
		waits          bool
	}{
		"small":             {crowded: true, inHand: 10, size: 8, waits: true},
		"large":             {crowded: true, inHand: 10, size: smallReport},
		"last in hand":      {crowded: true, inHand: 1, size: 8},
		"relay":             {crowded: true, relay: true, inHand: 10, size: 8},
		"a core of its own": {inHand: 10, size: 8},
	} {
		t.Run(name, func(t *testing.T) {
			bell, err := clock.NewWaker()
			if err != nil {
				t.Fatal(err)
			}
			defer bell.Close()
			link := &laggingLink{Link: transport.Local([]*clock.Waker{bell, bell})[1]}
			w := &worker{
				Rank: protocol.Rank{Endpoint: transport.New(link)}, setup: &protocol.Setup{Relay: c.relay},
				pacer: clock.Pacer{Waker: bell, Crowded: c.crowded},
			}
			w.courier = protocol.NewDistributor(w.Endpoint, "host")
			defer w.courier.Close()
			s := &slot{worker: w, mean: time.Millisecond, backlog: backlog{fed: c.inHand}, outbox: outbox{credit: math.MaxInt32}}
			w.slots = []*slot{s}
			turn := func(wantUnsent bool) {
				t.Helper()
				if err := w.turn(); err != nil || s.whole > 0 != wantUnsent {
					t.Fatalf("after %d packets, %d bytes of results are unsent; the error is %v", link.sent, s.whole, err)
				}
			}
			s.add(&protocol.Result{Body: make([]byte, 8)})
			turn(false)
			s.add(&protocol.Result{Number: 1, Body: make([]byte, c.size)})
			turn(c.waits)
			link.taken = link.sent
			turn(false)
		})
	}
}
