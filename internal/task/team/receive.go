package team

import (
	"context"
	"fmt"
	"strings"
	"time"
)

const (
	// pollInterval is the longest wait between two looks at the context.
	pollInterval = 40 * time.Millisecond
	// pollsBeforeReport is how many polls without a message make a member report its calls.
	pollsBeforeReport = 5
	// smallTeam is the size up to which a member tells all others of a failure itself.
	smallTeam = 32
)

// await handles messages until done or an error.
func (c *Comm) await(ctx context.Context, done func() bool) {
	idlePolls := 0
	for !done() && c.healthy(ctx) {
		received := c.receive(pollInterval)
		if received {
			idlePolls = 0
			continue
		}
		idlePolls++
		if idlePolls == pollsBeforeReport {
			c.report()
		}
	}
}

// healthy reports whether the step can go on, and fails it when this member cannot.
func (c *Comm) healthy(ctx context.Context) bool {
	if c.overlapped.Load() {
		c.fail(c.overlap())
	}
	if err := ctx.Err(); err != nil {
		c.fail(&MemberError{Member: c.rank, Reason: "was stopped: " + context.Cause(ctx).Error(), cause: err})
	}
	return c.err == nil
}

// receive handles one message, and reports whether there was one.
func (c *Comm) receive(wait time.Duration) bool {
	from, raw, err := c.transport.Receive(wait)
	switch {
	case err != nil:
		c.err = err
	case raw == nil:
	case from < 0 || from >= c.size || from == c.rank:
		c.blame(c.rank, "got a message from member %d, which is not another of the team's %d", from, c.size)
	default:
		c.handle(from, raw)
		return true
	}
	return false
}

func (c *Comm) handle(from int, raw []byte) {
	msg, err := decode(raw)
	switch {
	case err != nil:
		c.blame(from, "sent member %d a damaged message: %v", c.rank, err)
	case msg.tag == tagChunk:
		c.receiveChunk(from, &msg)
		c.addCredit(from, msg.credit)
	case msg.tag == tagCredit:
		c.addCredit(from, msg.credit)
	case msg.tag == tagReport && c.rank == auditor:
		c.recordReport(from, msg.body)
	case msg.tag == tagCleared && from == auditor && msg.number == c.calls:
		c.cleared = msg.number
	case msg.tag == tagFailure && int(msg.member) < c.size:
		c.fail(&MemberError{Member: int(msg.member), Reason: string(msg.body)})
	default:
		c.blame(from, "sent member %d a message out of place (tag %d)", c.rank, msg.tag)
	}
}

func (c *Comm) send(to int, msg *message) {
	if c.err == nil {
		c.err = c.transport.Send(to, msg.appendHead(c.head[:0]), msg.body)
	}
}

func (c *Comm) blame(member int, format string, args ...any) {
	c.fail(&MemberError{Member: member, Reason: fmt.Sprintf(format, args...)})
}

// fail makes e the step's error, unless it has one, and passes it on. In a large team each
// member tells only those a power of two away: when all fail at once, telling all would take
// a million messages for a thousand members.
func (c *Comm) fail(e *MemberError) {
	if c.err != nil {
		return
	}
	c.err = e
	reason := e.Reason
	if len(reason) > maxReason {
		reason = strings.ToValidUTF8(reason[:maxReason-3], "") + "..."
	}
	msg := message{tag: tagFailure, member: uint32(e.Member), body: []byte(reason)}
	head := msg.appendHead(nil)
	for ahead := 1; ahead < c.size; ahead++ {
		if behind := c.size - ahead; c.size <= smallTeam || ahead&(ahead-1) == 0 || behind&(behind-1) == 0 {
			// A transport that fails has ended the step for all, and e says more than its error.
			_ = c.transport.Send((c.rank+ahead)%c.size, head, msg.body)
		}
	}
}
