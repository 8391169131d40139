package sqlstore

import (
	"fmt"
	"slices"
	"time"

	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/value"
)

// A filter is conditions applied to one shape. The database gets those on whole numbers. The
// rest are tested here, because the two databases disagree on NaN, on the order of text, on
// JSON and on the upper half of uint64, and a forget must remove the same rows from both.
type filter struct {
	sql     []string
	args    []any
	tests   []test
	never   bool // the shape lacks one of the columns
	scratch []byte
}

type test struct {
	at int
	Field
	store.Condition
}

// checkConditions refuses a condition that none of the campaign's tables could answer.
func (c *catalog) checkConditions(where []store.Condition) error {
	for _, cond := range where {
		if err := cond.Check(); err != nil {
			return err
		}
		var names []string
		found := len(c.Tables) == 0
		for _, s := range c.shapes() {
			found = found || s.find(cond.Column) >= 0
			for _, col := range s.Columns {
				names = append(names, col.Name)
			}
			for _, f := range s.fields[:s.first] {
				names = append(names, f.Name)
			}
		}
		if !found {
			return fmt.Errorf("the campaign has no parameter or result field %q%s", cond.Column, event.DidYouMean(cond.Column, names))
		}
	}
	return nil
}

// find returns the index of the field that a user means by a name, or -1. A parameter comes
// before a result, and both before a name in SQL.
func (s *shape) find(name string) int {
	order := s.exportOrder(false)
	i := slices.IndexFunc(order, func(i int) bool { return s.Columns[i].Name == name })
	if i < 0 {
		i = slices.IndexFunc(order, func(i int) bool { return s.Columns[i].SQL == name })
	}
	switch {
	case i >= len(s.columns): // a result, which failures do not have
		return -1
	case i >= 0:
		return s.first + i
	}
	return slices.IndexFunc(s.fields[:s.first], func(f Field) bool {
		return f.Name == name || s.failures && "_"+f.Name == name // as an export has kind, error and host
	})
}

func newFilter(s *shape, where []store.Condition) (*filter, error) {
	f := &filter{}
	for _, cond := range where {
		at := s.find(cond.Column)
		if at < 0 {
			f.never = true
			continue
		}
		field := s.fields[at]
		operand, ok := asOperand(field.Type, cond.Value)
		if !ok {
			return nil, fmt.Errorf("%q holds values of type %s, and cannot be compared with %q", cond.Column, field.Type, cond.Value.String())
		}
		if n, whole := operand.Int(); whole && (field.Type == value.Int || field.Type == Small) {
			f.args = append(f.args, n)
			f.sql = append(f.sql, fmt.Sprintf("%s %s $%d", store.Quote(field.Name), cond.Op, len(f.args)))
		} else {
			f.tests = append(f.tests, test{at, field, store.Condition{Op: cond.Op, Value: operand}})
		}
	}
	return f, nil
}

// asOperand returns v in the form in which a column of this type would hold it.
func asOperand(t value.Type, v value.Value) (operand value.Value, ok bool) {
	if v.Kind() == value.KindNull {
		return v, true
	}
	switch t {
	case value.Text, value.Bytes, ID:
		return value.AppendTextBytes(nil, v.AppendPlain(nil)), true
	case value.JSON, value.Unknown:
		operand, _, err := value.ParseJSON(nil, v.AppendJSON(nil), false)
		return operand, err == nil
	case value.Bool:
		return v, v.Kind() == value.KindBool
	case value.Time:
		for _, layout := range []string{time.RFC3339Nano, "2006-01-02T15:04:05", time.DateTime, time.DateOnly} {
			if at, err := time.Parse(layout, v.String()); err == nil {
				return value.AppendTime(nil, at.Truncate(time.Microsecond)), true
			}
		}
		return nil, false
	}
	if v.Kind() == value.KindText { // such as NaN, or a list
		number, rest, err := value.ParseJSON(nil, v.Data(), false)
		v = number
		if err != nil || len(rest) > 0 {
			return nil, false
		}
	}
	if t.IsArray() {
		return v, v.Kind() == value.KindList
	}
	if t == value.Float && v.Kind().IsNumber() {
		v = value.AppendFloat(nil, v.Float())
	}
	return v, v.Kind().IsNumber()
}

func (f *filter) reads(at int) bool {
	return slices.ContainsFunc(f.tests, func(t test) bool { return t.at == at })
}

func (f *filter) passes(cells []Cell) (ok bool, err error) {
	for i := range f.tests {
		t := &f.tests[i]
		f.scratch, err = cells[t.at].appendValue(f.scratch[:0], t.Type)
		if err != nil {
			return false, fmt.Errorf("column %q cannot be read: %w", t.Name, err)
		}
		if !t.Meets(f.scratch) {
			return false, nil
		}
	}
	return true, nil
}
