package scheduler

import (
	"fmt"
	"runtime"
	"slices"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/farmrun/farmrun/internal/clock"
	"github.com/farmrun/farmrun/internal/protocol"
	"github.com/farmrun/farmrun/internal/transport"
	"github.com/farmrun/farmrun/internal/value"
)

// At scale every rank is a real transport endpoint that exchanges real messages. Each turn of
// the master takes the CPU time that it really took, plus what is stated here.
const (
	ranksPerHost = 128
	tasksEach    = 40

	packetTime = 5 * us  // to send or receive one: a whole round trip of bare MPI, at its slowest
	recordTime = us      // to make a task's parameters and identity, and to queue its record
	wireTime   = 50 * us // for a packet to cross the network
)

var threeFloats = value.Value(append([]byte{0x93}, slices.Repeat([]byte{0xcb, 0, 0, 0, 0, 0, 0, 0, 0}, 3)...))

// BenchmarkHundredThousandWorkers simulates one-second tasks with a store that takes 500,000
// rows a second. Efficiency is the ideal time over the time until the last commit.
func BenchmarkHundredThousandWorkers(b *testing.B) {
	for b.Loop() {
		c := simulateCluster(b, 100_000, DefaultQueue(100_000), transport.DefaultFanout(100_001))
		tasks := float64(c.stored)
		b.ReportMetric(c.efficiency(), "efficiency")
		b.ReportMetric(float64(c.masterTime)/float64(c.now), "master-load")
		b.ReportMetric(float64(c.storeTime)/float64(c.now), "store-load")
		b.ReportMetric(float64(c.masterTime)/tasks, "master-ns/task")
		b.ReportMetric(float64(c.messages)/tasks, "messages/task")
		b.ReportMetric(float64(c.packets)/tasks, "packets/task")
	}
}

func TestDefaultQueueLetsEverySlotReserveTwoResults(t *testing.T) {
	for _, slots := range []int{1, 1000, 100_000, 1_000_000} {
		s := New(Config{Slots: make([]Place, slots), Queue: DefaultQueue(slots)})
		s.estimate.observe(time.Second, 800)
		if need := s.shortfall(&s.slots[0], 2); need != 2*s.estimate.reservation() {
			t.Errorf("each of %d slots may reserve %d bytes, and a result needs %d", slots, need, s.estimate.reservation())
		}
	}
}

func TestRelaysCarryAWholeCampaign(t *testing.T) {
	c := simulateCluster(t, 300, 64*mib, 8)
	if c.stored != 300*tasksEach || len(c.senders) > 8 {
		t.Errorf("%d results were stored, and the master had packets from %d ranks", c.stored, len(c.senders))
	}
}

type cluster struct {
	timeline
	t      testing.TB
	s      *Scheduler
	queue  int64
	nodes  []node
	buffer []byte

	cost                  time.Duration    // of the master's turn so far, beyond its CPU time
	outgoing              []packetInFlight // what it has sent in this turn
	batch                 tally
	writer                alarm
	committing            bool
	stored                int64
	work                  time.Duration
	masterTime, storeTime time.Duration
	messages, packets     int64
	senders               map[int]bool
}

type tally struct{ rows, charge int64 }

type packetInFlight struct {
	from, to int
	packet   []byte
}

func simulateCluster(t testing.TB, workers int, queue int64, fanout int) *cluster {
	runtime.LockOSThread() // for threadTime
	defer runtime.UnlockOSThread()
	c := &cluster{t: t, queue: queue, nodes: make([]node, workers+1), buffer: make([]byte, transport.PacketSize), senders: map[int]bool{}}
	hosts, cfg := make([]int, workers+1), Config{Queue: queue}
	for rank := range c.nodes {
		n := &c.nodes[rank]
		*n = node{cluster: c, rank: rank, endpoint: transport.New(n)}
		n.loop.fire, hosts[rank] = n.turn, rank/ranksPerHost
		if rank > 0 {
			cfg.Slots = append(cfg.Slots, Place{Rank: rank, Host: hosts[rank]})
		}
	}
	c.route(transport.Parents(hosts, fanout))
	c.s, c.nodes[0].loop.fire, c.writer.fire = New(cfg), c.turnMaster, c.commit
	for slot := range workers {
		c.s.Join(slot)
	}
	c.s.Add(int64(workers) * tasksEach)
	for c.turnMaster(); !c.s.Settled() || c.s.Queued() > 0; c.advance() {
		if len(c.heap) == 0 {
			t.Fatalf("nothing is left to happen at %v, with %d results stored", c.now, c.stored)
		}
	}
	return c
}

