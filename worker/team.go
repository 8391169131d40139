package worker

import (
	"slices"

	"github.com/farmrun/farmrun/internal/protocol"
	"github.com/farmrun/farmrun/internal/transport"
	"github.com/farmrun/farmrun/worker/internal/taskring"
)

// largeTeamMessage is the size from which a message is worth keeping from one more copy.
const largeTeamMessage = 16 << 10

// A teamInbox holds the messages for a team's member, which runs in the task process of its
// rank's first slot. A message may come before its step, or after. The team's own credits bound
// how many can wait here.
type teamInbox struct {
	step    int // the latest that was assigned, or 0
	waiting []teamMessage
}

// A teamMessage is an encoded protocol.TeamMessage or protocol.Abort.
type teamMessage struct {
	step    int
	encoded []byte
}

// add takes a message, and reports whether it went straight into the member's ring. The ring is
// nil unless the process is there to read the latest step's messages.
func (in *teamInbox) add(m teamMessage, ring *taskring.Ring) bool {
	if m.step == in.step && len(in.waiting) == 0 && ring != nil && ring.WriteFrame(m.encoded, nil) {
		return true
	}
	in.waiting = append(in.waiting, teamMessage{m.step, slices.Clone(m.encoded)})
	return false
}

// deliver writes what it can to the ring, drops the messages of steps that are over, and reports
// whether it wrote any.
func (in *teamInbox) deliver(ring *taskring.Ring, latestIsOver bool) (moved bool) {
	full := ring == nil
	in.waiting = slices.DeleteFunc(in.waiting, func(m teamMessage) bool {
		switch {
		case m.step < in.step || m.step == in.step && latestIsOver:
			return true
		case m.step > in.step || full:
			return false
		}
		full = !ring.WriteFrame(m.encoded, nil)
		moved = moved || !full
		return !full
	})
	return moved
}

// forwardTeamMessages sends on what a member has written, and reports whether there was anything.
// A large message waits in the ring until it can go straight into a packet.
func forwardTeamMessages(ring *taskring.Ring, endpoint *transport.Endpoint) (moved bool) {
	for frame := ring.Frame(); frame != nil; frame = ring.Frame() {
		decoded, _, _ := protocol.Decode(frame)
		m, ok := decoded.(*protocol.TeamMessage)
		switch {
		case !ok || m.To < 0 || m.To+1 >= endpoint.Size(): // a task has overwritten the ring
		case len(frame) < largeTeamMessage:
			endpoint.Send(m.To+1, slices.Clone(frame))
		case endpoint.CanSend(m.To + 1):
			endpoint.SendNow(m.To+1, frame)
		default:
			return moved
		}
		ring.SkipFrame(frame)
		moved = true
	}
	return moved
}
