package sweep

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/farmrun/farmrun/internal/value"
)

// A Cursor makes a sweep's tasks. It is not safe for concurrent use, but cursors are
// independent of each other.
type Cursor struct {
	point   *point
	entries []int64 // room for those of the next point

	loaded bool  // point and first are those of number
	number int64 // of the point: a position divided by repeat
	first  int64 // the replicate number of the point's first task
}

// Cursor returns a new cursor.
func (s *Sweep) Cursor() *Cursor {
	return &Cursor{point: s.newPoint(), entries: make([]int64, len(s.axes))}
}

// At returns the task at a position; it is fastest when positions ascend by one. The values
// are in the order of Columns, are valid until the next call, and must not be changed.
func (c *Cursor) At(position int64) (values []value.Value, replicate int64, err error) {
	length, repeat := c.point.length, c.point.repeat
	if position < 0 || position >= length {
		return nil, 0, fmt.Errorf("position %d is outside the sweep of %d tasks", position, length)
	}
	number, replicate := divide(position, repeat)
	if !c.loaded || number != c.number {
		err = c.load(number)
		c.loaded = err == nil
	}
	if err != nil {
		return nil, 0, err
	}
	return c.point.values, c.first + replicate, nil
}

// load reads the entries in which a point differs from the last one.
func (c *Cursor) load(number int64) error {
	p := c.point
	p.split(number, c.entries)
	for at, entry := range c.entries {
		if err := p.move(at, entry); err != nil {
			return err
		}
	}
	nth, _ := p.duplicates(c.entries)
	c.number, c.first = number, nth*p.repeat
	return p.compute()
}

// duplicates returns how many points equal the one with these entries, and which of them it is. They
// are the product of each axis's equal entries, so that is again a number with a digit for each axis.
// where keeps all of them or none.
func (s *Sweep) duplicates(entries []int64) (nth, of int64) {
	of = 1
	for at, a := range slices.Backward(s.axes) {
		digit, equal := a.duplicates(entries[at])
		nth += digit * of
		of *= equal
	}
	return nth, of
}

// split gives each axis its entry in the point with this number.
func (s *Sweep) split(number int64, entries []int64) {
	if s.filter != nil {
		s.filter.split(number, entries)
		return
	}
	for at, a := range slices.Backward(s.axes) {
		number, entries[at] = divide(number, a.size())
	}
}

// divide spares the commonest cases a 64-bit division, which takes older Intel processors as long as the rest of a point.
func divide(n, by int64) (quotient, rest int64) {
	switch {
	case by == 1:
		return n, 0
	case n < by:
		return 0, n
	case n <= math.MaxUint32:
		return int64(uint32(n) / uint32(by)), int64(uint32(n) % uint32(by))
	}
	return n / by, n % by
}

// number undoes split. It reports false for a point that where drops.
func (s *Sweep) number(entries []int64) (number int64, ok bool) {
	if s.filter != nil {
		return s.filter.number(entries), s.filter.keeps(entries)
	}
	for at, a := range s.axes {
		number = number*a.size() + entries[at]
	}
	return number, true
}

// Locate returns the position of a task, given its values in the order of Columns.
// Those of computed parameters are not looked at.
func (s *Sweep) Locate(values []value.Value, replicate int64) (position int64, ok bool) {
	if len(values) != len(s.columns) || replicate < 0 || s.length == 0 {
		return 0, false
	}
	entries := make([]int64, len(s.axes))
	k := replicate / s.repeat
	for at, a := range slices.Backward(s.axes) {
		i, of := a.find(values, k)
		if of == 0 {
			return 0, false
		}
		entries[at] = i
		k /= of
	}
	number, kept := s.number(entries)
	if k != 0 || !kept {
		return 0, false
	}
	return number*s.repeat + replicate%s.repeat, true
}

// An index finds an axis's entries by their values. It costs 16 bytes an entry, and 8 more
// if any two are equal.
type index struct {
	columns []int
	keys    []key // in order once sort has run
	groups  []group
	form    []byte // used only while adding
}

// A key stands for an entry's values by 96 bits of their hash, which even a billion entries
// share by chance less than once in 10^11 sweeps.
type key struct {
	high       uint64
	low, entry uint32
}

// A group says how many entries equal one entry, and which of them it is. Zero means only itself.
type group struct{ nth, of uint32 }

func (k key) compare(other key) int {
	return cmp.Or(cmp.Compare(k.high, other.high), cmp.Compare(k.low, other.low))
}

func (x *index) keyOf(form []byte, values []value.Value) (key, []byte) {
	for _, column := range x.columns {
		form = values[column].AppendCanonical(form)
	}
	h := xxh3.Hash128(form)
	return key{high: h.Hi, low: uint32(h.Lo)}, form
}

// reserve makes room at once, since growing would need more than twice the memory for a moment.
func (x *index) reserve(entries int64) { x.keys = make([]key, 0, entries) }

func (x *index) add(values []value.Value) {
	var k key
	k, x.form = x.keyOf(x.form[:0], values)
	k.entry = uint32(len(x.keys))
	x.keys = append(x.keys, k)
}

// sort ends the adding, and numbers the equal entries.
func (x *index) sort() {
	slices.SortFunc(x.keys, func(a, b key) int { return cmp.Or(a.compare(b), cmp.Compare(a.entry, b.entry)) })
	for start := 0; start < len(x.keys); {
		end := start + 1
		for end < len(x.keys) && x.keys[end].compare(x.keys[start]) == 0 {
			end++
		}
		if end-start > 1 {
			if x.groups == nil {
				x.groups = make([]group, len(x.keys))
			}
			for nth, k := range x.keys[start:end] {
				x.groups[k.entry] = group{uint32(nth), uint32(end - start)}
			}
		}
		start = end
	}
}

func (x *index) sets() []int { return x.columns }

func (x *index) size() int64 { return int64(len(x.keys)) }

func (x *index) hasDuplicates() bool { return x.groups != nil }

func (x *index) duplicates(i int64) (nth, of int64) {
	if x.groups == nil {
		return 0, 1
	}
	return int64(x.groups[i].nth), int64(max(x.groups[i].of, 1))
}

func (x *index) find(values []value.Value, k int64) (i, of int64) {
	var room [256]byte
	want, _ := x.keyOf(room[:0], values)
	at, found := slices.BinarySearchFunc(x.keys, want, key.compare)
	if !found {
		return 0, 0
	}
	_, of = x.duplicates(int64(x.keys[at].entry))
	return int64(x.keys[at+int(k%of)].entry), of
}
