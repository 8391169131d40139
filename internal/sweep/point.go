package sweep

import (
	"errors"
	"fmt"
	"strings"

	"github.com/farmrun/farmrun/internal/config/literal"
	"github.com/farmrun/farmrun/internal/sweep/expression"
	"github.com/farmrun/farmrun/internal/value"
)

// A point holds an entry of each axis, and computes the other parameters when they are asked for.
type point struct {
	*Sweep
	values  []value.Value
	readers []func(int64, []value.Value) error
	entries []int64 // that values holds, or unread

	evaluators map[*formula]*expression.Evaluator
	results    []value.Value // by column: what its formula gave, or nil; cleared after a move
}

const unread = -1

func (s *Sweep) newPoint() *point {
	p := &point{
		Sweep: s, values: make([]value.Value, len(s.columns)), results: make([]value.Value, len(s.columns)),
		evaluators: map[*formula]*expression.Evaluator{},
	}
	for _, a := range s.axes {
		p.readers = append(p.readers, a.reader())
		p.entries = append(p.entries, unread)
	}
	return p
}

// move sets one axis's columns.
func (p *point) move(axis int, entry int64) error {
	if p.entries[axis] == entry {
		return nil
	}
	p.entries[axis] = unread
	if err := p.readers[axis](entry, p.values); err != nil {
		return err
	}
	p.entries[axis] = entry
	return nil
}

// compute sets the columns of the computed parameters.
func (p *point) compute() (err error) {
	if len(p.computed) == 0 {
		return nil
	}
	clear(p.results)
	for _, f := range p.computed {
		p.values[f.column], err = p.typed(f.column)
		if err != nil {
			return err
		}
	}
	return nil
}

// param returns a parameter as expressions see it.
func (p *point) param(column int) (value.Value, error) {
	f := p.formulas[column]
	if f == nil {
		return p.values[column], nil
	}
	if p.results[column] != nil {
		return p.results[column], nil
	}
	v, err := p.evaluate(f)
	if err != nil {
		return nil, err
	}
	if declared := p.cfg.Types[p.columns[column].Name]; declared != value.Unknown {
		v, err = literal.Convert(nil, v, declared)
		if err != nil {
			return nil, p.explain(f, err)
		}
	}
	p.results[column] = v
	return v, nil
}

// typed returns a computed parameter as a task gets it: a number among texts is text.
func (p *point) typed(column int) (value.Value, error) {
	v, err := p.param(column)
	if err != nil || p.columns[column].Type != value.Text {
		return v, err
	}
	return literal.Convert(nil, v, value.Text)
}

// A formulaError has its formula's place, so a formula that reads the failed one passes it on as it is.
type formulaError struct{ error }

func (p *point) evaluate(f *formula) (value.Value, error) {
	if p.evaluators[f] == nil {
		p.evaluators[f] = f.Evaluator(p.param)
	}
	v, err := p.evaluators[f].Evaluate()
	if _, placed := errors.AsType[formulaError](err); err != nil && !placed {
		return nil, p.explain(f, err)
	}
	return v, err
}

// explain adds the values for which a formula failed.
func (p *point) explain(f *formula, err error) error {
	var values []string
	for _, column := range f.inputs[:min(len(f.inputs), 8)] {
		values = append(values, fmt.Sprintf("%s = %.40s", p.columns[column].Name, p.values[column].AppendJSON(nil)))
	}
	if values == nil {
		return formulaError{fmt.Errorf("%s: %w", f.label, err)}
	}
	return formulaError{fmt.Errorf("%s, with %s: %w", f.label, strings.Join(values, ", "), err)}
}
