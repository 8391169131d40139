package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/value"
)

const word = `("(?:[^"]|"")*"|'(?:[^']|'')*'|[^\s"'=<>!,&;]+)`

var comparison = regexp.MustCompile(`^\s*` + word + `\s*(<=|>=|==|!=|<>|=|<|>)\s*` + word + `(\s*$|\s*(?:,|&&)|\s+(?i:and)\s)`)

var synonyms = map[string]string{"==": "=", "<>": "!="}

// ParseWhere reads comparisons such as `T > 3`. One text may join several with "and".
func ParseWhere(texts ...string) (conditions []Condition, err error) {
	for _, text := range texts {
		for rest, more := text, true; more; {
			m := comparison.FindStringSubmatch(rest)
			if m == nil {
				return nil, fmt.Errorf("--where %q is not a comparison such as 'T > 3' or 'model = \"a b\"'; "+
					"the operators are = != < <= > >=, and only `and` joins comparisons", text)
			}
			name, _ := unquote(m[1])
			op := cmp.Or(synonyms[m[2]], m[2])
			conditions = append(conditions, Condition{Column: name, Op: op, Value: literal(m[3])})
			rest, more = rest[len(m[0]):], strings.TrimSpace(m[4]) != ""
		}
	}
	return conditions, nil
}

func unquote(text string) (inner string, quoted bool) {
	if q := text[:1]; q == `"` || q == `'` {
		return strings.ReplaceAll(text[1:len(text)-1], q+q, q), true
	}
	return text, false
}

var looseNumber = regexp.MustCompile(`^[+-]?(\.\d+|\d+\.|[1-9]\d*|0)([eE][+-]?\d+)?$|^\+\d+\.\d+$`)

// literal reads a value as a config would: 007 is text, and 1.10 keeps its spelling.
func literal(typed string) value.Value {
	text, quoted := unquote(typed)
	if quoted {
		return value.AppendText(nil, text)
	}
	if v, rest, err := value.ParseJSON(nil, []byte(text), true); err == nil && len(rest) == 0 {
		return v
	}
	if f, err := strconv.ParseFloat(text, 64); err == nil && looseNumber.MatchString(text) {
		return value.AppendSpelled(nil, value.AppendFloat(nil, f), text)
	}
	return value.AppendText(nil, text)
}

// CheckColumns refuses a condition on a column that all of the campaign's tables lack.
func CheckColumns(c *Campaign, conditions []Condition) error {
	var names []string
	for _, table := range c.Tables {
		for _, column := range table.Columns {
			names = append(names, column.Name, column.SQL)
		}
	}
	for _, condition := range conditions {
		if !strings.HasPrefix(condition.Column, "_") && !slices.Contains(names, condition.Column) {
			return fmt.Errorf("--where: the campaign has no parameter or result %q%s", condition.Column, event.DidYouMean(condition.Column, names))
		}
	}
	return nil
}

// CountWhere returns how many results and failures meet all the conditions. A table that lacks
// one of the columns has no such row.
func CountWhere(ctx context.Context, st Store, c *Campaign, conditions []Condition) (results, failures int64, err error) {
	for _, table := range c.Tables {
		for i, n := range []*int64{&results, &failures} {
			q := Query{Function: table.Function, Failures: i == 1, Outside: true, Where: conditions, NoMeta: true}
			begin := func(t *Table) error { return CheckOrder(t, conditions) }
			if err := st.Read(ctx, q, begin, func(*Row) error { *n++; return nil }); err != nil {
				return 0, 0, err
			}
		}
	}
	return results, failures, nil
}

// CheckWhere is for a read of one table, which must have the conditions' columns.
func CheckWhere(t *Table, conditions []Condition, failures bool) error {
	err := CheckColumns(&Campaign{Tables: []Table{*t}}, conditions)
	if err != nil && failures {
		return errors.New("--where: a failure has no results; compare only parameters and bookkeeping columns")
	}
	return cmp.Or(err, CheckOrder(t, conditions))
}

// CheckOrder refuses to order text by a number, by which "10" would come before "3".
func CheckOrder(t *Table, conditions []Condition) error {
	for _, c := range conditions {
		at := slices.IndexFunc(t.Columns, func(column Column) bool { return column.Name == c.Column }) // a parameter before a result
		if strings.ContainsAny(c.Op, "<>") && c.Value.Kind().IsNumber() && at >= 0 && t.Columns[at].Type == value.Text {
			return fmt.Errorf("--where: %q holds text, which %s would compare letter by letter; put %s in quotes if you mean that", c.Column, c.Op, c.Value)
		}
	}
	return nil
}
