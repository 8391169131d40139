package sweep

import (
	"fmt"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/farmrun/farmrun/internal/config"
	"github.com/farmrun/farmrun/internal/config/literal"
	"github.com/farmrun/farmrun/internal/value"
)

// A list is an axis whose values are all in memory.
type list struct {
	index
	values []value.Value
	places []string // of each value, or one for all
}

func newList(column int, values []value.Value, places []string) *list {
	l := &list{index: index{columns: []int{column}}, values: values, places: places}
	l.reserve(int64(len(values)))
	point := make([]value.Value, column+1)
	for _, point[column] = range values {
		l.add(point)
	}
	l.sort()
	return l
}

func (s *Sweep) addList(p config.Param, column int) error {
	values, err := s.listed(p, column)
	if err != nil {
		return err
	}
	if len(values) == 0 {
		s.notices = append(s.notices, fmt.Sprintf("%s: parameter %q is an empty list, so there are no tasks; to pass an empty list, write {value: []}", p.Place, p.Name))
	}
	s.axes = append(s.axes, newList(column, values, p.Places))
	return nil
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

func (l *list) reader() func(int64, []value.Value) error {
	column := l.columns[0]
	return func(i int64, values []value.Value) error {
		values[column] = l.values[i]
		return nil
	}
}

func (l *list) check(accept func(int, value.Value) error) error {
	for i, v := range l.values {
		if err := accept(l.columns[0], v); err != nil {
			return fmt.Errorf("%s: %w", l.places[min(i, len(l.places)-1)], err)
		}
	}
	return nil
}

func (l *list) digest() xxh3.Uint128 { return xxh3.Hash128(slices.Concat(l.values...)) }
