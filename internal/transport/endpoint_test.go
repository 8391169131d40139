package transport

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/farmrun/farmrun/internal/clock"
)

// A network delivers packets late and in any order, and is sometimes out of buffers.
type network struct {
	t      testing.TB
	random *rand.Rand
	nodes  []*node
	buffer []byte
}

type node struct {
	*network
	*Endpoint
	inbox   [][]byte
	senders map[int]int // packets from each
	heard   int
	pinned  int              // receives that frozen senders hold, less those that the ring has gained
	got     map[int][][]byte // by origin
}

type shuffledLink struct {
	*node
	rank int
}

func newNetwork(t testing.TB, seed uint64, ranks int) *network {
	net := &network{t: t, random: rand.New(rand.NewPCG(seed, 0)), buffer: make([]byte, PacketSize)}
	for rank := range ranks {
		n := &node{network: net, senders: map[int]int{}, got: map[int][][]byte{}}
		n.Endpoint = New(shuffledLink{n, rank})
		net.nodes = append(net.nodes, n)
	}
	return net
}

func (l shuffledLink) Rank() int     { return l.rank }
func (l shuffledLink) Size() int     { return len(l.nodes) }
func (l shuffledLink) Flushed() bool { return true }
func (l shuffledLink) Close() error  { return nil }

func (l shuffledLink) GrowRing(n int) error {
	l.pinned -= n
	return nil
}

func (l shuffledLink) Buffer() ([]byte, error) {
	if l.random.IntN(8) == 0 {
		return nil, nil
	}
	return l.buffer[:0], nil
}

func (l shuffledLink) Send(to int, packet []byte) error {
	if len(packet) > PacketSize {
		l.t.Fatalf("a packet of %d bytes", len(packet))
	}
	l.nodes[to].senders[l.rank]++
	l.nodes[to].inbox = append(l.nodes[to].inbox, slices.Concat(packet, []byte("left in the ring buffer")))
	return nil
}

func (l shuffledLink) Poll(receive func([]byte) error) error {
	for l.pinned < masterRing && len(l.inbox) > 0 && l.random.IntN(4) > 0 {
		i := l.random.IntN(len(l.inbox))
		packet := l.inbox[i]
		l.inbox = slices.Delete(l.inbox, i, i+1)
		if err := receive(packet); err != nil {
			return err
		}
		clear(packet)
	}
	return nil
}

func (n *node) Heard(int) { n.heard++ }

func (n *node) Handle(origin int, message []byte) error {
	n.got[origin] = append(n.got[origin], slices.Clone(message))
	return nil
}

func (n *node) step() {
	_, pollErr := n.Poll(n)
	if _, err := n.Flush(); pollErr != nil || err != nil {
		n.t.Fatal(pollErr, err)
	}
}

func (net *network) drain() {
	for steps := 0; slices.ContainsFunc(net.nodes, func(n *node) bool { return len(n.inbox) > 0 || !n.Flushed() }); steps++ {
		if steps > 100_000 {
			net.t.Fatal("the ranks wait for each other for ever")
		}
		net.nodes[net.random.IntN(len(net.nodes))].step()
	}
}

var randomBytes = func() []byte {
	b := make([]byte, (2*window+2)*PacketSize)
	_, _ = rand.NewChaCha8([32]byte{}).Read(b)
	return b
}()

