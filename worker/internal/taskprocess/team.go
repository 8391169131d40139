package taskprocess

import (
	"errors"
	"time"

	"github.com/farmrun/farmrun/internal/clock"
	"github.com/farmrun/farmrun/internal/protocol"
	"github.com/farmrun/farmrun/internal/task/team"
)

var errDismissed = errors.New("the run is stopping")

// A teamTransport carries one member's messages of one step, by way of its rank.
type teamTransport struct {
	rank         *rankLink
	step, member int
	frame        []byte // that the member is reading in place
	err          error
}

// Send is part of team.Transport.
func (t *teamTransport) Send(to int, head, body []byte) error {
	head = append(protocol.Encode(protocol.TeamMessage{Step: t.step, From: t.member, To: to}, len(head)), head...)
	sent := func() bool { return t.rank.Outbox.WriteFrame(head, body) }
	for !t.wait(sent, time.Hour) {
		if t.err != nil {
			return t.err
		}
	}
	clock.WakeFile(t.rank.wakeRank)
	return nil
}

// Receive is part of team.Transport.
func (t *teamTransport) Receive(patience time.Duration) (from int, message []byte, err error) {
	arrived := func() bool { return t.rank.Inbox.Len() > 0 }
	for t.err == nil {
		t.release()
		if !arrived() && (patience == 0 || !t.wait(arrived, patience)) {
			break
		}
		t.frame = t.rank.Inbox.Frame()
		m, tail, err := protocol.Decode(t.frame)
		t.err = err
		switch m := m.(type) {
		case *protocol.TeamMessage:
			if m.Step == t.step {
				return m.From, tail, nil
			}
		case *protocol.Abort:
			if m.Step == t.step {
				t.err = &team.MemberError{Member: m.Member, Reason: m.Reason}
			}
		}
	}
	return 0, nil, t.err
}

// wait reports whether done within d. It first polls for a while, since the answer to a message
// often comes sooner than a thread could wake.
func (t *teamTransport) wait(done func() bool, d time.Duration) bool {
	for start := time.Now(); !done(); clock.Yield() {
		if time.Since(start) > 2*clock.Spin {
			ok, wanted := t.rank.sleep(done, d)
			if !wanted {
				t.err = errDismissed
			}
			return ok
		}
	}
	return true
}

// release frees the last message's room.
func (t *teamTransport) release() {
	if t.frame != nil {
		t.rank.Inbox.SkipFrame(t.frame)
		t.frame = nil
	}
}
