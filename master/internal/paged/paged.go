// Package paged holds an item for each open task, in memory that follows the number of
// open tasks and not the number that have run.
package paged

import "iter"

const pageSize = 256

// A Table numbers its items from 0 as they are added. The zero Table is empty.
type Table[T any] struct {
	pages map[int64]*page[T]
	last  *page[T] // tasks come and go in runs, so most look-ups need no map
	spare []*page[T]
	added int64
}

type page[T any] struct {
	index   int64
	removed int
	open    [pageSize]bool
	items   [pageSize]T
}

// Added returns the number that the next item will get.
func (t *Table[T]) Added() int64 { return t.added }

// Add adds a zero item and returns it.
func (t *Table[T]) Add() *T {
	n := t.added
	t.added++
	if n%pageSize == 0 {
		if t.pages == nil {
			t.pages = map[int64]*page[T]{}
		}
		if last := len(t.spare) - 1; last >= 0 {
			t.last, t.spare = t.spare[last], t.spare[:last]
		} else {
			t.last = new(page[T])
		}
		t.last.index, t.last.removed = n/pageSize, 0
		t.pages[t.last.index] = t.last
	}
	p := t.page(n)
	p.open[n%pageSize] = true
	return &p.items[n%pageSize]
}

func (t *Table[T]) page(n int64) *page[T] {
	if t.last == nil || t.last.index != n/pageSize {
		t.last = t.pages[n/pageSize]
	}
	return t.last
}

// Get returns item n, or nil if it was removed or never added.
func (t *Table[T]) Get(n int64) *T {
	if p := t.page(n); p != nil && n >= 0 && p.open[n%pageSize] {
		return &p.items[n%pageSize]
	}
	return nil
}

// Remove removes item n, which must be there.
func (t *Table[T]) Remove(n int64) {
	p := t.page(n)
	var zero T
	p.items[n%pageSize], p.open[n%pageSize] = zero, false
	p.removed++
	if p.removed == pageSize {
		delete(t.pages, p.index)
		t.last, t.spare = nil, append(t.spare, p)
	}
}

// All yields every item, in no order.
func (t *Table[T]) All() iter.Seq2[int64, *T] {
	return func(yield func(int64, *T) bool) {
		for _, p := range t.pages {
			for i, open := range &p.open {
				if open && !yield(p.index*pageSize+int64(i), &p.items[i]) {
					return
				}
			}
		}
	}
}
