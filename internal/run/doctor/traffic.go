package doctor

import (
	"crypto/rand"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math/bits"
	"slices"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/farmrun/farmrun/internal/clock"
	"github.com/farmrun/farmrun/internal/transport"
)

const (
	smallSize     = 64
	broadcastSize = 4 << 20
	// These keep the work of one host bounded, however large the job is.
	bytesPerHost  = 128 << 20
	burstMessages = 100_000
	maxInAllToAll = 64
)

// traffic is one rank's part in the patterns of messages that campaigns make.
type traffic struct {
	messenger
	host string
	// testers are the ranks that test the links: the first of each host, or two of the only one.
	testers []int
}

func newTraffic(endpoint *transport.Endpoint, host string, waitFor func(string)) *traffic {
	return &traffic{messenger: messenger{Endpoint: endpoint, arrived: map[int][][]byte{}, waitFor: waitFor}, host: host}
}

// run goes through the phases from phaseGreet to phaseAllToAll. Only rank 0's reports are whole.
func (t *traffic) run(pass func(report)) error {
	for _, pattern := range []func() report{t.exchangeHosts, t.small, t.large, t.burst, t.broadcast, t.allToAll} {
		start := time.Now()
		r := t.gather(pattern())
		if t.err != nil {
			return t.err
		}
		r.Took = time.Since(start)
		pass(r)
	}
	t.pollUntil(t.Flushed)
	t.waitFor("")
	return t.err
}

// gather adds up the reports on rank 0, and lets no rank go on before all are done.
func (t *traffic) gather(own report) report {
	if t.Rank() > 0 {
		t.sendJSON(0, own)
		// A wait here is for whoever holds rank 0 up, so it is not worth telling.
		t.waitFor("")
		t.pollUntil(func() bool { return len(t.arrived[0]) > 0 })
		t.expect(0, 0)
		return own
	}
	for rank := 1; rank < t.Size(); rank++ {
		var r report
		t.receiveJSON(rank, &r)
		own.Links = append(own.Links, r.Links...)
		own.Messages += r.Messages
	}
	for rank := 1; rank < t.Size(); rank++ {
		t.send(rank, withChecksum(nil))
	}
	return own
}

func (t *traffic) sendJSON(to int, v any) {
	body, _ := json.Marshal(v)
	t.send(to, withChecksum(body))
}

func (t *traffic) receiveJSON(from int, v any) {
	body := t.receive(from)
	if t.err == nil {
		t.err = json.Unmarshal(body, v)
	}
}

// exchangeHosts tells every rank where the others are.
func (t *traffic) exchangeHosts() report {
	hosts := []string{t.host}
	if t.Rank() > 0 {
		t.send(0, withChecksum([]byte(t.host)))
		t.receiveJSON(t.parent(), &hosts)
	}
	for rank := 1; t.Rank() == 0 && rank < t.Size(); rank++ {
		hosts = append(hosts, string(t.receive(rank)))
	}
	for _, child := range t.children() {
		t.sendJSON(child, hosts)
	}
	t.hosts = hosts
	seen := map[string]bool{}
	for rank, host := range hosts {
		if !seen[host] {
			seen[host] = true
			t.testers = append(t.testers, rank)
		}
	}
	if len(t.testers) == 1 && len(hosts) > 1 {
		t.testers = append(t.testers, len(hosts)-1)
	}
	return report{}
}

func (t *traffic) parent() int { return (t.Rank() - 1) / 2 }

func (t *traffic) children() []int {
	return slices.DeleteFunc([]int{2*t.Rank() + 1, 2*t.Rank() + 2}, func(rank int) bool { return rank >= t.Size() })
}

func (t *traffic) small() report { return t.everyPair(smallSize, max(3, min(20, 2000/len(t.testers)))) }

func (t *traffic) large() report {
	return t.everyPair(max(transport.PacketSize, min(2<<20, bytesPerHost/3/len(t.testers))), 3)
}

// everyPair times messages both ways between every two testers. In each round a tester has
// one partner at most, so that pairs do not share a host's link.
func (t *traffic) everyPair(size, tries int) (r report) {
	me := slices.Index(t.testers, t.Rank())
	if me < 0 {
		return r
	}
	message := randomMessage(size)
	for round := 1; round < 1<<bits.Len(uint(len(t.testers)-1)); round++ {
		other := me ^ round
		if other >= len(t.testers) {
			continue
		}
		partner := t.testers[other]
		if other < me {
			t.acknowledge(partner, size)
		}
		r.Links = append(r.Links, link{t.host, t.name(partner), size, t.shortestRoundTrip(partner, message, tries)})
		if other > me {
			t.acknowledge(partner, size)
		}
	}
	return r
}

