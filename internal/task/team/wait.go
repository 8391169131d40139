package team

import (
	"context"
	"fmt"
	"strings"
	"time"
)

const (
	// nap is the longest wait between two looks at the context.
	nap = 40 * time.Millisecond
	// patience is how many naps without a letter make a member report its calls.
	patience = 5
	// smallTeam is the size up to which a member tells all others of a failure itself.
	smallTeam = 32
)

// await handles letters until done or an error.
func (c *Comm) await(ctx context.Context, done func() bool) {
	for naps := 0; !done() && c.healthy(ctx); {
		if c.receive(nap) {
			naps = 0
		} else if naps++; naps == patience {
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

// receive handles one letter, and reports whether there was one.
func (c *Comm) receive(wait time.Duration) bool {
	from, raw, err := c.post.Receive(wait)
	switch {
	case err != nil:
		c.err = err
	case raw == nil:
	case from < 0 || from >= c.size || from == c.rank:
		c.blame(c.rank, "got a letter from member %d, which is not another of the team's %d", from, c.size)
	default:
		c.handle(from, raw)
		return true
	}
	return false
}

func (c *Comm) handle(from int, raw []byte) {
	l, err := decode(raw)
	switch {
	case err != nil:
		c.blame(from, "sent member %d a damaged letter: %v", c.rank, err)
	case l.tag == tagChunk:
		c.arrive(from, &l)
		c.refund(from, l.credit)
	case l.tag == tagCredit:
		c.refund(from, l.credit)
	case l.tag == tagReport && c.rank == auditor:
		c.hear(from, l.body)
	case l.tag == tagCleared && from == auditor && l.number == c.calls:
		c.cleared = l.number
	case l.tag == tagFailure && int(l.member) < c.size:
		c.fail(&MemberError{Member: int(l.member), Reason: string(l.body)})
	default:
		c.blame(from, "sent member %d a letter out of place (tag %d)", c.rank, l.tag)
	}
}

func (c *Comm) send(to int, l *letter) {
	if c.err == nil {
		c.err = c.post.Send(to, l.appendHead(c.head[:0]), l.body)
	}
}

func (c *Comm) blame(member int, format string, args ...any) {
	c.fail(&MemberError{Member: member, Reason: fmt.Sprintf(format, args...)})
}

// fail makes e the step's error, unless it has one, and passes it on. In a large team each
// member tells only those a power of two away: when all fail at once, telling all would take
// a million letters for a thousand members.
func (c *Comm) fail(e *MemberError) {
	if c.err != nil {
		return
	}
	c.err = e
	reason := e.Reason
	if len(reason) > maxReason {
		reason = strings.ToValidUTF8(reason[:maxReason-3], "") + "..."
	}
	l := letter{tag: tagFailure, member: uint32(e.Member), body: []byte(reason)}
	head := l.appendHead(nil)
	for ahead := 1; ahead < c.size; ahead++ {
		if behind := c.size - ahead; c.size <= smallTeam || ahead&(ahead-1) == 0 || behind&(behind-1) == 0 {
			// A post that fails has ended the step for all, and e says more than its error.
			_ = c.post.Send((c.rank+ahead)%c.size, head, l.body)
		}
	}
}
