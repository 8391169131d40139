package team

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"pgregory.net/rapid"
)

var errBoom = errors.New("boom")

func wantBlame(t tester, errs []error, member int, text string) {
	t.Helper()
	for rank, err := range errs {
		if e, ok := errors.AsType[*MemberError](err); !ok || e.Member != member || !strings.Contains(e.Error(), text) {
			t.Fatalf("member %d got %v; want member %d blamed with %q", rank, err, member, text)
		}
	}
}

func TestEveryMemberLearnsWhoIsAtFault(t *testing.T) {
	faults := map[string]func(context.Context, *Comm) error{
		"failed: boom":   func(context.Context, *Comm) error { return errBoom },
		"returned early": func(context.Context, *Comm) error { return nil },
		"root -1": func(ctx context.Context, c *Comm) error {
			_, _ = c.Gather(ctx, -1, nil) // ignoring the error hides nothing
			return nil
		},
		"Exchange with 0 blocks": func(ctx context.Context, c *Comm) error {
			_, err := c.Exchange(ctx, nil)
			return err
		},
		"was stopped: boom": func(ctx context.Context, c *Comm) error {
			ctx, stop := context.WithCancelCause(ctx)
			stop(errBoom)
			_, err := c.Broadcast(ctx, 0, nil)
			return err
		},
	}
	for text, fault := range faults {
		t.Run(text, rapid.MakeCheck(func(t *rapid.T) {
			size := rapid.IntRange(2, 9).Draw(t, "size")
			script := rapid.SliceOfN(scriptCalls(size), 1, 3).Draw(t, "script")
			faulty := rapid.IntRange(0, size-1).Draw(t, "faulty")
			at := rapid.IntRange(0, len(script)-1).Draw(t, "at")
			wantBlame(t, newNetwork(t, size, rapid.Uint64Min(1).Draw(t, "seed")).run(func(ctx context.Context, c *Comm) error {
				if c.Rank() != faulty {
					return playAll(t, script)(ctx, c)
				}
				if err := playAll(t, script[:at])(ctx, c); err != nil {
					return err
				}
				return fault(ctx, c)
			}), faulty, text)
		}))
	}
}

func TestMajorityNamesTheMemberThatDiffers(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		size := rapid.IntRange(3, 9).Draw(t, "size")
		script := rapid.SliceOfN(scriptCalls(size), 1, 4).Draw(t, "script")
		faulty := rapid.IntRange(0, size-1).Draw(t, "faulty")
		at := rapid.IntRange(0, len(script)-1).Draw(t, "at")
		differing := slices.Clone(script)
		differing[at] = scriptCalls(size).Filter(func(m scriptCall) bool { return m.Kind != script[at].Kind || m.Root != script[at].Root }).Draw(t, "differing")
		wantBlame(t, newNetwork(t, size, rapid.Uint64Min(1).Draw(t, "seed")).run(func(ctx context.Context, c *Comm) error {
			if c.Rank() == faulty {
				return playAll(t, differing)(ctx, c)
			}
			return playAll(t, script)(ctx, c)
		}), faulty, newCall(differing[at].Kind, differing[at].Root).describe()+" where members")
	})
}

func TestMismatchInWhichNobodySendsNamesBoth(t *testing.T) {
	errs := newNetwork(t, 2, 1).run(func(ctx context.Context, c *Comm) error {
		_, err := c.Broadcast(ctx, 1-c.Rank(), nil)
		return err
	})
	wantBlame(t, errs, 1, "team member 1 called Broadcast with root 0 where member 0 called Broadcast with root 1 (call 1 of the step)")
}

func TestMismatchInWhichNobodyWaitsEndsAnEndlessLoop(t *testing.T) {
	errs := newNetwork(t, 2, 1).run(func(ctx context.Context, c *Comm) (err error) {
		for err == nil {
			_, err = c.Broadcast(ctx, c.Rank(), nil)
		}
		return err
	})
	wantBlame(t, errs, 1, "(call 1 of the step)")
}

func TestOneCallTooManyIsFoundAroundAReport(t *testing.T) {
	for calls := reportEvery - 1; calls <= reportEvery+1; calls++ {
		script := rounds(reportEvery)
		newNetwork(t, 3, 1).mustRun(playAll(t, script[:calls]))
		wantBlame(t, newNetwork(t, 3, 1).run(func(ctx context.Context, c *Comm) error {
			return playAll(t, script[:calls+c.Rank()/2])(ctx, c)
		}), 2, "where members 0, 1 returned")
	}
}

func TestFailureAfterTheLastCallReachesMembersThatHaveClosed(t *testing.T) {
	n := newNetwork(t, 4, 1)
	errs := n.run(func(_ context.Context, c *Comm) error {
		if c.Rank() != 3 {
			return nil
		}
		n.mailboxes[0].awaitStall()
		return errors.Join(errBoom, errors.New(strings.Repeat("é", maxMessage)))
	})
	wantBlame(t, errs, 3, "boom")
	if !errors.Is(errs[3], errBoom) {
		t.Error("the member's own error is lost")
	}
}

