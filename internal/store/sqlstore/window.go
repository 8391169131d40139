package sqlstore

import (
	"context"
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/value"
)

// Results are stored nearly in the order of the sweep. Holding back those that come early, where
// the database would sort them all, makes an export a third faster.

// The most that a window holds.
const (
	windowRows  = 1 << 18
	windowBytes = 32 << 20
)

// A window puts rows in the order of their positions, from 0 on. When it has no room for a row, it
// stops at that position, and the database must sort the rest.
type window struct {
	next, end int64          // the positions that have not been given
	absent    map[int64]bool // those known to have no row
	early     [][]byte       // by position, in a ring
	bytes     int
	cells     []Cell
}

// openWindow returns nil unless the results are likely to pass through one. It counts those with no position.
func (v *snapshot) openWindow(ctx context.Context, s *shape) (w *window, unplaced int64, err error) {
	n, err := v.ints(ctx, 4, "SELECT count(*), count(_position), coalesce(max(_position), 0) + 1, coalesce(max(abs(_seq - _position)), 0) FROM "+store.Quote(s.table))
	if err != nil {
		return nil, 0, err
	}
	unplaced, span, gaps, farthest := n[0]-n[1], n[2], n[2]-n[1], n[3]
	isLarge := func(f Field) bool { return f.Type.IsArray() || f.Type == value.Bytes || f.Type == value.JSON }
	if span < 1 || gaps > windowRows || farthest > windowRows/2 || s.Driven || slices.ContainsFunc(s.fields, isLarge) {
		return nil, unplaced, nil
	}
	w = &window{end: span, absent: map[int64]bool{}, early: make([][]byte, min(span, windowRows))}
	if gaps > 0 && v.present[v.Failures] == ours {
		sql := fmt.Sprintf("SELECT _position FROM %s WHERE _position < %d LIMIT %d", store.Quote(v.Failures), span, gaps)
		err = v.Scan(ctx, sql, nil, []value.Type{value.Int}, func(c []Cell) error {
			w.absent[c[0].Int] = true
			return nil
		})
	}
	if err != nil || int64(len(w.absent)) < gaps {
		return nil, unplaced, err
	}
	for w.absent[w.next] {
		w.next++
	}
	return w, unplaced, nil
}

// add takes a row, and gives all that are due.
func (w *window) add(position int64, row []Cell, give func([]Cell) error) (err error) {
	if position <= w.next {
		w.next = max(w.next, position+1)
		err = give(row)
	} else if position-w.next < int64(len(w.early)) && w.bytes < windowBytes {
		slot := &w.early[position%int64(len(w.early))]
		w.bytes -= len(*slot)
		*slot = appendCells(*slot, row)
		w.bytes += len(*slot)
	}
	for ; err == nil; w.next++ {
		slot := &w.early[w.next%int64(len(w.early))]
		if len(*slot) == 0 && !w.absent[w.next] {
			break
		}
		for rest := *slot; len(rest) > 0 && err == nil; {
			w.cells, rest = cutCells(w.cells[:0], rest, len(row))
			err = give(w.cells)
		}
		w.bytes -= len(*slot)
		*slot = (*slot)[:0]
		if cap(*slot) > windowBytes/windowRows {
			*slot = nil
		}
	}
	return err
}

const cellHeader = 1 + 8 + 8 + 4

func appendCells(dst []byte, cells []Cell) []byte {
	dst = slices.Grow(dst, len(cells)*cellHeader)
	for _, c := range cells {
		var flags byte
		for i, set := range [...]bool{c.Null, c.Big, c.IsFloat} {
			if set {
				flags |= 1 << i
			}
		}
		dst = le.AppendUint64(le.AppendUint64(append(dst, flags), uint64(c.Int)), math.Float64bits(c.Float))
		dst = append(le.AppendUint32(dst, uint32(len(c.Data))), c.Data...)
	}
	return dst
}

func cutCells(cells []Cell, b []byte, n int) (_ []Cell, rest []byte) {
	for range n {
		end := cellHeader + int(le.Uint32(b[17:]))
		cells = append(cells, Cell{b[0]&1 != 0, b[0]&2 != 0, b[0]&4 != 0, int64(le.Uint64(b[1:])), math.Float64frombits(le.Uint64(b[9:])), b[cellHeader:end]})
		b = b[end:]
	}
	return cells, b
}

var le = binary.LittleEndian