// exchange sends messages of awkward sizes both ways between pairs of ranks, and checks them.
func (net *network) exchange(pairs ...[2]int) {
	const fits = PacketSize - packetHeader - frameHeader
	sent := map[[2]int][][]byte{}
	for range 300 {
		pair, size := pairs[net.random.IntN(len(pairs))], net.random.IntN(40)
		if net.random.IntN(2) == 0 {
			pair = [2]int{pair[1], pair[0]}
		}
		if sizes := []int{fits - frameHeader, fits - 1, fits, fits + 1, 2 * fits, (window + 1) * PacketSize}; net.random.IntN(25) == 0 {
			size = sizes[net.random.IntN(len(sizes))]
		}
		message := randomBytes[net.random.IntN(1000):][:size]
		if net.random.IntN(2) == 0 {
			net.nodes[pair[0]].Send(pair[1], message)
		} else {
			own, cut := slices.Clone(message), net.random.IntN(size+1)
			net.nodes[pair[0]].SendCopy(pair[1], own[:cut], own[cut:])
			clear(own)
		}
		sent[pair] = append(sent[pair], message)
		net.nodes[net.random.IntN(len(net.nodes))].step()
	}
	net.drain()
	for pair, want := range sent {
		if got := net.nodes[pair[1]].got[pair[0]]; !slices.EqualFunc(got, want, bytes.Equal) {
			net.t.Fatalf("from %d to %d: the %d messages that came are not the %d that were sent", pair[0], pair[1], len(got), len(want))
		}
	}
}

func TestMessagesArriveWholeAndInOrderHoweverPacketsDo(t *testing.T) {
	for seed := range uint64(15) {
		newNetwork(t, seed, 3).exchange([2]int{0, 1}, [2]int{0, 2}, [2]int{1, 2})
	}
}

func TestSequenceNumbersWrapRound(t *testing.T) {
	const late = 1<<32 - 5
	net := newNetwork(t, 0, 2)
	for rank, n := range net.nodes {
		*n.peer(1 - rank) = peer{rank: 1 - rank, sent: late, acked: late, received: late, receivedAcked: late}
	}
	net.exchange([2]int{0, 1})
}

func TestRelaysOfSeveralLevelsKeepMessagesWholeAndSpareTheMaster(t *testing.T) {
	for seed := range uint64(10) {
		net := newNetwork(t, seed, 6) // 0 - 1 - 2 - {3, 4}, and 1 - 5
		for rank, routes := range []map[int]int{{2: 1, 3: 1, 4: 1, 5: 1}, {3: 2, 4: 2}, {0: 1}, {0: 2}, {0: 2}, {0: 1}} {
			net.nodes[rank].SetRoutes(routes)
		}
		net.exchange([2]int{0, 1}, [2]int{0, 2}, [2]int{0, 3}, [2]int{0, 4}, [2]int{0, 5})
		if senders := net.nodes[0].senders; len(senders) != 1 {
			t.Fatalf("the master had packets from %v", senders)
		}
	}
}

func TestSmallMessagesShareAPacket(t *testing.T) {
	net := newNetwork(t, 0, 2)
	for range 1000 {
		net.nodes[0].Send(1, randomBytes[:100])
	}
	net.drain()
	if net.nodes[1].senders[0] != 1 || len(net.nodes[1].got[0]) != 1000 {
		t.Errorf("%d messages came in %d packets", len(net.nodes[1].got[0]), net.nodes[1].senders[0])
	}
}

func TestSilentPeerGetsOneWindowAndHoldsUpNobodyElse(t *testing.T) {
	net := newNetwork(t, 0, 3)
	sender, silent, other := net.nodes[0], net.nodes[1], net.nodes[2]
	sender.Send(1, randomBytes)
	sender.Send(2, randomBytes)
	for range 200 {
		sender.step()
		other.step()
	}
	if len(silent.inbox) != window || sender.Flushed() || len(other.got[0]) != 1 {
		t.Fatalf("the silent rank was sent %d packets, and the other has %d messages", len(silent.inbox), len(other.got[0]))
	}
	net.drain()
	if len(silent.got[0]) != 1 || !bytes.Equal(silent.got[0][0], randomBytes) || silent.heard < len(randomBytes)/PacketSize {
		t.Errorf("once awake it got %d messages, and heard %d chunks", len(silent.got[0]), silent.heard)
	}
}

