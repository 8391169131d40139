package scheduler

import (
	"slices"
	"time"

	"github.com/farmrun/farmrun/internal/protocol"
	"github.com/farmrun/farmrun/internal/transport"
)

// A node is a rank of a cluster: the link under its endpoint and, above it, one slot.
type node struct {
	*cluster
	rank     int
	endpoint *transport.Endpoint
	inbox    [][]byte
	loop     alarm
	lastTurn time.Duration

	tasks, finished      []int64
	credit, spent, asked int64
	report               protocol.Report
}

func (n *node) Rank() int               { return n.rank }
func (n *node) Size() int               { return len(n.nodes) }
func (n *node) GrowRing(int) error      { return nil }
func (n *node) Flushed() bool           { return true }
func (n *node) Close() error            { return nil }
func (n *node) Buffer() ([]byte, error) { return n.buffer[:0], nil }
func (n *node) Heard(int)               {}

func (n *node) Send(to int, packet []byte) error {
	if p := (packetInFlight{n.rank, to, slices.Clone(packet)}); n.rank == 0 {
		n.outgoing = append(n.outgoing, p)
		n.cost, n.packets = n.cost+packetTime, n.packets+1
	} else {
		n.deliver(n.lastTurn, p)
	}
	return nil
}

// Poll takes no more than the master's ring, tested twice, can hold.
func (n *node) Poll(receive func([]byte) error) error {
	taken := min(len(n.inbox), 64)
	for _, packet := range n.inbox[:taken] {
		if n.rank == 0 {
			n.cost, n.packets = n.cost+packetTime, n.packets+1
		} else {
			n.lastTurn += packetTime
		}
		if err := receive(packet); err != nil {
			return err
		}
	}
	n.inbox = slices.Delete(n.inbox, 0, taken)
	if len(n.inbox) > 0 {
		n.after(0, func() { n.wake(&n.loop, n.lastTurn) })
	}
	return nil
}

func (n *node) Handle(origin int, b []byte) error {
	m, tail, err := protocol.Decode(b)
	switch m := m.(type) {
	case *protocol.Report:
		return n.receive(origin-1, m, tail)
	case *protocol.Recall:
		kept := max(len(n.tasks)-m.Most, min(len(n.tasks), 1))
		n.report.Returned, n.report.Recalled = append(n.report.Returned, n.tasks[kept:]...), true
		n.tasks = n.tasks[:kept]
	case *protocol.Assign:
		for n.credit = m.Credit; len(tail) > 0; tail = tail[protocol.Size(tail):] {
			n.tasks = append(n.tasks, protocol.KeyOf(tail).Number)
			if len(n.tasks) == 1 {
				n.start()
			}
		}
	}
	return err
}

// aboutASecond varies, so that the workers fall out of step and the relays have little to bundle.
func aboutASecond(task int64) time.Duration {
	return time.Duration((0.9 + 0.2*chance(0, task)) * float64(time.Second))
}

func (n *node) start() {
	n.after(aboutASecond(n.tasks[0]), func() {
		n.finished = append(n.finished, n.tasks[0])
		n.tasks = slices.Delete(n.tasks, 0, 1)
		if len(n.tasks) > 0 {
			n.start()
		}
		n.turn()
	})
}

func (n *node) turn() {
	n.lastTurn = max(n.lastTurn, n.now)
	n.must(n.endpoint.Poll(n))
	var results []byte
	asks := false
	for len(n.finished) > 0 {
		r := protocol.Result{Key: protocol.Key{Number: n.finished[0]}, Took: aboutASecond(n.finished[0]), ParamsBytes: len(threeFloats), Body: threeFloats}
		more := r.Append(results)
		total := n.spent + protocol.Charge(more[len(results):])
		if total > n.credit {
			asks = n.asked <= n.credit
			if asks {
				n.asked = total
			}
			break
		}
		results, n.spent, n.finished = more, total, slices.Delete(n.finished, 0, 1)
	}
	if len(results) > 0 || asks || n.report.Recalled {
		n.report.Wants = n.asked
		n.endpoint.Send(0, append(protocol.Encode(n.report, len(results)), results...))
		n.report = protocol.Report{}
	}
	n.must(n.endpoint.Flush())
}
