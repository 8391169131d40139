package main

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"time"

	"github.com/farmrun/farmrun/farm"
)

var (
	broadcastStep = farm.Team("broadcast", timed(func(ctx context.Context, comm *farm.Comm, data []byte) ([]byte, error) {
		return comm.Broadcast(ctx, 0, data)
	}))
	exchangeStep = farm.Team("exchange", timed(exchange))
	shareTask    = farm.Func("share", func(ctx context.Context, p amount) (span, error) {
		data := farm.Shared(ctx, "block")
		return span{Ended: time.Now()}, checkBlock(data, p.N)
	})
)

// word differs for each offset, so that a chunk in the wrong place shows.
func word(offset int) uint64 { return uint64(offset+1) * 0x9e3779b97f4a7c15 }

func newBlock(n int) []byte {
	data := make([]byte, n+8)
	for at := 0; at < n; at += 8 {
		binary.LittleEndian.PutUint64(data[at:], word(at))
	}
	return data[:n]
}

func checkBlock(data []byte, n int) error {
	at := 0
	for at+8 <= len(data) && binary.LittleEndian.Uint64(data[at:]) == word(at) {
		at += 8
	}
	if len(data) != n || !bytes.HasPrefix(binary.LittleEndian.AppendUint64(nil, word(at)), data[at:]) {
		return farm.Permanent(fmt.Errorf("of %d bytes %d arrived, and the first %d are right", n, len(data), at))
	}
	return nil
}

// A span is when a transfer began and ended for one member. All are on one host, with one clock.
type span struct {
	Began time.Time `json:"began"`
	Ended time.Time `json:"ended"`
}

func untilLast(began time.Time, spans []span) (seconds float64) {
	for _, s := range spans {
		seconds = max(seconds, s.Ended.Sub(began).Seconds())
	}
	return seconds
}

// A transfer takes member 0's data to every member.
type transfer func(ctx context.Context, comm *farm.Comm, data []byte) ([]byte, error)

// timed leaves the making and the checking of the block out of the span.
func timed(send transfer) func(context.Context, *farm.Comm, amount) (span, error) {
	return func(ctx context.Context, comm *farm.Comm, p amount) (s span, err error) {
		var data []byte
		if comm.Rank() == 0 {
			data = newBlock(p.N)
		}
		if err := barrier(ctx, comm); err != nil {
			return s, err
		}
		s.Began = time.Now()
		data, err = send(ctx, comm, data)
		if err != nil {
			return s, err
		}
		s.Ended = time.Now()
		if err := barrier(ctx, comm); err != nil {
			return s, err
		}
		return s, checkBlock(data, p.N)
	}
}

func barrier(ctx context.Context, comm *farm.Comm) error {
	_, err := comm.Exchange(ctx, make([][]byte, comm.Size()))
	return err
}

func exchange(ctx context.Context, comm *farm.Comm, data []byte) ([]byte, error) {
	out := make([][]byte, comm.Size())
	for i := 1; i < len(out); i++ {
		out[i] = data
	}
	in, err := comm.Exchange(ctx, out)
	if err != nil || comm.Rank() == 0 {
		return data, err
	}
	return in[0], nil
}

func move(step *farm.TeamStep[amount, span]) work {
	return func(ctx context.Context, c *farm.Campaign, n int) (float64, error) {
		spans, err := step.Run(ctx, c, amount{n})
		if err != nil {
			return 0, err
		}
		return untilLast(spans[0].Began, spans), nil
	}
}

func share(ctx context.Context, c *farm.Campaign, n int) (float64, error) {
	data := newBlock(n)
	began := time.Now()
	if err := c.Share(ctx, "block", data); err != nil {
		return 0, err
	}
	spans, err := shareTask.Map(ctx, c, []amount{{n}, {n}})
	return untilLast(began, spans), err
}
