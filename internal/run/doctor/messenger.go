package doctor

import (
	"crypto/rand"
	"encoding/binary"
	"fmt"
	"slices"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/farmrun/farmrun/internal/clock"
	"github.com/farmrun/farmrun/internal/transport"
)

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
