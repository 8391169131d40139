package sweep

import (
	"fmt"
	"slices"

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
