package sweep

import (
	"fmt"
	"maps"
	"slices"

	"github.com/farmrun/farmrun/internal/config"
	"github.com/farmrun/farmrun/internal/config/literal"
	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/sweep/expression"
	"github.com/farmrun/farmrun/internal/value"
)

// maxWalked is the most combinations of values that one expression is evaluated for.
const maxWalked = 10_000_000

// A formula is the expression of a computed parameter, or of where.
type formula struct {
	*expression.Expression
	source string
	label  string // starts a message: the place, and what is computed
	column int    // of a computed parameter
	inputs []int  // the columns of axes that it reads, also by way of other formulas

	resolving, resolved bool
}

// addComputed compiles the computed parameters.
func (s *Sweep) addComputed() error {
	s.formulas = make([]*formula, len(s.columns))
	for _, p := range s.cfg.Params {
		if p.Kind != config.Expr {
			continue
		}
		f, err := s.compile(p.Expression, fmt.Sprintf("%s: parameter %q", p.Place, p.Name))
		if err != nil {
			return err
		}
		f.column = s.column(p.Name)
		s.formulas[f.column] = f
	}
	for _, f := range s.formulas {
		if f == nil {
			continue
		}
		if err := s.resolve(f); err != nil {
			return err
		}
		s.computed = append(s.computed, f)
	}
	return nil
}

func (s *Sweep) compile(source, label string) (*formula, error) {
	e, err := expression.Compile(source, s.columns)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", label, err)
	}
	return &formula{Expression: e, source: source, label: label}, nil
}

// resolve finds a formula's inputs.
func (s *Sweep) resolve(f *formula) error {
	if f.resolved {
		return nil
	}
	if f.resolving {
		return fmt.Errorf("%s is computed from itself, directly or by way of others; give one of them values", f.label)
	}
	f.resolving = true
	inputs := map[int]bool{}
	for _, column := range f.Reads() {
		other := s.formulas[column]
		if other == nil {
			inputs[column] = true
			continue
		}
		if err := s.resolve(other); err != nil {
			return err
		}
		for _, input := range other.inputs {
			inputs[input] = true
		}
	}
	f.inputs = slices.Sorted(maps.Keys(inputs))
	f.resolved = true
	return nil
}

// axesOf returns the indexes of the axes that a formula reads, in order.
func (s *Sweep) axesOf(f *formula) (axes []int) {
	for _, column := range f.inputs {
		axes = append(axes, s.axisOf(column))
	}
	slices.Sort(axes)
	return slices.Compact(axes)
}

// typeComputed evaluates every computed parameter for every task, so that none can fail during a
// run, and gives each its type.
func (s *Sweep) typeComputed() error {
	if s.length == 0 {
		return nil
	}
	for _, f := range s.computed {
		var guess literal.Guess
		err := s.eachValue(f, func(v value.Value) error {
			guess.Add(v)
			return nil
		})
		if err != nil {
			return err
		}
		if c := &s.columns[f.column]; c.Type == value.Unknown {
			c.Type = guess.Type()
		}
	}
	return nil
}

// checkComputed does Sweep.Check for the computed parameters.
func (s *Sweep) checkComputed(accept func(int, value.Value) error) error {
	if s.length == 0 {
		return nil
	}
	for _, f := range s.computed {
		err := s.eachValue(f, func(v value.Value) error {
			if err := accept(f.column, v); err != nil {
				return fmt.Errorf("%s: %w", s.places[f.column], err)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// eachValue visits the values that a computed parameter has in the points that where keeps.
func (s *Sweep) eachValue(f *formula, visit func(value.Value) error) error {
	axes := s.axesOf(f)
	var keep *filter
	if s.filter != nil && slices.ContainsFunc(axes, s.filter.reads) {
		keep = s.filter
		axes = append(axes, keep.axes...)
		slices.Sort(axes)
	}
	return s.walk(f, slices.Compact(axes), keep, func(p *point) error {
		v, err := p.typed(f.column)
		if err != nil {
			return err
		}
		return visit(v)
	})
}

// walk visits each combination of the entries of some axes, the last varying fastest, except those
// that keep drops. The other axes stay unread.
func (s *Sweep) walk(f *formula, axes []int, keep *filter, visit func(*point) error) error {
	combinations := int64(1) // count has ruled out an overflow
	for _, at := range axes {
		combinations *= s.axes[at].size()
	}
	if combinations > maxWalked {
		return fmt.Errorf("%s must go through %s of values, more than the limit of 10,000,000; use fewer values, or write the points to a table",
			f.label, event.Count(combinations, "combination"))
	}
	p := s.newPoint()
	entries := make([]int64, len(s.axes))
	for range combinations {
		if keep == nil || keep.keeps(entries) {
			for _, at := range axes {
				if err := p.move(at, entries[at]); err != nil {
					return err
				}
			}
			clear(p.results)
			if err := visit(p); err != nil {
				return err
			}
		}
		for _, at := range slices.Backward(axes) {
			entries[at]++
			if entries[at] < s.axes[at].size() {
				break
			}
			entries[at] = 0
		}
	}
	return nil
}
