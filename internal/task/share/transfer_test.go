package share

import (
	"bytes"
	"io"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"pgregory.net/rapid"
)

func TestPieceReachesEveryHostOfAnyTree(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir())
	rapid.Check(t, func(t *rapid.T) {
		data := noise[:rapid.SampledFrom([]int{0, 1, MaxChunk, MaxChunk + 1, Window, 2*Window + 5}).Draw(t, "size")]
		hosts := rapid.IntRange(1, 5).Draw(t, "hosts")
		parent, children := make([]int, hosts), make([][]int, hosts)
		for h := 1; h < hosts; h++ {
			parent[h] = rapid.IntRange(0, h-1).Draw(t, "parent")
			children[parent[h]] = append(children[parent[h]], h)
		}
		var piece Piece
		var transfers []*Transfer
		var readers []*Reader
		for h := range hosts {
			c, r := host(t, strconv.Itoa(h))
			if h == 0 {
				piece = put(t, c, 0, "x", string(data))
			}
			tr, err := c.Transfer(piece, h == 0, children[h])
			must(t, err)
			t.Cleanup(tr.Close)
			transfers, readers = append(transfers, tr), append(readers, r)
		}

		rng := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		wire := make([][]byte, hosts) // on its way to each host
		for turn := 0; slices.ContainsFunc(transfers, func(tr *Transfer) bool { return !tr.Done() }); turn++ {
			h := rng.IntN(hosts)
			tr := transfers[h]
			if n := min(len(wire[h]), rng.IntN(4*MaxChunk)); n > 0 {
				must(t, tr.Receive(wire[h][:n]))
				wire[h] = wire[h][n:]
				transfers[parent[h]].Acked(h, tr.Received())
			}
			err := tr.SendChunks(func(child int, chunk []byte) {
				wire[child] = append(wire[child], chunk...)
				if len(chunk) > MaxChunk || len(wire[child]) > Window {
					t.Fatalf("a chunk of %d bytes puts %d on the wire", len(chunk), len(wire[child]))
				}
			})
			must(t, err)
			if _, err := readers[h].Path("x", 1); (err == nil) != tr.Complete() || turn > 1e5 {
				t.Fatalf("turn %d: host %d holds %d bytes, and its reader says %v", turn, h, tr.Received(), err)
			}
		}
		for _, r := range readers {
			wantData(t, r, "x", 1, string(data))
		}
	})
}

func TestDamagedPieceIsNeitherShownNorPassedOnWhole(t *testing.T) {
	master, _ := oneHost(t)
	c, r := host(t, "b")
	tr, err := c.Transfer(put(t, master, 0, "x", "abcd"), false, []int{7})
	must(t, err)
	must(t, tr.Receive([]byte("ab")))
	var sent []byte
	send := func(_ int, chunk []byte) { sent = append(sent, chunk...) }
	err = tr.SendChunks(send)
	must(t, err)
	wantError(t, tr.Receive([]byte("cX")), "damaged")
	err = tr.SendChunks(send)
	wantError(t, err, "damaged")
	if _, err := r.Get("x", 1); err == nil || tr.Complete() || string(sent) != "ab" {
		t.Errorf("the reader says %v, and the child got %q", err, sent)
	}
	tr.Close()
	wantNoPieces(t, c)
}

func TestBytesPastThePieceAreRefused(t *testing.T) {
	c, _ := oneHost(t)
	tr, err := c.Transfer(Piece{Name: "x", Size: 1}, false, nil)
	must(t, err)
	defer tr.Close()
	wantError(t, tr.Receive([]byte("ab")), "was sent 2")
}

// BenchmarkPast2GiB needs some 5 GiB under TMPDIR.
func BenchmarkPast2GiB(b *testing.B) {
	const size = 1<<31 + 1
	master, _ := oneHost(b)
	c, r := host(b, "b")
	piece, err := master.Put(0, "x", "", io.LimitReader(rand.NewChaCha8([32]byte{}), size))
	must(b, err)
	b.SetBytes(size)
	for b.Loop() {
		c.Remove(piece)
		from, err := master.Transfer(piece, true, []int{1})
		must(b, err)
		to, err := c.Transfer(piece, false, nil)
		must(b, err)
		for !from.Done() {
			err := from.SendChunks(func(_ int, chunk []byte) { must(b, to.Receive(chunk)) })
			must(b, err)
			from.Acked(1, to.Received())
		}
		from.Close()
		to.Close()
	}
	if got, err := r.Get("x", 1); len(got) != size || !bytes.HasPrefix(got, noise) {
		b.Fatalf("got %d bytes (%v)", len(got), err)
	}
}
