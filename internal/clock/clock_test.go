package clock

import (
	"sync"
	"testing"
	"time"
)

func newBell(t *testing.T) *Waker {
	t.Helper()
	b, err := NewWaker()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(b.Close)
	return b
}

func TestRingsBeforeAWaitEndThatOneWait(t *testing.T) {
	b := newBell(t)
	for range 2 {
		for range 100_000 {
			b.Wake()
		}
		if first, second := b.Wait(time.Minute), b.Wait(time.Microsecond); !first || second {
			t.Fatalf("the first wait rang: %v; the second: %v", first, second)
		}
	}
}

func TestNoRingIsLostBetweenTwoThreads(t *testing.T) {
	ping, pong := newBell(t), newBell(t)
	await := func(b *Waker) bool { // a signal may cut a wait short
		for start := time.Now(); time.Since(start) < 30*time.Second; {
			if b.Wait(time.Second) {
				return true
			}
		}
		t.Error("a ring was lost")
		return false
	}
	var other sync.WaitGroup
	other.Go(func() {
		for i := 0; i < 200 && await(ping); i++ {
			pong.Wake()
		}
	})
	for range 200 {
		if ping.Wake(); !await(pong) {
			break
		}
	}
	other.Wait()
}

func TestRopeRingsTheBellAndNeverBlocks(t *testing.T) {
	b := newBell(t)
	rope, err := b.File()
	if err != nil {
		t.Fatal(err)
	}
	defer rope.Close()
	for range 70_000 { // more than a pipe holds
		WakeFile(int(rope.Fd()))
	}
	if !b.Wait(time.Minute) {
		t.Error("the bell did not ring")
	}
}

func TestRingAfterCloseDoesNotReachTheNextOwnerOfTheDescriptor(t *testing.T) {
	old, err := NewWaker()
	if err != nil {
		t.Fatal(err)
	}
	old.Close()
	next := newBell(t)
	if old.Wake(); next.Wait(time.Microsecond) {
		t.Error("a closed bell rang another")
	}
}

func TestClockSkipsASuspension(t *testing.T) {
	var c Stopwatch
	start := time.Now()
	for _, step := range []struct{ at, want time.Duration }{
		{0, 0}, {300 * time.Millisecond, 300 * time.Millisecond}, {time.Hour, 1300 * time.Millisecond},
	} {
		if got := c.Tick(start.Add(step.at)); got != step.want {
			t.Errorf("at %v the clock says %v, want %v", step.at, got, step.want)
		}
	}
}

func TestNapsGrowWithTheQuiet(t *testing.T) {
	for _, c := range []struct {
		quiet, slack time.Duration
		crowded      bool
		want         time.Duration
	}{
		{0, 0, false, 0},
		{0, 0, true, crowdedNap},
		{Spin, 0, false, shortestNap},
		{8 * time.Millisecond, 0, false, 2 * time.Millisecond},
		{0, 5 * time.Millisecond, false, 5 * time.Millisecond},
		{time.Hour, 0, false, LongestNap},
		{0, time.Hour, true, 2 * LongestNap},
	} {
		if got := Nap(c.quiet, c.slack, c.crowded); got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}
