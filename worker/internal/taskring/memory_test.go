package taskring

import (
	"bytes"
	"math"
	"math/rand/v2"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
)

// views returns one memory as the rank and the process see it.
func views(t *testing.T) (rank, process *Memory) {
	t.Helper()
	rank, file, err := New()
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	t.Cleanup(rank.Close)
	process, err = Open(file)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(process.Close)
	return rank, process
}

func TestEachTaskIsClaimedOrWithdrawnButNeverBoth(t *testing.T) {
	const rounds, batch = 300_000, 3
	rank, process := views(t)
	rank.claims.Store(join(math.MaxUint32-100, math.MaxUint32-100))
	var done atomic.Bool
	var claimer sync.WaitGroup
	claimed, withdrawn := 0, 0
	claimer.Go(func() {
		for !done.Load() {
			if process.Claim() {
				claimed++
			} else {
				runtime.Gosched()
			}
		}
	})
	for i := range rounds {
		rank.Publish(batch)
		withdrawn += rank.Withdraw(1 + i%5)
	}
	done.Store(true)
	claimer.Wait()
	if _, left := rank.Claims(); claimed+withdrawn+left != rounds*batch {
		t.Errorf("%d claimed, %d withdrawn and %d left, of %d", claimed, withdrawn, left, rounds*batch)
	}
}

func TestClaimsWrapRound(t *testing.T) {
	rank, process := views(t)
	rank.claims.Store(join(math.MaxUint32-1, math.MaxUint32-1))
	rank.Publish(5)
	for i := range 3 {
		if !process.Claim() {
			t.Fatalf("could claim only %d of five", i)
		}
	}
	if n := rank.Withdraw(math.MaxInt); n != 2 || process.Claim() {
		t.Errorf("withdrew %d, want the last 2", n)
	}
	if claimed, unclaimed := rank.Claims(); claimed != 1 || unclaimed != 0 {
		t.Errorf("Claims = %d, %d", claimed, unclaimed)
	}
}

func TestRingCarriesAStreamRoundItsEnd(t *testing.T) {
	rank, process := views(t)
	rank.Tasks.at.written.Store(math.MaxUint64 - 1000)
	rank.Tasks.at.read.Store(math.MaxUint64 - 1000)
	want, got := make([]byte, 9*taskRing+17), []byte(nil)
	_, _ = rand.NewChaCha8([32]byte{}).Read(want)
	var writer sync.WaitGroup
	writer.Go(func() {
		for rest := want; len(rest) > 0; runtime.Gosched() {
			n := min(len(rest), 300_007)
			rest = rest[rank.Tasks.Write(rest[:n/3], nil, rest[n/3:n]):]
		}
	})
	for ring := &process.Tasks; len(got) < len(want); runtime.Gosched() {
		got = ring.Take(got, 100_003)
		piece := ring.Peek()
		got = append(got, piece...)
		ring.Skip(len(piece))
	}
	writer.Wait()
	if !bytes.Equal(got, want) {
		t.Error("the stream changed on its way")
	}
}

func TestFullRingTakesWhatFitsAndUnwriteFreesIt(t *testing.T) {
	rank, process := views(t)
	if n := rank.Tasks.Write([]byte("ab"), make([]byte, taskRing)); n != taskRing || rank.Tasks.Write([]byte("x")) != 0 {
		t.Fatalf("wrote %d bytes into a ring of %d", n, taskRing)
	}
	rank.Tasks.Unwrite(taskRing - 2)
	rank.Tasks.Write([]byte("c"))
	if got := process.Tasks.Take(nil, taskRing); string(got) != "abc" || process.Results.Len() != 0 {
		t.Errorf("read %.20q", got)
	}
}

func TestFramesComeWholeAcrossTheEndOfTheRing(t *testing.T) {
	rank, process := views(t)
	for i := range 40 {
		head, body := []byte{byte(i)}, bytes.Repeat([]byte{byte(i + 1)}, teamRing/7+i)
		if !rank.Inbox.WriteFrame(head, body) || rank.Inbox.WriteFrame(nil, make([]byte, teamRing-len(body))) {
			t.Fatalf("frame %d: only a frame that fits must be written", i)
		}
		frame := process.Inbox.Frame()
		if !bytes.Equal(frame, append(head, body...)) {
			t.Fatalf("frame %d came changed", i)
		}
		process.Inbox.SkipFrame(frame)
	}
	if process.Inbox.Frame() != nil {
		t.Error("the empty ring has a frame")
	}
}
