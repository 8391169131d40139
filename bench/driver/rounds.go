package main

import (
	"context"
	"encoding/binary"
	"fmt"
	"time"

	"github.com/farmrun/farmrun/farm"
)

var (
	roundTask  = farm.Func("rounds", func(_ context.Context, p part) (int, error) { return p.value(), nil })
	roundsStep = farm.Team("team", playRounds)
)

// A part is one task's or member's share of a round, whose state is the sum of the last round's values.
type part struct {
	I     int `json:"i"`
	State int `json:"state"`
}

func (p part) value() int { return (31*p.State + p.I + 1) % 1_000_000_007 }

// check compares a final state with that of a serial computation.
func check(got, rounds, parts int) error {
	want := 0
	for range rounds {
		sum := 0
		for i := range parts {
			sum += part{i, want}.value()
		}
		want = sum
	}
	if got != want {
		return fmt.Errorf("%d rounds ended in %d, and the right answer is %d", rounds, got, want)
	}
	return nil
}

func driverRounds(ctx context.Context, c *farm.Campaign, rounds int) (float64, error) {
	parts, state, began := make([]part, 26), 0, time.Now()
	for range rounds {
		for i := range parts {
			parts[i] = part{i, state}
		}
		values, err := roundTask.Map(ctx, c, parts)
		if err != nil {
			return 0, err
		}
		state = 0
		for _, v := range values {
			state += v
		}
	}
	return time.Since(began).Seconds(), check(state, rounds, len(parts))
}

// An amount is a number of rounds or of bytes.
type amount struct {
	N int `json:"n"`
}

func teamRounds(ctx context.Context, c *farm.Campaign, rounds int) (float64, error) {
	began := time.Now()
	states, err := roundsStep.Run(ctx, c, amount{rounds})
	if err != nil {
		return 0, err
	}
	return time.Since(began).Seconds(), check(states[0], rounds, len(states))
}

// playRounds returns the final state on member 0.
func playRounds(ctx context.Context, comm *farm.Comm, rounds amount) (int, error) {
	state, out, reply := 0, make([]byte, 8), make([]byte, 208)
	for range rounds.N {
		binary.LittleEndian.PutUint64(out, uint64(state))
		in, err := comm.Broadcast(ctx, 0, out)
		if err != nil {
			return 0, err
		}
		binary.LittleEndian.PutUint64(reply, uint64(part{comm.Rank(), int(binary.LittleEndian.Uint64(in))}.value()))
		replies, err := comm.Gather(ctx, 0, reply)
		if err != nil {
			return 0, err
		}
		state = 0
		for _, r := range replies {
			state += int(binary.LittleEndian.Uint64(r))
		}
	}
	return state, nil
}