func TestLocalLinkDeliversAndWakesTheReceiver(t *testing.T) {
	waker, err := clock.NewWaker()
	if err != nil {
		t.Fatal(err)
	}
	defer waker.Close()
	links, net := Local([]*clock.Waker{waker, waker}), newNetwork(t, 0, 2)
	from, to := net.nodes[0], net.nodes[1]
	from.Endpoint, to.Endpoint = New(links[0]), New(links[1])
	from.Send(1, randomBytes)
	for range 4 {
		from.step()
		to.step()
	}
	if !waker.Wait(0) || len(to.got[0]) != 1 || !bytes.Equal(to.got[0][0], randomBytes) {
		t.Errorf("%d messages came, or the receiver was not woken", len(to.got[0]))
	}
}

func words(all ...uint32) (b []byte) {
	for _, w := range all {
		b = le.AppendUint32(b, w)
	}
	return b
}

var corruptPackets = map[string][]byte{
	"short":               words(1, 0, 0),
	"unknown sender":      words(3, 0, 0, 16),
	"size too small":      words(1, 0, 0, 15),
	"size too large":      words(1, 0, 0, 1<<31),
	"beyond the window":   words(1, window, 0, 28, 1, 0, 0),
	"short frame":         words(1, 0, 0, 20, 1),
	"unknown origin":      words(1, 0, 0, 28, 3, 0, 0),
	"unknown destination": words(1, 0, 0, 28, 1, 3, 0),
	"frame too large":     words(1, 0, 0, 28, 1, 0, 1<<31-1),
}

func TestCorruptPacketIsRefused(t *testing.T) {
	for name, packet := range corruptPackets {
		n := newNetwork(t, 0, 3).nodes[0]
		n.handler = n
		if err := n.receive(packet); !errors.Is(err, ErrCorrupt) || len(n.got) > 0 {
			t.Errorf("%s: error %v, and messages %v", name, err, n.got)
		}
	}
}

func FuzzReceive(f *testing.F) {
	for _, packet := range corruptPackets {
		f.Add(words(1, 1, 0, 32, 1, 0, 4, 7), packet)
	}
	f.Add(words(1, 0, 0, 32, 1, 0, moreFollows|4, 7), words(1, 1, 0, 48, 1, 0, 4, 7, 1, 2, 4, 7))
	f.Fuzz(func(t *testing.T, first, second []byte) {
		n := newNetwork(t, 0, 3).nodes[0]
		n.handler = n
		for _, packet := range [][]byte{first, second} {
			if err := n.receive(packet); err != nil && !errors.Is(err, ErrCorrupt) {
				t.Fatal(err)
			}
		}
		held := 0
		for origin := range n.nodes {
			held += cap(n.partial[path{origin, origin}]) + len(slices.Concat(n.got[origin]...))
		}
		if _, err := n.Flush(); err != nil || held > 4*(len(first)+len(second)) {
			t.Fatalf("holds %d bytes; error %v", held, err)
		}
	})
}

// A holdingLink completes its sends only when the test says so.
type holdingLink struct {
	Link
	flushed bool
}

func (l *holdingLink) Flushed() bool           { return l.flushed }
func (l *holdingLink) Buffer() ([]byte, error) { return newPacket(), nil }

func TestOnlyALargePacketInFlightNeedsItsSenderToPoll(t *testing.T) {
	link := &holdingLink{Link: shuffledLink{newNetwork(t, 0, 2).nodes[0], 0}}
	sender := New(link)
	for _, step := range []struct {
		size int
		want bool
	}{{100, false}, {smallPacket + 1, true}, {100, false}} {
		link.flushed = true
		sender.Send(1, randomBytes[:step.size])
		_, err := sender.Flush()
		link.flushed = false
		if err != nil || sender.NeedsPolls() != step.want {
			t.Errorf("after %d bytes it needs polls: %v, %v", step.size, sender.NeedsPolls(), err)
		}
	}
}
