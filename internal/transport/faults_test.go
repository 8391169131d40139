package transport

import (
	"bytes"
	"slices"
	"testing"
	"time"

	"github.com/farmrun/farmrun/internal/clock"
)

func TestBypassingRelaysSplicesNoMessages(t *testing.T) {
	large, other := randomBytes[:(window+5)*PacketSize], randomBytes[1:2*PacketSize]
	for seed := range uint64(30) {
		net := newNetwork(t, seed, 4) // a chain: rank 3 reports through 2 and 1
		net.nodes[3].SetRoutes(map[int]int{0: 2})
		net.nodes[2].SetRoutes(map[int]int{0: 1})
		net.nodes[3].Send(0, large)
		for net.nodes[0].heard == 0 {
			net.nodes[net.random.IntN(4)].step()
		}
		for _, n := range net.nodes {
			n.BypassRelays()
		}
		net.nodes[3].Send(0, other)
		net.drain()
		got := net.nodes[0].got[3]
		slices.SortFunc(got, func(a, b []byte) int { return len(b) - len(a) })
		if !slices.EqualFunc(got, [][]byte{large, other}, bytes.Equal) {
			t.Fatalf("seed %d: %d messages came, and not the two that were sent", seed, len(got))
		}
	}
}

func TestFrozenSendersDoNotSilenceTheOthers(t *testing.T) {
	for _, frozen := range []int{4, 200} {
		net := newNetwork(t, 1, frozen+2)
		master, healthy := net.nodes[0], net.nodes[1]
		for _, n := range net.nodes[1:] {
			n.Send(0, []byte("hello"))
		}
		net.drain()
		master.pinned = frozen * window
		healthy.Send(0, []byte("heartbeat"))
		for now := time.Duration(0); now < 100*clock.Silence; now += clock.Heartbeat / 10 {
			healthy.step()
			master.step()
			if err := master.WatchRing(now); err != nil || now > clock.Silence/2 && len(master.got[1]) < 2 {
				t.Fatalf("with %d senders frozen, the healthy one is unheard after %v: %v", frozen, now, err)
			}
		}
		if master.pinned < -window {
			t.Errorf("the ring has %d receives more than all senders could hold", -master.pinned-window)
		}
	}
}
