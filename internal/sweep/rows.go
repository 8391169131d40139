package sweep

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/farmrun/farmrun/internal/value"
)

const (
	maxRows   = 1_000_000_000
	blockRows = 16        // rows for each offset that is kept
	inMemory  = 256 << 10 // bytes of rows that need no file
	rowHeader = 8         // a row's length and its line, then its values
)

// rows is an axis read from a file or a folder. It keeps a private copy, in an unlinked
// temporary file once that is large, so that no edit during a run can change a task.
type rows struct {
	index
	source string // for messages

	file    *os.File
	written int64
	pending []byte // what has not been written; everything, if there is no file
	offsets []int64
	hash    *xxh3.Hasher
	point   []value.Value
}

// newRows returns an axis for adjacent columns, which will be given about this many rows.
func (s *Sweep) newRows(source string, first, columns int, expected int64) *rows {
	r := &rows{source: source, hash: xxh3.New(), point: make([]value.Value, first+columns)}
	for i := range columns {
		r.columns = append(r.columns, first+i)
	}
	r.reserve(min(expected, maxRows))
	s.axes, s.files = append(s.axes, r), append(s.files, r)
	return r
}

// append adds a row, which came from the given line of the source, or 0.
func (r *rows) append(line int, cells ...value.Value) error {
	if r.size() == maxRows {
		return fmt.Errorf("%s has more rows than the limit of 1,000,000,000; split it", r.source)
	}
	start := len(r.pending)
	if r.size()%blockRows == 0 {
		r.offsets = append(r.offsets, r.written+int64(start))
	}
	r.pending = binary.LittleEndian.AppendUint64(r.pending, uint64(line)<<32)
	for _, cell := range cells {
		r.pending = value.AppendValue(r.pending, cell)
	}
	body := r.pending[start+rowHeader:]
	binary.LittleEndian.PutUint32(r.pending[start:], uint32(len(body)))
	_, _ = r.hash.Write(body) // a hash takes everything
	copy(r.point[r.columns[0]:], cells)
	r.add(r.point)
	if len(r.pending) > inMemory {
		return r.flush()
	}
	return nil
}

func (r *rows) flush() (err error) {
	if r.file == nil {
		r.file, err = os.CreateTemp("", "farmrun-sweep-")
		if err == nil {
			err = os.Remove(r.file.Name())
		}
	}
	if err == nil {
		_, err = r.file.Write(r.pending)
	}
	if err != nil {
		return fmt.Errorf("cannot keep a copy of %s for this run: %w; set TMPDIR to a folder with room", r.source, err)
	}
	r.written += int64(len(r.pending))
	r.pending = r.pending[:0]
	return nil
}

// finish ends the appending, and makes the rows readable.
func (r *rows) finish() error {
	r.sort()
	if r.file == nil {
		return nil
	}
	err := r.flush()
	r.pending = nil
	return err
}

func (r *rows) close() error {
	if r.file == nil {
		return nil
	}
	if err := r.file.Close(); !errors.Is(err, os.ErrClosed) {
		return err
	}
	return nil
}

// A rowReader reads rows from the copy, and seeks only when asked for one that is not near.
type rowReader struct {
	*rows
	data    io.ReaderAt
	section io.SectionReader // of data, from the last seek on
	in      *bufio.Reader
	next    int64 // the row that in is at
	header  [rowHeader]byte
	body    []byte
}

func (r *rows) open() *rowReader {
	reader := &rowReader{rows: r, data: bytes.NewReader(r.pending), in: bufio.NewReader(nil)}
	if r.file != nil {
		reader.data = r.file
	}
	return reader
}

func (r *rows) reader() func(int64, []value.Value) error { return r.open().read }

func (r *rowReader) read(i int64, values []value.Value) (err error) {
	if r.next == 0 || i < r.next || i >= r.next+blockRows {
		r.next = i - i%blockRows
		r.section = *io.NewSectionReader(r.data, r.offsets[i/blockRows], math.MaxInt64)
		r.in.Reset(&r.section)
	}
	for ; r.next <= i && err == nil; r.next++ {
		_, err = io.ReadFull(r.in, r.header[:])
		if err == nil {
			length := int(binary.LittleEndian.Uint32(r.header[:]))
			r.body = slices.Grow(r.body[:0], length)[:length]
			_, err = io.ReadFull(r.in, r.body)
		}
	}
	for j, rest := 0, r.body; j < len(r.columns) && err == nil; j++ {
		values[r.columns[j]], rest, err = value.Next(rest)
	}
	if err != nil {
		r.next = 0 // so that the next read seeks
		return fmt.Errorf("cannot read this run's copy of %s: %w", r.source, err)
	}
	return nil
}

// line returns the source's line of the row that was read last.
func (r *rowReader) line() int { return int(binary.LittleEndian.Uint32(r.header[4:])) }

func (r *rows) place(line int) string {
	if line == 0 {
		return r.source
	}
	return fmt.Sprintf("%s:%d", r.source, line)
}

// each visits the rows in order, until visit returns an error or false.
func (r *rows) each(visit func(line int, values []value.Value) (more bool, err error)) error {
	in, values := r.open(), make([]value.Value, len(r.point))
	for i := range r.size() {
		if err := in.read(i, values); err != nil {
			return err
		}
		if more, err := visit(in.line(), values); err != nil || !more {
			return err
		}
	}
	return nil
}

func (r *rows) check(accept func(int, value.Value) error) error {
	return r.each(func(line int, values []value.Value) (bool, error) {
		for _, column := range r.columns {
			if err := accept(column, values[column]); err != nil {
				return false, fmt.Errorf("%s: %w", r.place(line), err)
			}
		}
		return true, nil
	})
}

func (r *rows) digest() xxh3.Uint128 { return r.hash.Sum128() }
