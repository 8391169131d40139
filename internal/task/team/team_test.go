package team

import (
	"bytes"
	"context"
	"fmt"
	"math/bits"
	"math/rand/v2"
	"os"
	"runtime"
	"testing"

	"pgregory.net/rapid"
)

var noise = func() []byte {
	b := make([]byte, 8<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(b)
	return b
}()

// A scriptCall is one call of a script, whose blocks every member can work out.
type scriptCall struct {
	Kind  kind
	Root  int
	Sizes []int
}

func (m scriptCall) block(turn, from, to int) []byte {
	return noise[(turn*101+from*1009+to*17)%(1<<20):][:m.Sizes[(from*7+to)%len(m.Sizes)]]
}

// play makes the call, and checks what it returns.
func (m scriptCall) play(ctx context.Context, t tester, c *Comm, turn int) (err error) {
	var got, want [][]byte
	switch m.Kind {
	case kindBroadcast:
		got, want = [][]byte{[]byte("ignored")}, [][]byte{m.block(turn, m.Root, 0)}
		if c.Rank() == m.Root {
			got[0] = want[0]
		}
		got[0], err = c.Broadcast(ctx, m.Root, got[0])
	case kindGather:
		got, err = c.Gather(ctx, m.Root, m.block(turn, c.Rank(), m.Root))
		for from := 0; from < c.Size() && c.Rank() == m.Root; from++ {
			want = append(want, m.block(turn, from, m.Root))
		}
	case kindExchange:
		var out [][]byte
		for other := range c.Size() {
			out = append(out, m.block(turn, c.Rank(), other))
			want = append(want, m.block(turn, other, c.Rank()))
		}
		got, err = c.Exchange(ctx, out)
	}
	if err != nil {
		return err
	}
	if len(got) != len(want) || (got == nil) != (want == nil) {
		t.Errorf("call %d gave member %d %d blocks, want %d", turn, c.Rank(), len(got), len(want))
		return nil
	}
	for i := range want {
		if !bytes.Equal(got[i], want[i]) {
			t.Errorf("call %d gave member %d a wrong block %d", turn, c.Rank(), i)
		}
	}
	return nil
}

func playAll(t tester, script []scriptCall) func(context.Context, *Comm) error {
	return func(ctx context.Context, c *Comm) error {
		for turn, m := range script {
			if err := m.play(ctx, t, c, turn); err != nil {
				return err
			}
		}
		return nil
	}
}

func scriptCalls(size int) *rapid.Generator[scriptCall] {
	sizes := rapid.SampledFrom([]int{0, 1, 8, 208, 0, 5000, 8, maxChunk - 1, maxChunk, maxChunk + 1, 1, wideWindow + 77, 33, 0})
	return rapid.Custom(func(t *rapid.T) scriptCall {
		m := scriptCall{Kind: kind(rapid.IntRange(0, 2).Draw(t, "kind")), Sizes: rapid.SliceOfN(sizes, 1, 5).Draw(t, "sizes")}
		if m.Kind != kindExchange {
			m.Root = rapid.IntRange(0, size-1).Draw(t, "root")
		}
		return m
	})
}

func TestAnyScriptDeliversEveryBlock(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		size := rapid.IntRange(1, 9).Draw(t, "size")
		script := rapid.SliceOfN(scriptCalls(size), 0, 8).Draw(t, "script")
		newNetwork(t, size, rapid.Uint64Min(1).Draw(t, "seed")).mustRun(playAll(t, script))
	})
}

func TestUnevenExchangeEndsForEveryTeamSize(t *testing.T) {
	for size := 1; size <= 9; size++ {
		newNetwork(t, size, 1).mustRun(playAll(t, []scriptCall{{kindExchange, 0, []int{0, 2*wideWindow + 1, 3, 0, maxChunk}}}))
	}
}

func TestLargeBroadcastArrivesFromEveryRoot(t *testing.T) {
	var script []scriptCall
	for root := range 7 {
		script = append(script, scriptCall{kindBroadcast, root, []int{3*wideWindow + root}})
	}
	newNetwork(t, 7, 1).mustRun(playAll(t, script))
}

func rounds(n int) (script []scriptCall) {
	for range n {
		script = append(script, scriptCall{kindBroadcast, 0, []int{8}}, scriptCall{kindGather, 0, []int{208}})
	}
	return script
}

func TestFloodedRoundsCostOneMessageForEachBlock(t *testing.T) {
	n := newNetwork(t, 3, 0)
	n.mustRun(playAll(t, rounds(9000)))
	if got, blocks := n.messages(), 9000*2*2; got > blocks+blocks/100 {
		t.Errorf("%d blocks took %d messages", blocks, got)
	}
}