func (c *cluster) route(parent []int) {
	routes := make([]map[int]int, len(parent))
	for rank := range routes {
		routes[rank] = map[int]int{0: parent[rank]}
	}
	for rank := range routes {
		for hop := rank; hop != 0; hop = parent[hop] {
			routes[parent[hop]][rank] = hop
		}
		c.nodes[rank].endpoint.SetRoutes(routes[rank])
	}
}

func (c *cluster) efficiency() float64 {
	return float64(c.work) / float64(len(c.nodes)-1) / float64(c.now)
}

func (c *cluster) must(_ bool, err error) {
	if err != nil {
		c.t.Fatal(err)
	}
}

func threadTime() time.Duration {
	var t unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &t) // fails only for an unknown clock
	return time.Duration(t.Nano())
}

// turnMaster sends nothing before the turn's end, and starts no other turn until then.
func (c *cluster) turnMaster() {
	m, start := &c.nodes[0], threadTime()
	c.cost = 0
	c.must(m.endpoint.Poll(m))
	for _, e := range c.s.Step(c.now) {
		c.apply(&e)
	}
	c.must(m.endpoint.Flush())
	c.cost += threadTime() - start
	c.masterTime += c.cost
	m.lastTurn = c.now + c.cost
	for _, p := range c.outgoing {
		c.deliver(m.lastTurn, p)
	}
	c.outgoing = c.outgoing[:0]
	if c.s.Waiters() > 0 || c.s.Settled() || c.batch.charge >= c.queue/4 {
		c.commit()
	} else if c.batch.rows > 0 {
		c.wake(&c.writer, c.now+linger)
	}
}

func (c *cluster) apply(e *Effect) {
	c.messages++
	if e.Kind == Recall {
		c.nodes[0].endpoint.Send(e.Slot+1, protocol.Encode(protocol.Recall{Most: e.Most}, 0))
		return
	}
	b := protocol.Encode(protocol.Assign{Credit: e.Credit, Mean: c.s.Mean()}, len(e.Tasks)*(protocol.TaskHeader+len(threeFloats)))
	for _, number := range e.Tasks {
		b = (&protocol.Task{Key: protocol.Key{Number: number}, Attempt: 1, Params: threeFloats}).Append(b)
	}
	c.nodes[0].endpoint.Send(e.Slot+1, b)
}

func (c *cluster) receive(slot int, report *protocol.Report, results []byte) (err error) {
	c.messages++
	for len(results) > 0 {
		var entry []byte
		entry, results, err = protocol.Split(results, protocol.ResultHeader)
		if err != nil {
			return err
		}
		var r protocol.Result
		r.Read(entry)
		if c.s.Succeeded(slot, r.Number, r.Took, protocol.Charge(entry)) != 1 {
			return fmt.Errorf("task %d came twice", r.Number)
		}
		c.batch = tally{c.batch.rows + 1, c.batch.charge + protocol.Charge(entry)}
		c.cost, c.work = c.cost+recordTime, c.work+r.Took
	}
	for _, number := range report.Returned {
		c.s.Returned(slot, number)
	}
	if report.Recalled {
		c.s.Answered(slot)
	}
	c.s.Reported(slot, report.Wants)
	return nil
}

func (c *cluster) commit() {
	if c.committing || c.batch.rows == 0 {
		return
	}
	batch := c.batch
	took := commitTime + time.Duration(batch.rows)*time.Second/500_000
	c.batch, c.committing = tally{}, true
	c.storeTime += took - commitTime
	c.after(took, func() {
		c.s.Stored(batch.charge)
		c.stored, c.committing = c.stored+batch.rows, false
		c.wake(&c.nodes[0].loop, max(c.now, c.nodes[0].lastTurn))
	})
}

// deliver lets a packet wait for the end of its receiver's nap.
func (c *cluster) deliver(sent time.Duration, p packetInFlight) {
	c.at(sent+wireTime, func() {
		n := &c.nodes[p.to]
		n.inbox = append(n.inbox, p.packet)
		if p.to == 0 {
			c.senders[p.from] = true
		}
		c.wake(&n.loop, max(c.now+clock.Nap(c.now-n.lastTurn, 0), n.lastTurn))
	})
}
