// Package team runs the collective calls of one team step over a transport that carries
// messages between its members. What one member gives another in one call is a block, which travels
// in chunks of one message each.
//
// Calls are numbered, and a chunk is taken only by the call whose number, kind and root it
// bears. Members that disagree therefore never swap data: they come to wait. Whoever waits for
// long, closes, or has made another reportEvery calls reports its calls to member 0, which
// compares them and names the member that differs. No clock decides anything, so a slow member is never
// at fault.
package team

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"
)

// maxBlock is the most that one member can send to another in one call.
const maxBlock = 256 << 30

// Transport carries the messages of one step, none longer than a chunk and its head. Messages may
// still be sent to a member that has closed; they must be dropped, and never reach a later step.
type Transport interface {
	// Send queues a copy of head and body as one message. Messages between two members arrive in
	// order. The queue need have no bound: the team's credits are its bound.
	Send(to int, head, body []byte) error
	// Receive returns the next message, valid until the next Receive, or a nil message when none
	// came within wait. An error is final.
	Receive(wait time.Duration) (from int, message []byte, err error)
}

// ErrClosed is the error of a call made after Close.
var ErrClosed = errors.New("this Comm was used after its team function returned; finish every call before returning")

var errConcurrent = errors.New("used its Comm from two goroutines at once; make one call at a time")

// MemberError names the member that ended a step.
type MemberError struct {
	Member int
	Reason string

	cause error // known only in the member's own process
}

func (e *MemberError) Error() string { return fmt.Sprintf("team member %d %s", e.Member, e.Reason) }

// Unwrap returns the error of the member's function or context, on that member alone.
func (e *MemberError) Unwrap() error { return e.cause }

// Comm is one member's end of a team. Every member must make the same calls in the same order,
// one at a time. The first error is final: every later call returns it.
type Comm struct {
	transport  Transport
	rank, size int
	limit      uint64      // maxBlock, but for tests
	overlapped atomic.Bool // a call found busy locked

	busy    sync.Mutex // held for a whole call; guards all below
	closed  bool
	err     error
	peers   []peer
	current progress
	head    [chunkHead]byte

	calls      uint64 // how many were begun
	cleared    uint64 // how many member 0 has found alike on all members
	unreported []byte // encoded calls
	audit      *audit // on member 0
}

// New returns the Comm of member rank in a team of size members.
func New(transport Transport, rank, size int) *Comm {
	c := &Comm{transport: transport, rank: rank, size: size, limit: maxBlock, peers: make([]peer, size)}
	for m := range c.peers {
		c.peers[m].credit = window(rank, m, size)
	}
	if rank == auditor {
		c.audit = &audit{calls: make([][]call, size)}
	}
	return c
}

// Rank returns this member's number, from 0.
func (c *Comm) Rank() int { return c.rank }

// Size returns the number of members.
func (c *Comm) Size() int { return c.size }

// Broadcast returns root's data on every member. The root gets data itself back, not a copy; on
// the others data is ignored.
func (c *Comm) Broadcast(ctx context.Context, root int, data []byte) ([]byte, error) {
	err := c.do(ctx, kindBroadcast, root, func() {
		parent, children := treePosition(c.rank, root, c.size)
		c.current.children = children
		if c.rank != root {
			c.expect(parent, &data)
			return
		}
		for _, child := range children {
			c.startSend(child, data)
		}
	})
	if err != nil {
		return nil, err
	}
	return data, nil
}

// Gather returns a copy of every member's data on root, in member order, and nil on the others.
func (c *Comm) Gather(ctx context.Context, root int, data []byte) ([][]byte, error) {
	var in [][]byte
	err := c.do(ctx, kindGather, root, func() {
		if c.rank == root {
			in = c.expectAll(data)
		} else {
			c.startSend(root, data)
		}
	})
	if err != nil {
		return nil, err
	}
	return in, nil
}

// Exchange sends out[i] to member i, and returns a copy of what each member sent to this one.
func (c *Comm) Exchange(ctx context.Context, out [][]byte) ([][]byte, error) {
	var in [][]byte
	err := c.do(ctx, kindExchange, 0, func() {
		if len(out) != c.size {
			c.blame(c.rank, "called Exchange with %d blocks; give one for each of the %d members, itself included", len(out), c.size)
			return
		}
		// Each begins with its neighbour, so that not all fall on member 0 at once.
		for i := 1; i < c.size; i++ {
			to := (c.rank + i) % c.size
			c.startSend(to, out[to])
		}
		in = c.expectAll(out[c.rank])
	})
	if err != nil {
		return nil, err
	}
	return in, nil
}

// Close ends this member's part, once its function has returned with failure, and returns the
// team's error. Without one it waits until every member has closed, since the last of them may
// yet fail. The transport is not used after Close returns.
func (c *Comm) Close(ctx context.Context, failure error) error {
	if !c.busy.TryLock() {
		c.overlapped.Store(true) // makes the call in progress give up
		c.busy.Lock()
	}
	defer c.busy.Unlock()
	if c.closed {
		return ErrClosed
	}
	c.closed = true
	if failure != nil {
		c.fail(&MemberError{Member: c.rank, Reason: "failed: " + failure.Error(), cause: failure})
	}
	begun := c.begin(ctx, kindClose, 0)
	if begun {
		c.awaitCleared(ctx)
	}
	c.peers, c.audit = nil, nil
	return c.err
}

// do makes one call, whose blocks plan names with startSend and expect.
func (c *Comm) do(ctx context.Context, k kind, root int, plan func()) error {
	if !c.busy.TryLock() {
		c.overlapped.Store(true)
		return c.overlap()
	}
	defer c.busy.Unlock()
	if c.closed {
		return ErrClosed
	}
	begun := c.begin(ctx, k, root)
	if !begun {
		return c.err
	}
	plan()
	c.unpark()
	if c.current.open == 0 {
		// A member that never has to wait must still hear of a failure.
		for c.healthy(ctx) && c.receive(0) {
		}
	}
	c.await(ctx, func() bool { return c.current.open == 0 })
	return c.err
}

// begin numbers and records a call, and reports whether it may go ahead.
func (c *Comm) begin(ctx context.Context, k kind, root int) bool {
	if root < 0 || root >= c.size {
		c.blame(c.rank, "called %s with root %d; members are numbered from 0 to %d", k, root, c.size-1)
	}
	if c.calls%reportEvery == 0 {
		c.awaitCleared(ctx)
	}
	if !c.healthy(ctx) {
		return false
	}
	c.calls++
	c.current = progress{call: newCall(k, root)}
	c.unreported = order.AppendUint32(c.unreported, uint32(c.current.call))
	return true
}

func (c *Comm) overlap() *MemberError {
	return &MemberError{Member: c.rank, Reason: errConcurrent.Error(), cause: errConcurrent}
}
