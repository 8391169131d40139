package sweep

import (
	"fmt"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/farmrun/farmrun/internal/config"
	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/value"
)

// maxZipped bounds a zip's index.
const maxZipped = 100_000_000

// zipped is an axis whose entry i is entry i of each of its members.
type zipped struct {
	index
	members []axis
}

// addZips replaces the axes of each zip with one, in the place of the first.
func (s *Sweep) addZips() error {
	for _, zip := range s.cfg.Zips {
		members, err := s.zipMembers(zip)
		if err != nil {
			return err
		}
		z := &zipped{}
		var others []axis
		for _, a := range s.axes {
			if !slices.Contains(members, a) {
				others = append(others, a)
				continue
			}
			if z.members == nil {
				others = append(others, z)
			}
			z.members = append(z.members, a)
			z.columns = append(z.columns, a.sets()...)
		}
		s.axes = others
		if err := z.buildIndex(len(s.columns)); err != nil {
			return err
		}
	}
	return nil
}

func (s *Sweep) zipMembers(zip config.Zip) (members []axis, err error) {
	for _, name := range zip.Names {
		column := s.column(name)
		if column < 0 {
			return nil, fmt.Errorf("%s: zip names %q, which is not a parameter%s", zip.Place, name, event.DidYouMean(name, s.names()))
		}
		if column < s.inherited {
			return nil, fmt.Errorf("%s: zip names %q, which this stage inherits; compute the other from it with expr, or give both in one place", zip.Place, name)
		}
		at := s.axisOf(column)
		if at < 0 {
			return nil, fmt.Errorf("%s: %q is computed, so it already follows the parameters that it reads; take it out of zip", zip.Place, name)
		}
		members = append(members, s.axes[at])
		switch first, size := members[0].size(), s.axes[at].size(); {
		case size != first:
			return nil, fmt.Errorf("%s: zip pairs %q, which has %s, with %q, which has %s; give them equally many",
				zip.Place, zip.Names[0], event.Count(first, "value"), name, event.Count(size, "value"))
		case size > maxZipped:
			return nil, fmt.Errorf("%s: %q has more values than zip's limit of 100,000,000; use fewer", zip.Place, name)
		}
	}
	return members, nil
}

func (z *zipped) buildIndex(columns int) error {
	entries := z.members[0].size()
	z.reserve(entries)
	values, read := make([]value.Value, columns), z.reader()
	for i := range entries {
		if err := read(i, values); err != nil {
			return err
		}
		z.add(values)
	}
	z.sort()
	return nil
}

func (z *zipped) reader() func(int64, []value.Value) error {
	var readers []func(int64, []value.Value) error
	for _, a := range z.members {
		readers = append(readers, a.reader())
	}
	return func(i int64, values []value.Value) error {
		for _, read := range readers {
			if err := read(i, values); err != nil {
				return err
			}
		}
		return nil
	}
}

func (z *zipped) check(accept func(int, value.Value) error) error {
	for _, a := range z.members {
		if err := a.check(accept); err != nil {
			return err
		}
	}
	return nil
}

func (z *zipped) digest() xxh3.Uint128 {
	form := []byte("zip")
	for _, a := range z.members {
		form = fmt.Appendf(form, " %d %x", a.sets(), a.digest().Bytes())
	}
	return xxh3.Hash128(form)
}
