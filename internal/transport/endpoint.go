package transport

import (
	"encoding/binary"
	"errors"
	"slices"
)

// A packet is a header and then frames. A frame is a header and then a message, or a chunk
// of one. Small messages for one peer share a packet, which is all that a relay has to do
// to spare the master.
const (
	packetHeader = 16 // sender, sequence number, packets received from the peer, size
	frameHeader  = 12 // origin, destination, size; the size's top bit says that more follows
	moreFollows  = 1 << 31

	// window is the most packets that a peer has not yet acknowledged. It bounds what the
	// MPI library must buffer, however fast a rank sends.
	window = 8
	// smallPacket is a size that MPI libraries send at once, without asking the receiver first.
	smallPacket = 4000

	// MaxMessage is the largest message. Larger data is streamed by its sender.
	MaxMessage = 1 << 30
)

// ErrCorrupt says that a packet broke the protocol.
var ErrCorrupt = errors.New("corrupt packet; is every rank running the same build of the program?")

var le = binary.LittleEndian

// An Endpoint is one rank's end of the transport. It serves one thread.
type Endpoint struct {
	link      Link
	peers     map[int]*peer
	busy      []*peer         // those with something to send
	routes    map[int]int     // destination to next hop, where that is another rank
	direct    bool            // this rank's own messages ignore the routes
	partial   map[path][]byte // the messages that are arriving in chunks
	watch     ringWatch
	handler   Handler // during Poll
	moved     bool    // a packet came during this Poll
	sentLarge bool    // since the link was last flushed
	sendErr   error   // why a packet could not be sent
}

// A Handler receives what arrives.
type Handler interface {
	// Heard says that some bytes from a rank have arrived, if only a chunk.
	Heard(origin int)
	// Handle takes a whole message, which is valid during the call only.
	Handle(origin int, message []byte) error
}

type peer struct {
	rank                    int
	queue                   []frame
	sent, acked             uint32            // packets to it, and how many of those it has acknowledged
	received, receivedAcked uint32            // packets from it, and how many of those it has been told of
	early                   map[uint32][]byte // frames that came ahead of their turn, by sequence number
	busy                    bool              // it is in the endpoint's list
}

// A path tells apart the messages of one origin that come directly from those that come by a relay.
type path struct{ origin, lastHop int }

type frame struct {
	origin, destination int
	data                []byte
	more                bool // a chunk being relayed, which is not its message's last
}

// New returns the endpoint on a link.
func New(link Link) *Endpoint {
	return &Endpoint{link: link, peers: map[int]*peer{}, partial: map[path][]byte{}}
}

// Rank returns this rank's number. The master's is 0.
func (e *Endpoint) Rank() int { return e.link.Rank() }

// Size returns the number of ranks.
func (e *Endpoint) Size() int { return e.link.Size() }

// SetRoutes sends later messages for each destination by way of its relay. They may overtake
// earlier ones.
func (e *Endpoint) SetRoutes(relays map[int]int) { e.routes = relays }

// BypassRelays sends this rank's own later messages directly. They may overtake earlier ones. What
// it passes on for others keeps its route, on which the first chunks of a message may have gone.
func (e *Endpoint) BypassRelays() { e.direct = true }

// Send queues a message, which the caller must not change afterwards. Messages to one rank
// arrive in order. The protocols above bound how many can be queued.
func (e *Endpoint) Send(to int, message []byte) {
	e.enqueue(frame{origin: e.Rank(), destination: to, data: message})
}

// SendNow is Send for a large message whose bytes the caller needs back at once. If CanSend
// holds they go straight into a packet, and otherwise they are copied.
func (e *Endpoint) SendNow(to int, message []byte) {
	p := e.enqueue(frame{origin: e.Rank(), destination: to, data: message})
	_, _ = e.Flush() // the next Flush returns the error too
	if len(p.queue) > 0 {
		last := &p.queue[len(p.queue)-1]
		last.data = slices.Clone(last.data)
	}
}

// SendCopy is Send for a message in two parts, whose bytes the caller needs back at once.
func (e *Endpoint) SendCopy(to int, head, tail []byte) { e.Send(to, slices.Concat(head, tail)) }

