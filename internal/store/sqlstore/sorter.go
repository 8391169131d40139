package sqlstore

import (
	"bufio"
	"bytes"
	"cmp"
	"container/heap"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
)

// A sortKey says where a row is, and where it goes.
type sortKey struct {
	order uint64
	row   int64
}

const sortKeyBytes = 16

// A keySorter sorts any number of keys. It holds runLength of them, and the rest as sorted
// runs in a temporary file.
type keySorter struct {
	runLength int
	keys      []sortKey
	file      *os.File
	runs      keyRuns
	written   int64
}

func (s *keySorter) add(k sortKey) error {
	s.keys = append(s.keys, k)
	if len(s.keys) < s.runLength {
		return nil
	}
	if err := s.spill(); err != nil {
		return fmt.Errorf("cannot sort the rows: %w; set TMPDIR to a folder with room for %d bytes a row", err, sortKeyBytes)
	}
	return nil
}

func (s *keySorter) spill() (err error) {
	if s.file == nil {
		s.file, err = os.CreateTemp("", "farmrun-sort-")
		if err != nil {
			return err
		}
		if err := os.Remove(s.file.Name()); err != nil { // so that a kill leaves nothing
			return err
		}
	}
	n, err := s.file.Write(s.takeRun())
	s.runs = append(s.runs, &keyRun{rest: bufio.NewReader(io.NewSectionReader(s.file, s.written, int64(n)))})
	s.written += int64(n)
	return err
}

// takeRun sorts and encodes the keys that are held.
func (s *keySorter) takeRun() []byte {
	slices.SortFunc(s.keys, func(a, b sortKey) int { return cmp.Compare(a.order, b.order) })
	run := make([]byte, 0, len(s.keys)*sortKeyBytes)
	for _, k := range s.keys {
		run = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(run, k.order), uint64(k.row))
	}
	s.keys = s.keys[:0]
	return run
}

// each ends the adding, and gives all keys in order, up to n at a time.
func (s *keySorter) each(n int, give func([]sortKey) error) error {
	var runs keyRuns
	for _, r := range append(s.runs, &keyRun{rest: bytes.NewReader(s.takeRun())}) {
		if err := r.advance(); err == nil {
			heap.Push(&runs, r)
		} else if !errors.Is(err, io.EOF) {
			return err
		}
	}
	part := make([]sortKey, 0, n)
	for len(runs) > 0 {
		part = append(part, runs[0].head)
		switch err := runs[0].advance(); {
		case err == nil:
			heap.Fix(&runs, 0)
		case errors.Is(err, io.EOF):
			heap.Pop(&runs)
		default:
			return err
		}
		if len(part) < n && len(runs) > 0 {
			continue
		}
		if err := give(part); err != nil {
			return err
		}
		part = part[:0]
	}
	return nil
}

func (s *keySorter) close() error {
	if s.file == nil {
		return nil
	}
	return s.file.Close()
}

type keyRun struct {
	head   sortKey
	rest   io.Reader
	buffer [sortKeyBytes]byte
}

func (r *keyRun) advance() error {
	_, err := io.ReadFull(r.rest, r.buffer[:])
	r.head = sortKey{binary.BigEndian.Uint64(r.buffer[:]), int64(binary.BigEndian.Uint64(r.buffer[8:]))}
	return err
}

// keyRuns is a heap, with the lowest head first.
type keyRuns []*keyRun

func (h keyRuns) Len() int           { return len(h) }
func (h keyRuns) Less(i, j int) bool { return h[i].head.order < h[j].head.order }
func (h keyRuns) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *keyRuns) Push(r any)        { *h = append(*h, r.(*keyRun)) }

func (h *keyRuns) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
