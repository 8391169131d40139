package sweep

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/farmrun/farmrun/internal/value"
)

// A Cursor makes a sweep's tasks. It is not safe for concurrent use, but cursors are
// independent of each other.
type Cursor struct {
	digits []digit // the fastest first
	values []value.Value
	length int64
	repeat int64

	loaded bool  // values, first and the digits are those of point
	point  int64 // a position divided by repeat
	first  int64 // the replicate number of the point's first task
}

// A digit is an axis's part in the number of a point.
type digit struct {
	axis
	read func(i int64, values []value.Value) error
	at   int64 // the entry that was read last
}

// Cursor returns a new cursor.
func (s *Sweep) Cursor() *Cursor {
	c := &Cursor{values: make([]value.Value, len(s.columns)), length: s.length, repeat: s.cfg.Repeat}
	for _, a := range slices.Backward(s.axes) {
		c.digits = append(c.digits, digit{axis: a, read: a.reader()})
	}
	return c
}

// At returns the task at a position; it is fastest when positions ascend by one. The values
// are in the order of Columns, are valid until the next call, and must not be changed.
func (c *Cursor) At(position int64) (values []value.Value, replicate int64, err error) {
	if position < 0 || position >= c.length {
		return nil, 0, fmt.Errorf("position %d is outside the sweep of %d tasks", position, c.length)
	}
	if point := position / c.repeat; !c.loaded || point != c.point {
		err = c.load(point)
		c.loaded = err == nil
	}
	if err != nil {
		return nil, 0, err
	}
	return c.values, c.first + position%c.repeat, nil
}

// load reads the entries in which point differs from the last one, and counts the equal
// points that come before it. Those are the product of each axis's equal entries, so the
// count is again a number with a digit for each axis.
func (c *Cursor) load(point int64) error {
	c.point, c.first = point, 0
	weight := c.repeat
	for i := range c.digits {
		d := &c.digits[i]
		size := d.size()
		if entry := point % size; !c.loaded || entry != d.at {
			if err := d.read(entry, c.values); err != nil {
				return err
			}
			d.at = entry
		}
		nth, of := d.duplicates(d.at)
		c.first += nth * weight
		weight *= of
		point /= size
	}
	return nil
}

// Locate returns the position of a task, given its values in the order of Columns.
func (s *Sweep) Locate(values []value.Value, replicate int64) (position int64, ok bool) {
	if len(values) != len(s.columns) || replicate < 0 || s.length == 0 {
		return 0, false
	}
	weight := s.cfg.Repeat
	position, k := replicate%weight, replicate/weight
	for _, a := range slices.Backward(s.axes) {
		i, of := a.find(values, k)
		if of == 0 {
			return 0, false
		}
		position += i * weight
		weight *= a.size()
		k /= of
	}
	if k != 0 {
		return 0, false
	}
	return position, true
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

func (x *index) size() int64 { return int64(len(x.keys)) }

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
