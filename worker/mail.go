package worker

import (
	"encoding/binary"
	"errors"
	"slices"
	"time"

	"github.com/farmrun/farmrun/internal/clock"
	"github.com/farmrun/farmrun/internal/protocol"
	"github.com/farmrun/farmrun/internal/task/team"
	"github.com/farmrun/farmrun/worker/internal/lane"
)

// A team's member runs in the task process of its rank's first slot, as a task whose number
// is that of the step: -1, -2 and so on. The rank carries its letters, and the team's own
// credits bound how many can wait here.
//
// A letter to the process starts with its sender's rank and its step; one from the process
// with the rank that it is for. One from the master aborts the step.
const (
	inboundHeader  = 12
	outboundHeader = 4
	largeLetter    = 16 << 10
)

var le = binary.LittleEndian

// mail is the letters that the rank holds for its process.
type mail struct {
	letters [][]byte
	step    int64 // the latest that was assigned
}

func letterStep(letter []byte) int64 { return int64(le.Uint64(letter[4:])) }

// inStep reports whether the process is there to read the current step's letters.
func (s *slot) inStep() bool {
	return s.fed > 0 && s.first() == s.step && s.step < 0 && !s.process.dismissed
}

// post takes a letter for the process. It may come before its step, or after.
func (s *slot) post(from int, step int64, body []byte) {
	var head [inboundHeader]byte
	le.PutUint32(head[:], uint32(from))
	le.PutUint64(head[4:], uint64(step))
	if step == s.step && len(s.letters) == 0 && s.inStep() && postLetter(&s.process.lane.Inbox, head[:], body) {
		s.process.wake()
	} else {
		s.letters = append(s.letters, slices.Concat(head[:], body))
	}
}

// carryMail moves letters both ways, and reports whether there were any.
func (s *slot) carryMail() (moved bool) {
	full := false
	s.letters = slices.DeleteFunc(s.letters, func(letter []byte) bool {
		switch step := letterStep(letter); {
		case step > s.step || step == s.step && s.held == 0:
			return true // that step is over
		case step < s.step || full || !s.inStep():
			return false
		}
		full = !postLetter(&s.process.lane.Inbox, letter, nil)
		moved = moved || !full
		return !full
	})
	for s.process != nil && s.sendLetter(&s.process.lane.Outbox) {
		moved = true
	}
	return moved
}

// sendLetter passes the process's next letter on, and reports whether it did. A large one
// waits in the ring until it can go straight into a packet.
func (s *slot) sendLetter(ring *lane.Ring) bool {
	if next := ring.Peek(); len(next) >= largeLetter {
		size, to := int(le.Uint32(next)), int(le.Uint32(next[letterHeader:]))
		if end := letterHeader + size; size >= largeLetter && end <= len(next) && s.isMember(to) {
			if !s.Endpoint.Open(to) {
				return false
			}
			s.Endpoint.Lend(to, next[letterHeader+outboundHeader:end])
			ring.Skip(end)
			return true
		}
	}
	size, ok := letterSize(ring)
	if !ok || size <= outboundHeader || size > ring.Len() {
		return false
	}
	letter := ring.Take(nil, size)
	if to := int(le.Uint32(letter)); s.isMember(to) {
		s.Endpoint.Send(to, letter[outboundHeader:])
	}
	return true
}

func (s *slot) isMember(rank int) bool { return rank > master && rank < s.Endpoint.Size() }

// A post is a member's team.Transport. Member i is rank i+1.
type post struct {
	*child
	step   int64
	head   []byte // of each outbound letter
	unread int    // the size of the letter that the member is reading in place
	spare  []byte // holds a letter that wraps round the ring
	err    error
}

var errDismissed = errors.New("the run is stopping")

func (c *child) newPost(step int64) *post {
	return &post{child: c, step: step, head: append(make([]byte, outboundHeader), protocol.Encode(protocol.Letter{Step: step}, 0)...)}
}

func (p *post) Send(to int, head, body []byte) error {
	le.PutUint32(p.head, uint32(to+1))
	whole := append(p.head, head...)
	p.head = whole[:len(p.head)]
	sent := func() bool { return postLetter(&p.lane.Outbox, whole, body) }
	for !p.spin(sent) && !p.nap(sent, time.Hour) {
		if p.err != nil {
			return p.err
		}
	}
	clock.WakeFile(p.rope)
	return nil
}

// spin polls for a while: the answer to a letter often comes sooner than a thread could wake.
func (p *post) spin(done func() bool) bool {
	for start := time.Now(); !done(); clock.Yield() {
		if p.crowded || time.Since(start) > 2*clock.Spin {
			return false
		}
	}
	return true
}

func (p *post) Receive(patience time.Duration) (from int, letter []byte, err error) {
	inbox := &p.lane.Inbox
	arrived := func() bool { return inbox.Len() > 0 }
	for p.err == nil {
		if p.release(); !arrived() && (patience == 0 || !p.spin(arrived) && !p.nap(arrived, patience)) {
			break
		}
		letter = p.next()
		sender, body := int(le.Uint32(letter)), letter[inboundHeader:]
		switch {
		case letterStep(letter) != p.step:
		case sender != master:
			return sender - 1, body, nil
		default:
			p.err = &team.MemberError{Member: int(le.Uint32(body)), Reason: string(body[4:])}
		}
	}
	return 0, nil, p.err
}

func (p *post) nap(done func() bool, d time.Duration) bool {
	ok, alive := p.sleep(done, d)
	if !alive {
		p.err = errDismissed
	}
	return ok
}

func (p *post) next() []byte {
	inbox := &p.lane.Inbox
	size, _ := letterSize(inbox)
	if piece := inbox.Peek(); len(piece) >= size {
		p.unread = size
		return piece[:size]
	}
	p.spare = inbox.Take(p.spare[:0], size)
	return p.spare
}

// release frees the last letter's room.
func (p *post) release() {
	p.lane.Inbox.Skip(p.unread)
	p.unread = 0
}
