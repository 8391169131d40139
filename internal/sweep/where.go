package sweep

import (
	"encoding/binary"
	"fmt"
	"math/bits"
	"slices"
	"sort"

	"github.com/zeebo/xxh3"

	"github.com/farmrun/farmrun/internal/value"
)

// A filter numbers the points that where keeps. It has a bit for each combination of the axes
// that where reads; the other axes only multiply, so they may be of any size.
type filter struct {
	axes   []int   // those that where reads
	sizes  []int64 // of all axes
	length int64   // the number of combinations
	words  []uint64
	before []int32 // for each word, the bits that are set in earlier ones
}

func (s *Sweep) addFilter() error {
	if s.cfg.Where == "" {
		return nil
	}
	where, err := s.compile(s.cfg.Where, s.cfg.Place("where")+": where")
	if err == nil {
		err = s.resolve(where)
	}
	if err != nil || s.length == 0 {
		return err
	}
	f := &filter{axes: s.axesOf(where), words: []uint64{0}, before: []int32{0}}
	for _, a := range s.axes {
		f.sizes = append(f.sizes, a.size())
	}
	err = s.walk(where, f.axes, nil, func(p *point) error {
		v, err := p.evaluate(where)
		if err != nil {
			return err
		}
		if v.Kind() != value.KindBool {
			return p.explain(where, fmt.Errorf("this gives %v, not true or false; write a comparison, as in n > 0", v.Kind()))
		}
		f.add(v.Bool())
		return nil
	})
	if err != nil {
		return err
	}
	if f.kept() == 0 {
		return fmt.Errorf("%s holds for no point, so there would be no task; loosen it, or add values", where.label)
	}
	s.filter = f
	s.length = s.length / f.length * f.kept()
	return nil
}

// add appends a combination. There is always a word for the next, which rank(length) reads.
func (f *filter) add(keep bool) {
	last := len(f.words) - 1
	if keep {
		f.words[last] |= 1 << (f.length % 64)
	}
	f.length++
	if f.length%64 == 0 {
		f.before = append(f.before, f.before[last]+int32(bits.OnesCount64(f.words[last])))
		f.words = append(f.words, 0)
	}
}

func (f *filter) reads(axis int) bool { return slices.Contains(f.axes, axis) }

func (f *filter) kept() int64 { return f.rank(f.length) }

// rank returns how many combinations before this one are kept.
func (f *filter) rank(combination int64) int64 {
	word := combination / 64
	return int64(f.before[word]) + int64(bits.OnesCount64(f.words[word]&(1<<(combination%64)-1)))
}

// nth returns the kept combination that has n others before it.
func (f *filter) nth(n int64) int64 {
	at := sort.Search(len(f.before), func(i int) bool { return int64(f.before[i]) > n }) - 1
	word := f.words[at]
	for range n - int64(f.before[at]) {
		word &= word - 1
	}
	return int64(at*64 + bits.TrailingZeros64(word))
}

// keeps reports whether the point with these entries, one for each axis, is kept.
func (f *filter) keeps(entries []int64) bool {
	var combination int64
	for _, axis := range f.axes {
		combination = combination*f.sizes[axis] + entries[axis]
	}
	return f.words[combination/64]>>(combination%64)&1 == 1
}

// A span is the points whose slower axes have been chosen: the kept ones among some adjacent
// combinations, each times the entries of the faster axes that where does not read.
type span struct{ first, combinations, times int64 }

func (f *filter) whole() span {
	all := span{combinations: f.length, times: 1}
	for axis, size := range f.sizes {
		if !f.reads(axis) {
			all.times *= size
		}
	}
	return all
}

// narrow chooses the next axis's entry, and returns how many of the span's points precede that.
func (f *filter) narrow(s span, axis int, entry int64) (_ span, skipped int64) {
	start := f.rank(s.first)
	if !f.reads(axis) {
		s.times /= f.sizes[axis]
		return s, entry * (f.rank(s.first+s.combinations) - start) * s.times
	}
	s.combinations /= f.sizes[axis]
	s.first += entry * s.combinations
	return s, (f.rank(s.first) - start) * s.times
}

// number returns how many kept points come before the one with these entries.
func (f *filter) number(entries []int64) (point int64) {
	s := f.whole()
	for axis, entry := range entries {
		var skipped int64
		s, skipped = f.narrow(s, axis, entry)
		point += skipped
	}
	return point
}

// split undoes number.
func (f *filter) split(point int64, entries []int64) {
	s := f.whole()
	for axis, size := range f.sizes {
		if f.reads(axis) {
			entries[axis] = (f.nth(f.rank(s.first)+point/s.times) - s.first) / (s.combinations / size)
		} else {
			_, each := f.narrow(s, axis, 1)
			entries[axis] = point / each
		}
		var skipped int64
		s, skipped = f.narrow(s, axis, entries[axis])
		point -= skipped
	}
}

func (f *filter) digest() xxh3.Uint128 {
	form := fmt.Appendf(nil, "%d", f.axes)
	for _, word := range f.words {
		form = binary.BigEndian.AppendUint64(form, word)
	}
	return xxh3.Hash128(form)
}

// used reports, for each entry of an axis that where reads, whether a kept point has it.
func (f *filter) used(axis int) []bool {
	faster := int64(1)
	for _, other := range f.axes[slices.Index(f.axes, axis)+1:] {
		faster *= f.sizes[other]
	}
	used := make([]bool, f.sizes[axis])
	for at, word := range f.words {
		for ; word != 0; word &= word - 1 {
			combination := int64(at*64 + bits.TrailingZeros64(word))
			used[combination/faster%f.sizes[axis]] = true
		}
	}
	return used
}

// checkKept does Sweep.Check for an axis that where reads, without the values that no task has.
func (s *Sweep) checkKept(axis int, accept func(int, value.Value) error) error {
	a := s.axes[axis]
	read := a.reader()
	place := s.Place
	if r, ok := a.(*rows); ok {
		in := &rowReader{rows: r}
		read = in.read
		place = func(int) string { return r.place(in.line) }
	}
	values := make([]value.Value, len(s.columns))
	for entry, used := range s.filter.used(axis) {
		if !used {
			continue
		}
		if err := read(int64(entry), values); err != nil {
			return err
		}
		for _, column := range a.sets() {
			if err := accept(column, values[column]); err != nil {
				return fmt.Errorf("%s: %w", place(column), err)
			}
		}
	}
	return nil
}
