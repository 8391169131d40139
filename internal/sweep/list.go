package sweep

import (
	"fmt"
	"strings"

	"github.com/farmrun/farmrun/internal/config"
	"github.com/farmrun/farmrun/internal/config/literal"
	"github.com/farmrun/farmrun/internal/value"
)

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
