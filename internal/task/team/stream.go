package team

import (
	"bytes"

	"github.com/zeebo/xxh3"
)

// A peer is what a member knows of one other member.
type peer struct {
	credit int // what may still be sent to it
	owed   int // what was taken from it and not yet handed back

	parked     []letter // chunks that came before their call
	parkedCost int

	sending bool
	out     []byte
	sent    int

	in      *[]byte // where its message goes, until that is whole
	started bool
	got     int
}

// progress is the state of the current call.
type progress struct {
	call    call
	open    int   // messages not yet wholly sent or received
	senders []int // the members that a message is expected from

	// For a broadcast:
	children fork
	missing  int // bytes that have yet to come from the parent
	hashed   int
	hasher   xxh3.Hasher
}

func (p *progress) reset(c call) {
	p.call, p.open, p.senders = c, 0, p.senders[:0]
	p.children, p.missing, p.hashed = fork{}, 0, 0
	if c.kind() == kindBroadcast {
		p.hasher.Reset()
	}
}

// hash extends a broadcast's checksum over data[:end], chunk by chunk while each is in the
// processor's cache. The result is the checksum once end is the message's end.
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

// offer starts sending data to a member.
func (c *Comm) offer(to int, data []byte) {
	if uint64(len(data)) > c.limit {
		c.blame(c.rank, "gave %s %d bytes for one member; the limit is %d, so send it in parts", c.now.call.kind(), len(data), c.limit)
		return
	}
	p := &c.peers[to]
	p.sending, p.out, p.sent = true, data, 0
	c.now.open++
	c.push(to)
}

// push sends a member as much of its message as has arrived here and its credit allows.
func (c *Comm) push(to int) {
	p := &c.peers[to]
	for p.sending && c.err == nil {
		// Credit comes back by quarters of a window, so half a window is always free in the end.
		n := min(len(p.out)-c.now.missing-p.sent, maxChunk, window(c.rank, to, c.size)/2-chunkCost)
		if n == 0 && len(p.out) > 0 || n+chunkCost > p.credit {
			return
		}
		c.send(to, &letter{
			tag: tagChunk, credit: uint32(p.owed), call: c.now.call, number: c.calls,
			size: uint64(len(p.out)), sum: c.now.hash(p.out, p.sent+n), body: p.out[p.sent : p.sent+n],
		})
		p.owed = 0
		p.credit -= n + chunkCost
		if p.sent += n; p.sent == len(p.out) {
			p.sending, p.out = false, nil
			c.now.open--
		}
	}
}

// expect has a member's message stored in *in.
func (c *Comm) expect(from int, in *[]byte) {
	p := &c.peers[from]
	p.in, p.started, p.got = in, false, 0
	c.now.senders = append(c.now.senders, from)
	c.now.open++
}

// expectAll returns a list that holds a copy of own and will hold every other member's message.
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

// wants reports whether a chunk belongs to a message that the current call is waiting for.
func (c *Comm) wants(p *peer, l *letter) bool {
	return c.err == nil && p.in != nil && l.number == c.calls && l.call == c.now.call
}

// arrive takes a chunk, or parks it. A parked chunk earns no credit, which stops its sender.
func (c *Comm) arrive(from int, l *letter) {
	p := &c.peers[from]
	if len(p.parked) == 0 && c.wants(p, l) {
		c.take(from, l)
		return
	}
	if p.parkedCost += len(l.body) + chunkCost; p.parkedCost > window(from, c.rank, c.size) {
		c.blame(from, "sent member %d more than its credit allows", c.rank)
		return
	}
	l.body = bytes.Clone(l.body)
	p.parked = append(p.parked, *l)
}

// unpark takes the chunks that were waiting for the current call.
func (c *Comm) unpark() {
	for _, from := range c.now.senders {
		p := &c.peers[from]
		for len(p.parked) > 0 && c.wants(p, &p.parked[0]) {
			l := p.parked[0]
			p.parked[0] = letter{}
			p.parked = p.parked[1:]
			p.parkedCost -= len(l.body) + chunkCost
			c.take(from, &l)
		}
	}
}

// take copies a chunk into its message, and passes a broadcast on.
func (c *Comm) take(from int, l *letter) {
	p := &c.peers[from]
	first := !p.started
	if first {
		if l.size > c.limit {
			c.blame(from, "announced a message of %d bytes; the limit is %d", l.size, c.limit)
			return
		}
		*p.in, p.started = newBuffer(int(l.size)), true
	}
	data := *p.in
	if l.size != uint64(len(data)) || len(l.body) > len(data)-p.got {
		c.blame(from, "sent member %d a chunk that does not fit its message of %d bytes", c.rank, len(data))
		return
	}
	p.got += copy(data[p.got:], l.body)
	// The last chunk goes on only when the sum is right, so the blame falls on the right hop.
	if sum := c.now.hash(data, p.got); sum != l.sum {
		c.blame(from, "sent a broadcast of %d bytes that reached member %d with a wrong checksum; "+
			"see that nothing writes to the data during the call, then try `farmrun doctor`", len(data), c.rank)
		return
	}
	if p.got == len(data) {
		p.in = nil
		c.now.open--
	}
	if p.owed += len(l.body) + chunkCost; p.owed >= window(from, c.rank, c.size)/4 {
		c.send(from, &letter{tag: tagCredit, credit: uint32(p.owed)})
		p.owed = 0
	}
	for _, child := range c.now.children.all() {
		c.now.missing = len(data) - p.got
		if first {
			c.offer(child, data)
		} else {
			c.push(child)
		}
	}
}

// refund adds credit that a member handed back.
func (c *Comm) refund(from int, credit uint32) {
	p := &c.peers[from]
	if p.credit += int(credit); p.credit > window(c.rank, from, c.size) {
		c.blame(from, "gave member %d credit for more than it had sent", c.rank)
	}
	c.push(from)
}
