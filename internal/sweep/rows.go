package sweep

import (
	"encoding/binary"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/farmrun/farmrun/internal/config"
	"github.com/farmrun/farmrun/internal/config/literal"
	"github.com/farmrun/farmrun/internal/value"
)

const (
	maxRows   = 1_000_000_000
	blockRows = 16        // rows that are read together
	inMemory  = 512 << 10 // bytes of rows that need no file
	rowHeader = 8         // a row's length and its line, then its values
)

// rows is an axis whose entries are all written out: those of a list, a file or a folder. It
// keeps a private copy, in an unlinked temporary file once that is large, so that no edit
// during a run can change a task.
type rows struct {
	index
	source string   // for messages
	places []string // of each row, if they are in the config

	file    *os.File
	written int64
	pending []byte  // what has not been written; everything, if there is no file
	offsets []int64 // where each block starts, and after finish where the last one ends
	hash    *xxh3.Hasher
	point   []value.Value
}

// newRows adds an axis for adjacent columns, which will be given about this many rows.
func (s *Sweep) newRows(source string, first, columns int, expected int64) *rows {
	r := &rows{source: source, hash: xxh3.New(), point: make([]value.Value, first+columns)}
	for i := range columns {
		r.columns = append(r.columns, first+i)
	}
	r.reserve(min(expected, maxRows))
	s.axes = append(s.axes, r)
	s.copies = append(s.copies, r)
	return r
}

// append adds a row, which came from the given line of the source, or 0.
// Where there are places, line counts those from 1.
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
	copy(r.point[len(r.point)-len(r.columns):], cells)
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
	r.offsets = append(r.offsets, r.written+int64(len(r.pending)))
	if r.file == nil {
		return nil
	}
	return r.flush()
}

// A rowReader reads rows from the copy, a block at a time.
type rowReader struct {
	*rows
	block int64  // the one in data
	data  []byte // empty before the first read, and after a failed one
	line  int    // in the source, of the row that was read last
}

func (r *rows) reader() func(int64, []value.Value) error { return (&rowReader{rows: r}).read }

func (r *rowReader) load(block int64) (err error) {
	r.block = block
	start, end := r.offsets[block], r.offsets[block+1]
	if r.file == nil {
		r.data = r.pending[start:end]
		return nil
	}
	r.data = slices.Grow(r.data[:0], int(end-start))[:end-start]
	_, err = r.file.ReadAt(r.data, start)
	return err
}

func (r *rowReader) read(i int64, values []value.Value) (err error) {
	if len(r.data) == 0 || i/blockRows != r.block {
		if err := r.load(i / blockRows); err != nil {
			r.data = nil
			return fmt.Errorf("cannot read this run's copy of %s: %w", r.source, err)
		}
	}
	row := r.data
	for range i % blockRows {
		row = row[rowHeader+binary.LittleEndian.Uint32(row):]
	}
	r.line = int(binary.LittleEndian.Uint32(row[4:]))
	row = row[rowHeader:]
	for j := 0; j < len(r.columns) && err == nil; j++ {
		values[r.columns[j]], row, err = value.Next(row)
	}
	return err
}

func (r *rows) place(line int) string {
	switch {
	case line == 0:
		return r.source
	case r.places != nil:
		return r.places[line-1]
	}
	return fmt.Sprintf("%s:%d", r.source, line)
}

// each visits the rows in order, until visit returns an error or false.
func (r *rows) each(visit func(line int, values []value.Value) (more bool, err error)) error {
	in, values := &rowReader{rows: r}, make([]value.Value, len(r.point))
	for i := range r.size() {
		if err := in.read(i, values); err != nil {
			return err
		}
		if more, err := visit(in.line, values); err != nil || !more {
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

func (s *Sweep) addList(p config.Param, column int) error {
	values, err := s.listed(p, column)
	if err != nil {
		return err
	}
	if len(values) == 0 {
		s.notices = append(s.notices, fmt.Sprintf("%s: parameter %q is an empty list, so there are no tasks; to pass an empty list, write {value: []}", p.Place, p.Name))
	}
	r := s.newRows(p.Place, column, 1, int64(len(values)))
	r.places = p.Places
	for i, v := range values {
		if err := r.append(i+1, v); err != nil {
			return err
		}
	}
	return r.finish()
}

// listed settles the type of a column whose values are written in the config, and returns them in it.
func (s *Sweep) listed(p config.Param, column int) ([]value.Value, error) {
	c := &s.columns[column]
	guessed := c.Type == value.Unknown
	if guessed {
		var guess literal.Guess
		for _, v := range p.Values {
			guess.Add(v)
		}
		c.Type = guess.Type()
	}
	values := make([]value.Value, len(p.Values))
	spellings := map[string]value.Value{}
	for i, v := range p.Values {
		if !guessed || c.Type == value.Text {
			var err error
			v, err = literal.Convert(nil, v, c.Type)
			if err != nil {
				return nil, fmt.Errorf("%s: parameter %q: %w", p.Places[i], p.Name, err)
			}
		}
		values[i] = v
		if guessed && v.Kind().IsNumber() {
			number := string(v.AppendCanonical(nil))
			if first, ok := spellings[number]; ok && spelledOtherwise(first, v) {
				return nil, twoSpellings(p.Places[i], p.Name, first.String(), v.String())
			}
			spellings[number] = v
		}
	}
	return values, nil
}

// spelledOtherwise reports whether two equal numbers were typed so differently that they may
// be two names. The -0.00 that rounding leaves, and nan beside NaN, are not.
func spelledOtherwise(a, b value.Value) bool {
	return !strings.EqualFold(strings.TrimLeft(a.String(), "+-"), strings.TrimLeft(b.String(), "+-"))
}

func twoSpellings(place, name, first, second string) error {
	return fmt.Errorf("%s: parameter %q has one number spelled in two ways, %v and %v; if they are different things, set types: {%[2]s: text}, and if not, spell them alike or set types: {%[2]s: float}",
		place, name, first, second)
}
