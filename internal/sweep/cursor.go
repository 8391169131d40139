package sweep

import (
	"fmt"
	"slices"

	"github.com/farmrun/farmrun/internal/value"
)

// A Cursor makes a sweep's tasks. It is not safe for concurrent use, but cursors are
// independent of each other.
type Cursor struct {
	wheels   []wheel // the fastest first
	values   []value.Value
	length   int64
	repeat   int64
	hasTwins bool

	next  int64 // the position after the one held, or -1 when none is held
	copy  int64 // which of repeat
	first int64 // the replicate number of this point's first copy
}

// A wheel is an axis as a digit of the position.
type wheel struct {
	size, at int64
	read     func(i int64, values []value.Value) error
	twins    func(i int64) (nth, of int64)
}

// Cursor returns a new cursor.
func (s *Sweep) Cursor() *Cursor {
	c := &Cursor{values: make([]value.Value, len(s.columns)), length: s.length, repeat: s.repeat(), next: -1}
	var single []wheel // last, where turning the others never reaches them
	for _, a := range slices.Backward(s.axes) {
		w := wheel{size: a.size(), at: -1, read: a.reader(), twins: a.twins()}
		c.hasTwins = c.hasTwins || w.twins != nil
		if w.size == 1 {
			single = append(single, w)
		} else {
			c.wheels = append(c.wheels, w)
		}
	}
	c.wheels = append(c.wheels, single...)
	return c
}

// At returns the task at a position; it is fastest when positions ascend by one. The values
// are in the order of Columns, are valid until the next call, and must not be changed.
func (c *Cursor) At(position int64) (values []value.Value, replicate int64, err error) {
	switch {
	case position < 0 || position >= c.length:
		return nil, 0, fmt.Errorf("position %d is outside the sweep of %d tasks", position, c.length)
	case position != c.next:
		err = c.seek(position)
	case c.copy+1 < c.repeat:
		c.copy++
	default:
		err = c.turn()
	}
	if err != nil {
		c.next = -1
		return nil, 0, err
	}
	c.next = position + 1
	return c.values, c.first + c.copy, nil
}

func (c *Cursor) turn() error {
	c.copy = 0
	for i := range c.wheels {
		w := &c.wheels[i]
		to := w.at + 1
		if to == w.size {
			to = 0
		}
		if err := w.set(to, c.values); err != nil {
			return err
		}
		if to != 0 {
			break
		}
	}
	if c.hasTwins {
		c.number()
	}
	return nil
}

func (c *Cursor) seek(position int64) error {
	rest := position / c.repeat
	c.copy = position % c.repeat
	for i := range c.wheels {
		w := &c.wheels[i]
		if to := rest % w.size; to != w.at {
			if err := w.set(to, c.values); err != nil {
				return err
			}
		}
		rest /= w.size
	}
	c.number()
	return nil
}

func (w *wheel) set(i int64, values []value.Value) error {
	err := w.read(i, values)
	if w.at = i; err != nil {
		w.at = -1
	}
	return err
}

// number counts the equal points that come earlier. They are the product of each axis's
// equal entries, so the count is a number with a digit for each axis.
func (c *Cursor) number() {
	c.first = 0
	weight := c.repeat
	for i := range c.wheels {
		if w := &c.wheels[i]; w.twins != nil {
			nth, of := w.twins(w.at)
			c.first, weight = c.first+nth*weight, weight*of
		}
	}
}

// Locate returns the position of a task, given its values in the order of Columns.
func (s *Sweep) Locate(values []value.Value, replicate int64) (position int64, ok bool) {
	if len(values) != len(s.columns) || replicate < 0 || s.length == 0 {
		return 0, false
	}
	weight := s.repeat()
	position, k := replicate%weight, replicate/weight
	for _, a := range slices.Backward(s.axes) {
		i, of := a.find(values, k)
		if of == 0 {
			return 0, false
		}
		position, weight, k = position+i*weight, weight*a.size(), k/of
	}
	if k != 0 {
		return 0, false
	}
	return position, true
}
