package team

import (
	"bytes"
	"math/bits"

	"github.com/zeebo/xxh3"
)

// A peer is what a member knows of one other member.
type peer struct {
	credit int // what may still be sent to it
	owed   int // what was taken from it and not yet handed back

	parked     []message // chunks that came before their call
	parkedCost int

	sending bool
	out     []byte
	sent    int

	in      *[]byte // where its block goes, until that is whole
	started bool
	got     int
}

// progress is the state of the current call.
type progress struct {
	call    call
	open    int   // blocks not yet wholly sent or received
	senders []int // the members that a block is expected from

	// For a broadcast:
	children []int
	missing  int // bytes that have yet to come from the parent
	hashed   int
	hasher   xxh3.Hasher
}

// hash extends a broadcast's checksum over data[:end], chunk by chunk while each is in the
// processor's cache. The result is the checksum once end is the block's end.
func (p *progress) hash(data []byte, end int) uint64 {
	if p.call.kind() != kindBroadcast {
		return 0
	}
	if end > p.hashed {
		_, _ = p.hasher.Write(data[p.hashed:end]) // never fails
		p.hashed = end
	}
	if end < len(data) {
		return 0
	}
	return p.hasher.Sum64()
}

// startSend starts sending data to a member.
func (c *Comm) startSend(to int, data []byte) {
	if uint64(len(data)) > c.limit {
		c.blame(c.rank, "gave %s %d bytes for one member; the limit is %d, so send it in parts", c.current.call.kind(), len(data), c.limit)
		return
	}
	p := &c.peers[to]
	p.sending, p.out, p.sent = true, data, 0
	c.current.open++
	c.sendChunks(to)
}

// sendChunks sends a member as much of its block as has arrived here and its credit allows.
func (c *Comm) sendChunks(to int) {
	p := &c.peers[to]
	for p.sending && c.err == nil {
		// Credit comes back by quarters of a window, so half a window is always free in the end.
		n := min(len(p.out)-c.current.missing-p.sent, maxChunk, window(c.rank, to, c.size)/2-chunkCost)
		if n == 0 && len(p.out) > 0 || n+chunkCost > p.credit {
			return
		}
		c.send(to, &message{
			tag: tagChunk, credit: uint32(p.owed), call: c.current.call, number: c.calls,
			size: uint64(len(p.out)), sum: c.current.hash(p.out, p.sent+n), body: p.out[p.sent : p.sent+n],
		})
		p.owed = 0
		p.credit -= n + chunkCost
		p.sent += n
		if p.sent == len(p.out) {
			p.sending, p.out = false, nil
			c.current.open--
		}
	}
}

// expect has a member's block stored in *in.
func (c *Comm) expect(from int, in *[]byte) {
	p := &c.peers[from]
	p.in, p.started, p.got = in, false, 0
	c.current.senders = append(c.current.senders, from)
	c.current.open++
}

// expectAll returns a list that holds a copy of own and will hold every other member's block.
func (c *Comm) expectAll(own []byte) [][]byte {
	in := make([][]byte, c.size)
	for m := range in {
		if m == c.rank {
			in[m] = append([]byte{}, own...)
		} else {
			c.expect(m, &in[m])
		}
	}
	return in
}

// wants reports whether a chunk belongs to a block that the current call is waiting for.
func (c *Comm) wants(p *peer, msg *message) bool {
	return c.err == nil && p.in != nil && msg.number == c.calls && msg.call == c.current.call
}

// receiveChunk takes a chunk, or parks it. A parked chunk earns no credit, which stops its sender.
func (c *Comm) receiveChunk(from int, msg *message) {
	p := &c.peers[from]
	if len(p.parked) == 0 && c.wants(p, msg) {
		c.take(from, msg)
		return
	}
	p.parkedCost += len(msg.body) + chunkCost
	if p.parkedCost > window(from, c.rank, c.size) {
		c.blame(from, "sent member %d more than its credit allows", c.rank)
		return
	}
	msg.body = bytes.Clone(msg.body)
	p.parked = append(p.parked, *msg)
}

