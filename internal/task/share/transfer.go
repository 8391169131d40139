package share

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
)

const (
	// MaxChunk is the size of the largest chunk that SendChunks sends.
	MaxChunk = 128 << 10
	// Window is the most that a child is sent beyond what it has acknowledged.
	Window = 16 * MaxChunk
)

// A Transfer brings one piece to this host and passes it on to the host's children in a tree.
// The file is its only buffer, so a slow child holds up nobody else. It belongs to one goroutine.
type Transfer struct {
	piece    Piece
	draft    *draft // nil once the copy is whole
	received int64
	children []child
	source   *os.File
	chunk    []byte
	err      error
}

type child struct {
	id          int
	sent, acked int64
}

// Transfer starts moving p, for which this host must have room unless it has p already. An empty
// piece has no chunks, and is done at once.
func (c *Cache) Transfer(p Piece, have bool, children []int) (_ *Transfer, err error) {
	t := &Transfer{piece: p}
	folder := c.folder(p)
	if have {
		t.received = p.Size
	} else {
		t.draft, err = c.draft(p)
		if err != nil {
			return nil, err
		}
		folder = t.draft.folder
	}
	for _, id := range children {
		t.children = append(t.children, child{id: id})
	}
	t.chunk = make([]byte, min(p.Size, MaxChunk))
	t.source, err = os.Open(filepath.Join(folder, dataDir, p.file()))
	if err != nil {
		err = t.unreadable(err)
	} else if p.Size == 0 {
		err = t.Receive(nil)
	}
	if err != nil {
		t.Close()
		return nil, err
	}
	return t, nil
}

// Receive stores the next chunk. After the last it checks the digest, and shows the piece to
// readers. An error is final.
func (t *Transfer) Receive(chunk []byte) error {
	if t.err == nil {
		t.err = t.store(chunk)
	}
	if t.err == nil { // a chunk counts only now, so no child ever gets the whole of a damaged piece
		t.received += int64(len(chunk))
	}
	return t.err
}

func (t *Transfer) store(chunk []byte) error {
	p := t.piece
	if int64(len(chunk)) > p.Size-t.received {
		return fmt.Errorf("shared data %q has %d bytes, but %s was sent %d", p.Name, p.Size, hostname(), t.received+int64(len(chunk)))
	}
	if t.draft == nil {
		return nil
	}
	if _, err := t.draft.Write(chunk); err != nil || t.draft.written < p.Size {
		return err
	}
	if got := digest(&t.draft.hasher); got != p.Digest {
		return fmt.Errorf("shared data %q reached %s damaged: its checksum is %s, not %s; test the network with `farmrun doctor`", p.Name, hostname(), got, p.Digest)
	}
	if err := t.draft.publish(); err != nil {
		return err
	}
	t.draft = nil
	return nil
}

// Received returns how many bytes this host holds: the figure for its parent's Acked.
func (t *Transfer) Received() int64 { return t.received }

// Acked notes that a child holds the first bytes of the piece: a total, not an increase.
func (t *Transfer) Acked(id int, bytes int64) {
	for i := range t.children {
		if c := &t.children[i]; c.id == id {
			c.acked = max(c.acked, min(bytes, c.sent))
		}
	}
}

// SendChunks sends each child what has arrived and fits its window. A chunk is valid only during send.
func (t *Transfer) SendChunks(send func(child int, chunk []byte)) error {
	for i := range t.children {
		c := &t.children[i]
		for t.err == nil {
			n := min(t.received-c.sent, MaxChunk)
			if n == 0 || c.sent+n-c.acked > Window {
				break
			}
			if _, err := t.source.ReadAt(t.chunk[:n], c.sent); err != nil {
				return t.unreadable(err)
			}
			c.sent += n
			send(c.id, t.chunk[:n])
		}
	}
	return t.err
}

func (t *Transfer) unreadable(err error) error {
	return fmt.Errorf("cannot read the copy of shared data %q on %s: %w", t.piece.Name, hostname(), err)
}

// Complete reports whether this host's copy is whole, checked and visible.
func (t *Transfer) Complete() bool { return t.draft == nil }

// Done reports whether the copy is complete, and every child has acknowledged all of it.
func (t *Transfer) Done() bool {
	return t.Complete() && !slices.ContainsFunc(t.children, func(c child) bool { return c.acked < t.piece.Size })
}

// Close ends the transfer, and discards a copy that is not complete.
func (t *Transfer) Close() {
	_ = t.source.Close() // it was only read
	if t.draft != nil {
		t.draft.close()
	}
}