// CanSend reports whether a message to a rank would leave with the next Flush.
func (e *Endpoint) CanSend(to int) bool {
	p := e.peer(e.hop(e.Rank(), to))
	return len(p.queue) == 0 && p.sent-p.acked < window
}

// Flushed reports whether everything that was sent has left this rank.
func (e *Endpoint) Flushed() bool { return len(e.busy) == 0 && e.link.Flushed() }

// NeedsPolls reports whether something that was sent may be held up until this rank polls again.
// A small packet is not, though it counts as unflushed until its receiver has polled.
func (e *Endpoint) NeedsPolls() bool { return len(e.busy) > 0 || e.sentLarge && !e.link.Flushed() }

// Close gives up whatever is in flight.
func (e *Endpoint) Close() error { return e.link.Close() }

func (e *Endpoint) peer(rank int) *peer {
	p := e.peers[rank]
	if p == nil {
		p = &peer{rank: rank}
		e.peers[rank] = p
	}
	return p
}

func (e *Endpoint) hop(origin, destination int) int {
	if relay, ok := e.routes[destination]; ok && (!e.direct || origin != e.Rank()) {
		return relay
	}
	return destination
}

func (e *Endpoint) enqueue(f frame) *peer {
	p := e.peer(e.hop(f.origin, f.destination))
	p.queue = append(p.queue, f)
	e.markBusy(p)
	return p
}

func (e *Endpoint) markBusy(p *peer) {
	if !p.busy {
		p.busy = true
		e.busy = append(e.busy, p)
	}
}

// Flush sends as much as the peers' windows allow, and reports whether that was anything.
func (e *Endpoint) Flush() (moved bool, err error) {
	e.sentLarge = e.sentLarge && !e.link.Flushed()
	e.busy = slices.DeleteFunc(e.busy, func(p *peer) bool {
		for e.sendErr == nil && (p.canSend() || p.owesAck()) {
			var packet []byte
			packet, e.sendErr = e.link.Buffer()
			if packet == nil || e.sendErr != nil {
				return false
			}
			packet = p.fill(packet, e.Rank())
			e.sentLarge = e.sentLarge || len(packet) > smallPacket
			e.sendErr = e.link.Send(p.rank, packet)
			moved = true
		}
		p.busy = len(p.queue) > 0
		return !p.busy
	})
	return moved, e.sendErr
}

func (p *peer) canSend() bool { return len(p.queue) > 0 && p.sent-p.acked < window }
func (p *peer) owesAck() bool { return p.received-p.receivedAcked >= window/2 }

// fill makes the next packet. With the window full it is a bare acknowledgement, which
// takes no sequence number and so can always be sent.
func (p *peer) fill(packet []byte, sender int) []byte {
	packet = packet[:packetHeader]
	le.PutUint32(packet, uint32(sender))
	le.PutUint32(packet[4:], p.sent)
	le.PutUint32(packet[8:], p.received)
	p.receivedAcked = p.received
	if p.canSend() {
		p.sent++
		packet = p.appendFrames(packet)
	}
	le.PutUint32(packet[12:], uint32(len(packet)))
	return packet
}

func (p *peer) appendFrames(packet []byte) []byte {
	whole := 0
	for whole < len(p.queue) && len(packet)+frameHeader < PacketSize {
		f := &p.queue[whole]
		n := min(len(f.data), PacketSize-len(packet)-frameHeader)
		if n < len(f.data) && packetHeader+frameHeader+len(f.data) <= PacketSize {
			break // whole in the next packet, it needs no putting together
		}
		size := uint32(n)
		if f.more || n < len(f.data) {
			size |= moreFollows
		}
		packet = le.AppendUint32(le.AppendUint32(packet, uint32(f.origin)), uint32(f.destination))
		packet = append(le.AppendUint32(packet, size), f.data[:n]...)
		f.data = f.data[n:]
		if len(f.data) == 0 {
			whole++
		}
	}
	p.queue = slices.Delete(p.queue, 0, whole)
	return packet
}
