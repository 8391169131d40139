package clock

import (
	"runtime"
	"sync"
	"testing"
	"time"
)

func newWaker(t *testing.T) *Waker {
	t.Helper()
	b, err := NewWaker()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(b.Close)
	return b
}

func TestWakesBeforeAWaitEndThatOneWait(t *testing.T) {
	b := newWaker(t)
	for range 2 {
		for range 100_000 {
			b.Wake()
		}
		if first, second := b.Wait(time.Minute), b.Wait(time.Microsecond); !first || second {
			t.Fatalf("the first wait rang: %v; the second: %v", first, second)
		}
	}
}

func TestNoWakeIsLostBetweenTwoThreads(t *testing.T) {
	ping, pong := newWaker(t), newWaker(t)
	await := func(b *Waker) bool { // a signal may cut a wait short
		for start := time.Now(); time.Since(start) < 30*time.Second; {
			if b.Wait(time.Second) {
				return true
			}
		}
		t.Error("a wake was lost")
		return false
	}
	var other sync.WaitGroup
	other.Go(func() {
		for i := 0; i < 200 && await(ping); i++ {
			pong.Wake()
		}
	})
	for range 200 {
		ping.Wake()
		if !await(pong) {
			break
		}
	}
	other.Wait()
}

func TestFileWakesTheThreadAndNeverBlocks(t *testing.T) {
	b := newWaker(t)
	file, err := b.File()
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	for range 70_000 { // more than a pipe holds
		WakeFile(int(file.Fd()))
	}
	if !b.Wait(time.Minute) {
		t.Error("it was not woken")
	}
}

func TestWakeAfterCloseDoesNotReachTheNextOwnerOfTheDescriptor(t *testing.T) {
	old, err := NewWaker()
	if err != nil {
		t.Fatal(err)
	}
	old.Close()
	next := newWaker(t)
	old.Wake()
	if next.Wait(time.Microsecond) {
		t.Error("a closed waker woke another")
	}
}

func TestClockSkipsASuspension(t *testing.T) {
	var c Stopwatch
	start := time.Now()
	for _, step := range []struct{ at, want time.Duration }{
		{0, 0}, {TickEvery, TickEvery}, {time.Hour, TickEvery + longestTick},
	} {
		if got := c.Tick(start.Add(step.at)); got != step.want {
			t.Errorf("at %v the clock says %v, want %v", step.at, got, step.want)
		}
	}
}

func TestNapsGrowWithTheQuiet(t *testing.T) {
	for _, c := range []struct {
		quiet, slack time.Duration
		want         time.Duration
	}{
		{0, 0, 0},
		{Spin, 0, shortestNap},
		{8 * time.Millisecond, 0, 2 * time.Millisecond},
		{0, 5 * time.Millisecond, 5 * time.Millisecond},
		{time.Hour, 0, LongestNap},
		{0, time.Hour, 2 * LongestNap},
	} {
		if got := Nap(c.quiet, c.slack); got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}

// A goroutine that keeps the only processor while it waits must not keep the others from waking it.
func TestShortWaitsLetOtherGoroutinesAndTheCollectorRun(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	waker := newWaker(t)
	go func() {
		runtime.GC()
		waker.Wake()
	}()
	for start := time.Now(); !waker.Wait(time.Millisecond); {
		if time.Since(start) > 30*time.Second {
			t.Fatal("the other goroutine never ended its collection")
		}
	}
}