// unpark takes the chunks that were waiting for the current call.
func (c *Comm) unpark() {
	for _, from := range c.current.senders {
		p := &c.peers[from]
		for len(p.parked) > 0 && c.wants(p, &p.parked[0]) {
			msg := p.parked[0]
			p.parked[0] = message{}
			p.parked = p.parked[1:]
			p.parkedCost -= len(msg.body) + chunkCost
			c.take(from, &msg)
		}
	}
}

// take copies a chunk into its block, and passes a broadcast on.
func (c *Comm) take(from int, msg *message) {
	p := &c.peers[from]
	first := !p.started
	if first {
		if msg.size > c.limit {
			c.blame(from, "announced a block of %d bytes; the limit is %d", msg.size, c.limit)
			return
		}
		*p.in = newBuffer(int(msg.size))
		p.started = true
	}
	data := *p.in
	if msg.size != uint64(len(data)) || len(msg.body) > len(data)-p.got {
		c.blame(from, "sent member %d a chunk that does not fit its block of %d bytes", c.rank, len(data))
		return
	}
	p.got += copy(data[p.got:], msg.body)
	// The last chunk goes on only when the sum is right, so the blame falls on the right hop.
	if sum := c.current.hash(data, p.got); sum != msg.sum {
		c.blame(from, "sent a broadcast of %d bytes that reached member %d with a wrong checksum; "+
			"see that nothing writes to the data during the call, then try `farmrun doctor`", len(data), c.rank)
		return
	}
	if p.got == len(data) {
		p.in = nil
		c.current.open--
	}
	p.owed += len(msg.body) + chunkCost
	if p.owed >= window(from, c.rank, c.size)/4 {
		c.send(from, &message{tag: tagCredit, credit: uint32(p.owed)})
		p.owed = 0
	}
	for _, child := range c.current.children {
		c.current.missing = len(data) - p.got
		if first {
			c.startSend(child, data)
		} else {
			c.sendChunks(child)
		}
	}
}

// addCredit adds credit that a member handed back.
func (c *Comm) addCredit(from int, credit uint32) {
	p := &c.peers[from]
	p.credit += int(credit)
	if p.credit > window(c.rank, from, c.size) {
		c.blame(from, "gave member %d credit for more than it had sent", c.rank)
	}
	c.sendChunks(from)
}

const (
	wideWindow   = 2 << 20
	narrowWindow = 4 << 10
	// windowBudget is what the narrow windows into one member add up to, up to 8,193 members.
	windowBudget = 32 << 20
	// chunkCost is charged for each chunk beside its data, so that tiny ones are bounded too.
	chunkCost = 128
)

// window returns how many bytes member from may have sent that member to has not yet taken.
// Broadcasts only ever travel a power of two ahead, so those few pairs get a wide window in a
// team of any size, and the rest share a budget.
func window(from, to, size int) int {
	if ahead := (to - from + size) % size; ahead&(ahead-1) == 0 {
		return wideWindow
	}
	return min(max(windowBudget/(size-1), narrowWindow), wideWindow)
}

// treePosition places rank in the binary tree of a broadcast from root. The tree is numbered in
// preorder, which puts every child a power of two ahead of its parent. The root's parent is -1.
func treePosition(rank, root, size int) (parent int, children []int) {
	place := (rank - root + size) % size
	parent = -1
	at, half := 0, 1<<bits.Len(uint(size))/2
	for ; at != place; half /= 2 {
		parent = (at + root) % size
		if place >= at+half {
			at += half
		} else {
			at++
		}
	}
	if half < 2 {
		return parent, children
	}
	for _, child := range [...]int{at + 1, at + half} {
		if child < size {
			children = append(children, (child+root)%size)
		}
	}
	return parent, children
}
