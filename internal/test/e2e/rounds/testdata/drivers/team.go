package main

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"os"
	"syscall"
	"time"

	"github.com/farmrun/farmrun/farm"
)

var le = binary.LittleEndian

// pattern returns bytes that differ by seed and by place.
func pattern(seed, size int) []byte {
	b, source := make([]byte, size+8), rand.NewPCG(uint64(seed), 0)
	for i := 0; i < size; i += 8 {
		le.PutUint64(b[i:], source.Uint64())
	}
	return b[:size]
}

// floodStep deals 26 terms among the members. Each round's state comes from all the terms of
// the round before, so it is the same for any team only if no message is lost or swapped.
var floodStep = farm.Team("flood", func(ctx context.Context, comm *farm.Comm, rounds int) (uint64, error) {
	const terms = 26
	state, block := uint64(1), make([]byte, 8*terms)
	for range rounds {
		got, err := comm.Broadcast(ctx, 0, le.AppendUint64(nil, state))
		if err != nil {
			return 0, err
		}
		for i := comm.Rank(); i < terms; i += comm.Size() {
			le.PutUint64(block[8*i:], rand.NewPCG(le.Uint64(got), uint64(i)).Uint64())
		}
		blocks, err := comm.Gather(ctx, 0, block)
		if err != nil {
			return 0, err
		}
		for i := 0; i < terms && blocks != nil; i++ {
			state = 31*state + le.Uint64(blocks[i%comm.Size()][8*i:])
		}
	}
	return state, nil
})

func flood(ctx context.Context, c *farm.Campaign, s settings) error {
	states, err := floodStep.Run(ctx, c, s.N)
	if err == nil {
		fmt.Println(states[0])
	}
	return err
}

// exchangeStep returns how many blocks arrived as they were sent. In five turns every pair of
// members has each size, and in one more all blocks are empty.
var exchangeStep = farm.Team("exchange", func(ctx context.Context, comm *farm.Comm, large int) (whole int, _ error) {
	for turn := range 6 {
		block := func(from, to int) []byte {
			if turn == 5 {
				return nil
			}
			return pattern(100*turn+10*from+to, []int{0, large + from, 1, 0, 70_001}[(turn+2*from+to)%5])
		}
		out := make([][]byte, comm.Size())
		for to := range out {
			out[to] = block(comm.Rank(), to)
		}
		in, err := comm.Exchange(ctx, out)
		if err != nil {
			return 0, err
		}
		for from, got := range in {
			if bytes.Equal(got, block(from, comm.Rank())) {
				whole++
			}
		}
	}
	return whole, nil
})

func exchange(ctx context.Context, c *farm.Campaign, s settings) error {
	return show(exchangeStep.Run(ctx, c, s.N))
}

// broadcastStep returns from how many roots the data arrived as it was sent.
var broadcastStep = farm.Team("broadcast", func(ctx context.Context, comm *farm.Comm, size int) (whole int, _ error) {
	for root := range comm.Size() {
		want, data := pattern(root, size+root), []byte("ignored")
		if comm.Rank() == root {
			data = bytes.Clone(want)
		}
		got, err := comm.Broadcast(ctx, root, data)
		if err != nil {
			return 0, err
		}
		if bytes.Equal(got, want) {
			whole++
		}
	}
	return whole, nil
})

func broadcast(ctx context.Context, c *farm.Campaign, s settings) error {
	return show(broadcastStep.Run(ctx, c, s.N))
}

type term struct {
	Base    int    `json:"base"`
	Shared  string `json:"shared"`
	Padding int    `json:"padding"`
}

type sum struct {
	Total    int     `json:"total"`
	Noise    float64 `json:"noise"`
	Checksum uint32  `json:"checksum"`
	Padding  []byte  `json:"padding"`
}

// sumStep adds the members' numbers to a base, through an Exchange.
var sumStep = farm.Team("sum", func(ctx context.Context, comm *farm.Comm, p term) (sum, error) {
	out := make([][]byte, comm.Size())
	for to := range out {
		out[to] = []byte{byte(comm.Rank())}
	}
	in, err := comm.Exchange(ctx, out)
	s := sum{Total: p.Base, Noise: farm.Rand(ctx).Float64(), Padding: make([]byte, p.Padding)}
	for _, block := range in {
		s.Total += int(block[0])
	}
	if p.Shared != "" {
		s.Checksum = crc32.ChecksumIEEE(farm.Shared(ctx, p.Shared))
	}
	return s, err
})

// steps runs n team steps between rounds of tasks. Every tenth has large results.
func steps(ctx context.Context, c *farm.Campaign, s settings) error {
	total := 0
	for i := range s.N {
		p := term{Base: total}
		if i%10 == 9 {
			p.Padding = 300_000
		}
		sums, err := sumStep.Run(ctx, c, p)
		if err != nil {
			return err
		}
		negated, err := negate.Map(ctx, c, []int{-sums[i%len(sums)].Total, 1, 2, 3, 4, 5, 6, 7, 8, 9})
		if err != nil {
			return err
		}
		total = negated[0]
	}
	fmt.Println(total)
	return nil
}

// faultyStep goes wrong on member 1, between two calls, until the file "mended" exists.
var faultyStep = farm.Team("faulty", func(ctx context.Context, comm *farm.Comm, how string) (int, error) {
	if _, err := comm.Broadcast(ctx, 0, []byte("first")); err != nil {
		return 0, err
	}
	if comm.Rank() == 1 && !exists("mended") {
		note(how)
		switch how {
		case "fails once":
			if farm.Info(ctx).Attempt == 1 {
				return 0, errors.New("no luck")
			}
		case "fails":
			return 0, errors.New("no luck")
		case "fails for good":
			return 0, farm.Permanent(errors.New("never"))
		case "panics":
			panic("oh dear")
		case "panics in a goroutine":
			go panic("oh dear")
			time.Sleep(time.Hour)
		case "exits":
			os.Exit(3)
		case "is killed":
			_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
		case "returns early":
			return 1, nil
		case "makes another call":
			_, err := comm.Gather(ctx, 0, nil)
			return 1, err
		case "names another root":
			_, err := comm.Broadcast(ctx, 2, nil)
			return 1, err
		case "waits":
			<-ctx.Done()
			return 0, ctx.Err()
		}
	}
	_, err := comm.Broadcast(ctx, 1, pattern(0, 1<<20))
	return 10 + comm.Rank(), err
})

// faulty runs the step that goes wrong, and then shows that the team still works.
func faulty(ctx context.Context, c *farm.Campaign, s settings) error {
	return errors.Join(show(faultyStep.Run(ctx, c, s.How)), show(faultyStep.Run(ctx, c, "nothing")))
}