func TestFailureCrossesLargeTeamPastBusyMembersInFewMessages(t *testing.T) {
	const size = 1000
	n := newNetwork(t, size, 0)
	var told sync.WaitGroup
	told.Add(size - 3)
	wantBlame(t, n.run(func(ctx context.Context, c *Comm) error {
		switch c.Rank() {
		case 77:
			return errBoom
		case 0, 78:
			told.Wait()
		default:
			defer told.Done()
		}
		_, err := c.Broadcast(ctx, 77, nil)
		return err
	}), 77, "boom")
	if got := n.messages(); got > 25*size {
		t.Errorf("the news took %d messages", got)
	}
}

func TestContextEndsAWait(t *testing.T) {
	n := newNetwork(t, 2, 1)
	waiting, stop := context.WithCancel(t.Context())
	defer stop()
	errs := n.run(func(_ context.Context, c *Comm) (err error) {
		if c.Rank() == 0 {
			_, err = c.Broadcast(waiting, 1, nil)
			return err
		}
		n.mailboxes[0].awaitStall()
		stop()
		return n.mailboxes[1].awaitMessage()
	})
	wantBlame(t, errs, 0, "was stopped")
	if !errors.Is(errs[0], context.Canceled) {
		t.Errorf("%v hides the context's error", errs[0])
	}
}

func (b *mailbox) awaitMessage() error {
	select {
	case <-b.wake:
		return nil
	case <-time.After(time.Minute):
		return errors.New("no message came")
	}
}

func TestAbortFromTheTransportIsFinal(t *testing.T) {
	b := newNetwork(t, 2, 0).mailboxes[0]
	c := New(b, 0, 2)
	b.err = errBoom
	_, first := c.Broadcast(t.Context(), 0, nil)
	b.err = nil
	_, second := c.Gather(t.Context(), 1, nil)
	for _, err := range []error{first, second, c.Close(t.Context(), errors.New("another"))} {
		if !errors.Is(err, errBoom) {
			t.Errorf("got %v", err)
		}
	}
}

func TestDamagedBroadcastBlamesTheHopAndReachesNobody(t *testing.T) {
	n := newNetwork(t, 7, 1)
	n.tamper = func(from, to int, message []byte) {
		if from == 1 && to == 2 && len(message) == chunkHead+maxChunk {
			message[100] ^= 1
		}
	}
	wantBlame(t, n.run(playAll(t, []scriptCall{{kindBroadcast, 0, []int{maxChunk + 5}}})), 1, "reached member 2 with a wrong checksum")
}

func TestBlockPastTheLimitIsRefusedByItsSender(t *testing.T) {
	wantBlame(t, newNetwork(t, 3, 1).run(func(ctx context.Context, c *Comm) error {
		c.limit = 1
		_, err := c.Gather(ctx, 0, make([]byte, c.Rank()))
		return err
	}), 2, "gave Gather 2 bytes for one member; the limit is 1")
}

func TestOverlappingCallsFailTheStep(t *testing.T) {
	for _, secondCall := range []bool{true, false} {
		n := newNetwork(t, 2, 1)
		var strays sync.WaitGroup
		wantBlame(t, n.run(func(ctx context.Context, c *Comm) (err error) {
			if c.Rank() == 0 {
				if err := n.mailboxes[0].awaitFailure(); err != nil {
					return err
				}
				_, err = c.Broadcast(ctx, 0, nil)
				return err
			}
			strays.Go(func() { _, _ = c.Broadcast(ctx, 0, nil) })
			n.mailboxes[1].awaitStall()
			if secondCall {
				if _, err := c.Gather(ctx, 0, nil); !errors.Is(err, errConcurrent) {
					t.Errorf("the second call got %v", err)
				}
			}
			return nil
		}), 1, "two goroutines at once")
		strays.Wait()
	}
}

// awaitFailure returns once news of a failure is waiting for the member.
func (b *mailbox) awaitFailure() error {
	for {
		if err := b.awaitMessage(); err != nil {
			return err
		}
		b.mu.Lock()
		last := b.queue[len(b.queue)-1]
		b.mu.Unlock()
		if last.message[0] == tagFailure {
			return nil
		}
	}
}

func TestUseAfterCloseIsAnError(t *testing.T) {
	c := New(newNetwork(t, 1, 0).mailboxes[0], 0, 1)
	if err := c.Close(t.Context(), nil); err != nil {
		t.Fatal(err)
	}
	if _, err := c.Exchange(t.Context(), [][]byte{nil}); !errors.Is(err, ErrClosed) {
		t.Errorf("got %v", err)
	}
}
