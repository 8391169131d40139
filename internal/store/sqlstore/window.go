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

const (
	// The most that a window holds.
	windowRows  = 1 << 18
	windowBytes = 32 << 20
	// A row that was stored this many after its turn, as after a retry, is fetched beforehand.
	lateBy = windowRows / 2
)

// A window puts rows in the order of their positions, from 0 on. When it has no room for a row, it
// stops at that position, and the database must sort the rest.
type window struct {
	next, end int64            // the positions that have not been given
	stop      int64            // the first position whose row had no room, or end
	early     [][]byte         // by position, in a ring
	far       map[int64][]byte // the rows beyond the ring, and nil where there is known to be none
	bytes     int
	cells     []Cell
	passes    []string // the conditions that fetch all rows, in turn
}

// openWindow returns nil unless the results are likely to pass through one. It counts those with no position.
func (v *snapshot) openWindow(ctx context.Context, s *shape) (w *window, unplaced int64, err error) {
	isLate := fmt.Sprint("_seq - _position > ", lateBy)
	n, err := v.ints(ctx, 4, "SELECT count(*), count(_position), coalesce(max(_position), 0) + 1, count(*) FILTER (WHERE abs(_seq - _position) > "+
		fmt.Sprint(lateBy)+") FROM "+store.Quote(s.table))
	if err != nil {
		return nil, 0, err
	}
	unplaced, span, gaps, strays := n[0]-n[1], n[2], n[2]-n[1], n[3]
	isLarge := func(f Field) bool { return f.Type.IsArray() || f.Type == value.Bytes || f.Type == value.JSON }
	if span < 1 || gaps+strays > windowRows/2 || s.Driven || slices.ContainsFunc(s.fields, isLarge) {
		return nil, unplaced, nil
	}
	w = &window{end: span, stop: span, far: map[int64][]byte{}, early: make([][]byte, min(span, windowRows)), passes: []string{"_position IS NOT NULL"}}
	if strays > 0 {
		w.passes = []string{isLate, "NOT " + isLate}
	}
	if gaps > 0 && v.present[v.Failures] == ours {
		sql := fmt.Sprintf("SELECT _position FROM %s WHERE _position < %d LIMIT %d", store.Quote(v.Failures), span, gaps)
		err = v.Scan(ctx, sql, nil, []value.Type{value.Int}, func(c []Cell) error {
			w.far[c[0].Int] = nil
			return nil
		})
	}
	if err != nil || int64(len(w.far)) < gaps {
		return nil, unplaced, err
	}
	return w, unplaced, nil
}

// add takes a row, and gives all that are due.
func (w *window) add(position int64, row []Cell, give func([]Cell) error) (err error) {
	hold := func(rows []byte) []byte {
		more := appendCells(rows, row)
		w.bytes += len(more) - len(rows)
		return more
	}
	switch ring := int64(len(w.early)); {
	case position >= w.stop:
	case position <= w.next:
		w.next = max(w.next, position+1)
		err = give(row)
	case w.bytes < windowBytes && position-w.next < ring:
		w.early[position%ring] = hold(w.early[position%ring])
	case w.bytes < windowBytes && len(w.far) < len(w.early):
		w.far[position] = hold(w.far[position])
	default:
		w.stop = position
	}
	for ; err == nil && w.next < w.stop; w.next++ {
		slot := &w.early[w.next%int64(len(w.early))]
		if far, ok := w.far[w.next]; ok {
			*slot = append(*slot, far...)
			delete(w.far, w.next)
		} else if len(*slot) == 0 {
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
