package team

import (
	"context"
	"flag"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"
)

// TestMain seeds the properties; -rapid.seed still overrides it.
func TestMain(m *testing.M) {
	for name, setting := range map[string]string{"rapid.seed": "1", "rapid.checks": "40", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, setting); err != nil {
			panic(err)
		}
	}
	m.Run()
}

type tester interface {
	Helper()
	Errorf(string, ...any)
	Fatalf(string, ...any)
}

// A network joins members in memory. With a seed it delays messages and shuffles their senders.
type network struct {
	t         tester
	mailboxes []*mailbox
	tamper    func(from, to int, message []byte)
}

type envelope struct {
	from    int
	message []byte
}

// A mailbox is one member's Transport.
type mailbox struct {
	net  *network
	rank int
	rng  *rand.Rand
	wake chan struct{}
	last []byte

	mu        sync.Mutex
	queue     []envelope
	queued    map[int]int // cost of chunks, by sender
	sent      int         // messages ever sent here
	idlePolls int         // waits that came to nothing
	err       error
}

func newNetwork(t tester, size int, seed uint64) *network {
	n := &network{t: t}
	for rank := range size {
		b := &mailbox{net: n, rank: rank, wake: make(chan struct{}, 1), queued: map[int]int{}}
		if seed != 0 {
			b.rng = rand.New(rand.NewPCG(seed, uint64(rank)))
		}
		n.mailboxes = append(n.mailboxes, b)
	}
	return n
}

func cost(message []byte) int {
	if message[0] != tagChunk {
		return 0
	}
	return len(message) - chunkHead + chunkCost
}

func (b *mailbox) Send(to int, head, body []byte) error {
	message := slices.Concat(head, body)
	if to == b.rank || len(message) > maxMessage {
		b.net.t.Errorf("member %d sent member %d a message of %d bytes", b.rank, to, len(message))
	}
	if b.net.tamper != nil {
		b.net.tamper(b.rank, to, message)
	}
	dest := b.net.mailboxes[to]
	dest.mu.Lock()
	dest.queue = append(dest.queue, envelope{b.rank, message})
	dest.sent++
	dest.queued[b.rank] += cost(message)
	if queued, bound := dest.queued[b.rank], window(b.rank, to, len(b.net.mailboxes)); queued > bound {
		b.net.t.Errorf("%d bytes wait between members %d and %d, more than %d", queued, b.rank, to, bound)
	}
	dest.mu.Unlock()
	select {
	case dest.wake <- struct{}{}:
	default:
	}
	return nil
}

// Receive runs twenty times as fast as the clock, so that members soon report their calls.
func (b *mailbox) Receive(wait time.Duration) (int, []byte, error) {
	if wait > 50*time.Millisecond {
		b.net.t.Errorf("member %d waits %v without a look at its context", b.rank, wait)
	}
	if b.rng != nil {
		clear(b.last) // spoils any result that still points into it
		wait /= 20
		if dice := b.rng.IntN(400); dice == 0 {
			time.Sleep(time.Duration(b.rng.IntN(1000)) * time.Microsecond)
		} else if dice < 100 {
			runtime.Gosched()
		}
	}
	var timeout <-chan time.Time
	for {
		if e, err := b.pop(); e.message != nil || err != nil || wait == 0 {
			b.last = e.message
			return e.from, e.message, err
		}
		if timeout == nil {
			timeout = time.After(wait)
		}
		select {
		case <-b.wake:
		case <-timeout:
			b.mu.Lock()
			defer b.mu.Unlock()
			b.idlePolls++
			return 0, nil, nil
		}
	}
}

func (b *mailbox) pop() (envelope, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.err != nil || len(b.queue) == 0 {
		return envelope{}, b.err
	}
	i := 0
	if b.rng != nil {
		from := b.queue[b.rng.IntN(min(len(b.queue), 64))].from
		i = slices.IndexFunc(b.queue, func(e envelope) bool { return e.from == from })
	}
	e := b.queue[i]
	copy(b.queue[1:], b.queue[:i])
	b.queue[0] = envelope{}
	b.queue = b.queue[1:]
	b.queued[e.from] -= cost(e.message)
	return e, nil
}

// awaitStall returns once the member has long been waiting in vain.
func (b *mailbox) awaitStall() {
	idlePolls := func() int {
		b.mu.Lock()
		defer b.mu.Unlock()
		return b.idlePolls
	}
	for goal := idlePolls() + 4*pollsBeforeReport; idlePolls() < goal; {
		time.Sleep(time.Millisecond)
	}
}

func (n *network) messages() (total int) {
	for _, b := range n.mailboxes {
		total += b.sent
	}
	return total
}

// run runs a step, and returns what each member's Close said.
func (n *network) run(fn func(context.Context, *Comm) error) []error {
	n.t.Helper()
	hung, stop := context.WithTimeout(context.Background(), 2*time.Minute)
	defer stop()
	errs := make([]error, len(n.mailboxes))
	var members sync.WaitGroup
	for rank, b := range n.mailboxes {
		members.Go(func() {
			c := New(b, rank, len(n.mailboxes))
			errs[rank] = c.Close(hung, fn(hung, c))
		})
	}
	members.Wait()
	if hung.Err() != nil {
		n.t.Fatalf("the team hung")
	}
	return errs
}

func (n *network) mustRun(fn func(context.Context, *Comm) error) {
	n.t.Helper()
	for rank, err := range n.run(fn) {
		if err != nil {
			n.t.Fatalf("member %d: %v", rank, err)
		}
	}
}