// The network checks the bound on bytes as each message is sent.
func TestRootCannotRunAwayFromSlowMember(t *testing.T) {
	for _, size := range []int{0, 8, 20_000} {
		var script []scriptCall
		for range 2*reportEvery + 1 {
			script = append(script, scriptCall{kindBroadcast, 1, []int{size}})
		}
		n := newNetwork(t, 3, 1)
		n.mustRun(func(ctx context.Context, c *Comm) error {
			if b := n.mailboxes[2]; c.Rank() == 2 {
				n.mailboxes[1].awaitStall()
				b.mu.Lock()
				if len(b.queue) > reportEvery {
					t.Errorf("%d messages wait for the slow member", len(b.queue))
				}
				b.mu.Unlock()
			}
			return playAll(t, script)(ctx, c)
		})
	}
}

func TestSlowMemberIsNoError(t *testing.T) {
	script := append(rounds(1), scriptCall{kindExchange, 0, []int{5}})
	for slow := range 3 {
		n := newNetwork(t, 3, 1)
		n.mustRun(func(ctx context.Context, c *Comm) error {
			for range 2 {
				if c.Rank() == slow {
					n.mailboxes[(slow+1)%3].awaitStall()
				}
				if err := playAll(t, script)(ctx, c); err != nil {
					return err
				}
			}
			return nil
		})
	}
}

func TestLargeTeamWorksThroughNarrowWindows(t *testing.T) {
	const size = 300
	newNetwork(t, size, 0).mustRun(playAll(t, []scriptCall{
		{kindBroadcast, 17, []int{maxChunk + 1}},
		{kindGather, 5, []int{0, 3 * window(0, 3, size), 1}},
		{kindExchange, 0, []int{0, 9}},
	}))
}

func TestWindowsIntoOneMemberStayUnder64MiB(t *testing.T) {
	for _, size := range []int{2, 9, 17, 33, 100, 1000, 8193} {
		total := 0
		for from := 1; from < size; from++ {
			total += window(from, 0, size)
		}
		if total > 64<<20 {
			t.Errorf("%d members may send one of them %d bytes ahead", size, total)
		}
	}
}

func TestBroadcastTreeIsShallowAndUsesWideWindows(t *testing.T) {
	for size := 1; size <= 1100; size++ {
		root := size / 3
		depth := map[int]int{root: 0}
		for open := []int{root}; len(open) > 0; open = open[1:] {
			_, children := treePosition(open[0], root, size)
			for _, child := range children {
				parent, _ := treePosition(child, root, size)
				_, seen := depth[child]
				depth[child] = depth[open[0]] + 1
				if seen || parent != open[0] || depth[child] >= bits.Len(uint(size)) || window(parent, child, size) != wideWindow {
					t.Fatalf("of %d members, %d is misplaced under %d", size, child, open[0])
				}
				open = append(open, child)
			}
		}
		if len(depth) != size {
			t.Fatalf("the tree reaches %d of %d members", len(depth), size)
		}
	}
}

func TestResultsDoNotAliasWhatTheCallerMayReuse(t *testing.T) {
	newNetwork(t, 1, 0).mustRun(func(ctx context.Context, c *Comm) error {
		own := []byte("a")
		in, err := c.Exchange(ctx, [][]byte{own})
		own[0] = 'b'
		if string(in[0]) != "a" {
			t.Errorf("the result changed to %q", in[0])
		}
		return err
	})
}

func BenchmarkRounds(b *testing.B) {
	for _, size := range []int{2, 8} {
		b.Run(fmt.Sprint(size, "members"), func(b *testing.B) {
			b.ReportAllocs()
			newNetwork(b, size, 0).mustRun(playAll(b, rounds(b.N)))
		})
	}
}

// BenchmarkPast2GiB needs some 5 GiB of memory.
func BenchmarkPast2GiB(b *testing.B) {
	block := make([]byte, 1<<31+1)
	for i := 0; i < len(block); i += os.Getpagesize() {
		block[i] = noise[i>>12]
	}
	for name, receive := range map[string]func(context.Context, *Comm) ([]byte, error){
		"Broadcast": func(ctx context.Context, c *Comm) ([]byte, error) { return c.Broadcast(ctx, 0, block) },
		"Exchange": func(ctx context.Context, c *Comm) ([]byte, error) {
			in, err := c.Exchange(ctx, [][][]byte{{nil, block}, {nil, nil}}[c.Rank()])
			if err != nil {
				return nil, err
			}
			return in[0], nil
		},
	} {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(block)))
			for b.Loop() {
				runtime.GC()
				newNetwork(b, 2, 0).mustRun(func(ctx context.Context, c *Comm) error {
					got, err := receive(ctx, c)
					if c.Rank() == 1 && !bytes.Equal(got, block) {
						b.Errorf("got %d bytes that differ from the block", len(got))
					}
					return err
				})
			}
		})
	}
}
