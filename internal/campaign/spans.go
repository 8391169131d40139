package campaign

import (
	"cmp"
	"encoding/json"
	"iter"
	"slices"
	"sort"
)

// spans is a set of positions. Its methods, but for add and merged, need them ascending and apart.
type spans []span

type span struct{ from, to int64 } // to is not included

func spansOf(positions []int64) (s spans) {
	slices.Sort(positions)
	for _, p := range positions {
		s.add(p, p+1)
	}
	return s
}

func (s *spans) add(from, to int64) {
	if last := len(*s) - 1; last >= 0 && (*s)[last].from <= from && from <= (*s)[last].to {
		(*s)[last].to = max((*s)[last].to, to)
	} else if from < to {
		*s = append(*s, span{from, to})
	}
}

// merged puts the spans in order, and joins those that touch. It reuses their memory.
func (s spans) merged() spans {
	slices.SortFunc(s, func(a, b span) int { return cmp.Compare(a.from, b.from) })
	out := s[:0]
	for _, one := range s {
		out.add(one.from, one.to)
	}
	return out
}

func (s spans) size() (n int64) {
	for _, one := range s {
		n += one.to - one.from
	}
	return n
}

// after returns the first position from p on that is not in the set, and forgets those before it.
func (s *spans) after(p int64) int64 {
	for ; len(*s) > 0 && (*s)[0].from <= p; *s = (*s)[1:] {
		p = max(p, (*s)[0].to)
	}
	return p
}

func (s spans) has(p int64) bool { return s.covers(p, p+1) }

func (s spans) covers(from, to int64) bool {
	i := sort.Search(len(s), func(i int) bool { return s[i].to > from })
	return i < len(s) && s[i].from <= from && to <= s[i].to
}

func (s spans) plus(other spans) spans { return slices.Concat(s, other).merged() }

func (s spans) minus(other spans) spans { return slices.Collect(s.without(other)) }

// without yields the parts of s that are not in other. Its cost follows what it yields, however long other is.
func (s spans) without(other spans) iter.Seq[span] {
	return func(yield func(span) bool) {
		for _, rest := range s {
			i := sort.Search(len(other), func(i int) bool { return other[i].to > rest.from })
			for ; i < len(other) && other[i].from < rest.to; i++ {
				if other[i].from > rest.from && !yield(span{rest.from, other[i].from}) {
					return
				}
				rest.from = other[i].to
			}
			if rest.from < rest.to && !yield(rest) {
				return
			}
		}
	}
}

// head returns the first n positions, or those of the first mostSpans spans.
func head(all iter.Seq[span], n int64) (first spans) {
	for s := range all {
		if n <= 0 || len(first) == mostSpans {
			break
		}
		s.to = s.from + min(n, s.to-s.from)
		first, n = append(first, s), n-(s.to-s.from)
	}
	return first
}

func (s span) MarshalJSON() ([]byte, error) { return json.Marshal([2]int64{s.from, s.to}) }

func (s *span) UnmarshalJSON(data []byte) error {
	var pair [2]int64
	err := json.Unmarshal(data, &pair)
	s.from, s.to = pair[0], pair[1]
	return err
}