// shortestRoundTrip takes the shortest try, which says the most of the link and the least of the hosts'
// load. A slow link gets fewer, to leave it time to be named.
func (t *traffic) shortestRoundTrip(partner int, message []byte, tries int) time.Duration {
	var times []time.Duration
	for begun := time.Now(); len(times) == 0 || len(times) < tries && time.Since(begun) < 2*time.Second; {
		start := time.Now()
		t.send(partner, message)
		t.expect(partner, 0)
		times = append(times, time.Since(start))
	}
	t.send(partner, withChecksum(nil))
	return slices.Min(times)
}

// acknowledge answers each message of that size, up to the empty one that ends them.
func (t *traffic) acknowledge(partner, size int) {
	for len(t.receive(partner)) == size {
		t.send(partner, withChecksum(nil))
	}
}

// burst has every rank send to rank 0 as fast as it can, as workers with short tasks do.
func (t *traffic) burst() report {
	each := min(1000, max(10, burstMessages/t.Size()))
	if t.Rank() > 0 {
		for i := range each {
			t.send(0, randomMessage(i))
		}
		return report{Messages: each}
	}
	for rank := 1; rank < t.Size(); rank++ {
		for i := range each {
			t.expect(rank, i)
		}
	}
	return report{}
}

func (t *traffic) broadcast() report {
	var message []byte
	if t.Rank() == 0 {
		message = randomMessage(broadcastSize)
	} else {
		message = withChecksum(t.expect(t.parent(), broadcastSize))
	}
	for _, child := range t.children() {
		t.send(child, message)
	}
	return report{Messages: len(t.children())}
}

// allToAll sends messages of uneven sizes, empty ones included, all at once.
func (t *traffic) allToAll() (r report) {
	members := t.testers
	if t.Size() <= maxInAllToAll {
		members = make([]int, t.Size())
		for rank := range members {
			members[rank] = rank
		}
	}
	if !slices.Contains(members, t.Rank()) {
		return r
	}
	others := slices.DeleteFunc(slices.Clone(members), func(rank int) bool { return rank == t.Rank() })
	size := func(from, to int) int { return (3*from + to) % 5 * (1 << 20 / len(members)) }
	for _, rank := range others {
		t.send(rank, randomMessage(size(t.Rank(), rank)))
	}
	for _, rank := range others {
		t.expect(rank, size(rank, t.Rank()))
	}
	return report{Messages: len(others)}
}

const checksumSize = 8

// A messenger sends and awaits checksummed messages. After its first error every call does
// nothing, so that a pattern of traffic reads straight through.
type messenger struct {
	*transport.Endpoint
	hosts   []string         // by rank, once they are known
	arrived map[int][][]byte // by origin; no rank is more than one phase ahead
	waitFor func(whom string)
	err     error
}

func (m *messenger) Heard(int) {}

func (m *messenger) Handle(origin int, message []byte) error {
	end := len(message) - checksumSize
	if end < 0 || binary.LittleEndian.Uint64(message[end:]) != xxh3.Hash(message[:end]) {
		return fmt.Errorf("a message of %d bytes from %s arrived damaged", len(message), m.name(origin))
	}
	m.arrived[origin] = append(m.arrived[origin], slices.Clone(message[:end]))
	return nil
}

func (m *messenger) name(rank int) string {
	if rank < len(m.hosts) {
		return m.hosts[rank]
	}
	return fmt.Sprint("rank ", rank)
}

func withChecksum(body []byte) []byte {
	return binary.LittleEndian.AppendUint64(slices.Clip(body), xxh3.Hash(body))
}

// randomMessage returns n bytes that no link can compress, and their checksum.
func randomMessage(n int) []byte {
	body := make([]byte, n)
	_, _ = rand.Read(body) // it never fails
	return withChecksum(body)
}

func (m *messenger) send(to int, message []byte) {
	if m.err == nil {
		m.waitFor(m.name(to)) // some libraries block while they connect
		m.Send(to, message)
		_, m.err = m.Flush()
	}
}

func (m *messenger) receive(from int) []byte {
	m.waitFor(m.name(from))
	m.pollUntil(func() bool { return len(m.arrived[from]) > 0 })
	if m.err != nil {
		return nil
	}
	body := m.arrived[from][0]
	m.arrived[from] = m.arrived[from][1:]
	return body
}

// expect receives a message whose length is known, so that one out of order shows.
func (m *messenger) expect(from, n int) []byte {
	body := m.receive(from)
	if m.err == nil && len(body) != n {
		m.err = fmt.Errorf("a message from %s has %d bytes in place of %d", m.name(from), len(body), n)
	}
	return body
}

func (m *messenger) pollUntil(done func() bool) {
	for last := time.Now(); m.err == nil && !done(); {
		var got, sent bool
		got, m.err = m.Poll(m)
		if m.err == nil {
			sent, m.err = m.Flush()
		}
		if got || sent {
			last = time.Now()
		} else {
			// Longer naps would be taken for a slow link.
			time.Sleep(min(clock.Nap(time.Since(last), 0), time.Millisecond))
		}
	}
}
