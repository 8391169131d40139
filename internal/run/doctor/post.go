package doctor

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/farmrun/farmrun/internal/clock"
	"github.com/farmrun/farmrun/internal/transport"
)

const checksumSize = 8

// A post sends and awaits checksummed messages. After its first error every call does
// nothing, so that a pattern of traffic reads straight through.
type post struct {
	*transport.Endpoint
	hosts   []string         // by rank, once they are known
	arrived map[int][][]byte // by origin; no rank is more than one stage ahead
	waitFor func(whom string)
	err     error
}

func (p *post) Heard(int) {}

func (p *post) Handle(origin int, message []byte) error {
	body, ok := unseal(message)
	if !ok {
		return fmt.Errorf("a message of %d bytes from %s arrived damaged", len(message), p.name(origin))
	}
	p.arrived[origin] = append(p.arrived[origin], slices.Clone(body))
	return nil
}

func (p *post) name(rank int) string {
	if rank < len(p.hosts) {
		return p.hosts[rank]
	}
	return fmt.Sprint("rank ", rank)
}

func seal(body []byte) []byte {
	return binary.LittleEndian.AppendUint64(slices.Clip(body), xxh3.Hash(body))
}

func unseal(message []byte) (body []byte, ok bool) {
	end := len(message) - checksumSize
	if end < 0 {
		return nil, false
	}
	return message[:end], binary.LittleEndian.Uint64(message[end:]) == xxh3.Hash(message[:end])
}

// noise returns a sealed message with a body of n bytes that no link can compress.
func noise(n int) []byte {
	var seed [32]byte
	binary.LittleEndian.PutUint64(seed[:], rand.Uint64())
	body := make([]byte, n)
	_, _ = rand.NewChaCha8(seed).Read(body) // it never fails
	return seal(body)
}

func (p *post) send(to int, sealed []byte) {
	if p.err == nil {
		p.waitFor(p.name(to)) // some libraries block while they connect
		p.Send(to, sealed)
		_, p.err = p.Flush()
	}
}

func (p *post) receive(from int) []byte {
	p.waitFor(p.name(from))
	if p.until(func() bool { return len(p.arrived[from]) > 0 }); p.err != nil {
		return nil
	}
	body := p.arrived[from][0]
	p.arrived[from] = p.arrived[from][1:]
	return body
}

// expect receives a message whose length is known, so that one out of order shows.
func (p *post) expect(from, n int) []byte {
	body := p.receive(from)
	if p.err == nil && len(body) != n {
		p.err = fmt.Errorf("a message from %s has %d bytes in place of %d", p.name(from), len(body), n)
	}
	return body
}

func (p *post) until(done func() bool) {
	for last := time.Now(); p.err == nil && !done(); {
		var got, sent bool
		if got, p.err = p.Poll(p); p.err == nil {
			sent, p.err = p.Flush()
		}
		if got || sent {
			last = time.Now()
		} else {
			// Longer naps would be taken for a slow link.
			time.Sleep(min(clock.Nap(time.Since(last), 0, false), time.Millisecond))
		}
	}
}
