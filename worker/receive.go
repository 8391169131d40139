package worker

import (
	"time"

	"github.com/farmrun/farmrun/internal/clock"
	"github.com/farmrun/farmrun/internal/protocol"
)

// Heard is part of transport.Handler.
func (w *worker) Heard(origin int) {
	if origin == protocol.MasterRank {
		w.heardAt = w.now
	}
}

// Handle is part of transport.Handler.
func (w *worker) Handle(origin int, encoded []byte) error {
	m, tail, err := protocol.Decode(encoded)
	if err != nil {
		return err
	}
	switch m := m.(type) {
	case *protocol.Setup:
		if err := w.setUp(m); err != nil {
			w.fault(err)
		}
	case *protocol.Assign:
		if m.Slot < 0 || m.Slot >= len(w.slots) {
			return protocol.ErrMalformed
		}
		return w.slots[m.Slot].accept(m, tail)
	case *protocol.Recall:
		if m.Slot < 0 || m.Slot >= len(w.slots) {
			return protocol.ErrMalformed
		}
		w.slots[m.Slot].recall(m.Most)
	case *protocol.Halt:
		w.halt(m.Within)
	case *protocol.Reset:
		for _, s := range w.slots {
			s.reset()
		}
		w.owesReady = true
	case *protocol.Stop:
		w.stopping, w.more = true, m.More
		w.Endpoint.BypassRelays() // the relays are stopping too
		w.halt(clock.Kill)
	case *protocol.TeamMessage:
		w.passToMember(teamMessage{m.Step, encoded})
	case *protocol.Abort:
		w.passToMember(teamMessage{m.Step, encoded})
	default:
		w.distributor.Handle(origin, m, tail)
	}
	return nil
}

func (w *worker) passToMember(m teamMessage) {
	if len(w.slots) > 0 {
		w.slots[0].passToMember(m)
	}
}

func (w *worker) halt(within time.Duration) {
	for _, s := range w.slots {
		s.halt(w.now + within)
	}
}

func (w *worker) setUp(setup *protocol.Setup) error {
	w.setup = setup
	routes := map[int]int{}
	for _, route := range setup.Routes {
		routes[route.To] = route.Via
	}
	w.Endpoint.SetRoutes(routes)
	for i := range setup.Slots {
		s, err := newSlot(&w.Rank, setup, i)
		if err != nil {
			return err
		}
		w.slots = append(w.slots, s)
		if setup.StartNow {
			if err := s.start(w.now); err != nil {
				return err
			}
		}
	}
	w.owesReady = true
	return nil
}
