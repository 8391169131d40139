package report

import (
	"context"
	"fmt"
	"math"
	"strconv"

	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/value"
)

// largest is the greatest magnitude that is plotted. Beyond it sums of squares overflow, which
// in PostgreSQL is an error.
const largest = 1e100

// A source runs aggregates on either store, and holds all that differs between their SQL.
// Of users' text only quoted names enter a query.
type source struct {
	store.Store
	inside string // the condition for the results that count, in the table that is being read
}

// A row is read by column. NULL is NaN as a number, and empty as text.
type row []any

func (r row) number(i int) float64 {
	switch v := r[i].(type) {
	case int64:
		return float64(v)
	case float64:
		return v
	}
	return math.NaN()
}

func (r row) count(i int) int64 {
	if r[i] == nil {
		return 0
	}
	return int64(r.number(i))
}

func (r row) text(i int) string {
	s, _ := r[i].(string)
	return s
}

func (s source) each(ctx context.Context, sql string, do func(row)) error {
	return s.Select(ctx, sql, nil, func(values []any) error {
		do(values)
		return nil
	})
}

func (s source) choose(postgres, sqlite string) string {
	if s.Dialect() == store.Postgres {
		return postgres
	}
	return sqlite
}

// started is _started in seconds since 1970. SQLite's own functions stop at milliseconds.
func (s source) started() string {
	return s.choose("date_part('epoch', _started)", "(unixepoch(_started) + substr(_started, 20, 7))")
}

// bin numbers n equal parts of a range from 1. What lies outside gets numbers outside.
func (s source) bin(x string, low, high float64, n int) string {
	return s.choose(
		fmt.Sprintf("width_bucket(%s, %s, %s, %d)", x, literal(low), literal(high), n),
		fmt.Sprintf("CAST((%s - %s) / %s + 1 AS integer)", x, literal(low), literal((high-low)/float64(n))))
}

// squares is the sum of the squared deviations of y from its mean. SQLite has no such
// aggregate; there a centre near the mean keeps the digits from cancelling.
func (s source) squares(y string, centre float64) string {
	d := fmt.Sprintf("(%s - %s)", y, literal(centre))
	return s.choose(
		fmt.Sprintf("var_pop(%s) * count(%[1]s)", y),
		fmt.Sprintf("sum(%s * %[1]s) - sum(%[1]s) * avg(%[1]s)", d))
}

func literal(f float64) string { return "(" + strconv.FormatFloat(f, 'e', -1, 64) + ")" }

// asNumber is a column as a float, or NULL where it cannot be plotted. NaN is NULL already,
// or is ordered above every number.
func asNumber(c store.Column) string {
	name := store.Quote(c.SQL)
	switch c.Type {
	case value.Number:
		name = "CAST(" + name + " AS double precision)"
		fallthrough
	case value.Float:
		return fmt.Sprintf("(CASE WHEN %s BETWEEN -%s AND %[2]s THEN %[1]s END)", name, literal(largest))
	case value.Bool:
		name = "CAST(" + name + " AS integer)"
	}
	return "CAST(" + name + " AS double precision)"
}

// countValues counts the rows in which a column has a value, NaN included.
func countValues(t *store.Table, c store.Column) string {
	count := "count(" + store.Quote(c.SQL) + ")"
	if t.NaNs == "" {
		return count
	}
	return count + " + count(*) FILTER (WHERE " + store.IsNaN(t.NaNs, c.SQL) + ")"
}

func asText(c store.Column) string {
	if c.Type == value.Bool {
		return fmt.Sprintf("(CASE WHEN %s THEN 'true' WHEN NOT %[1]s THEN 'false' END)", store.Quote(c.SQL))
	}
	return "CAST(" + store.Quote(c.SQL) + " AS text)"
}

// inSweep ends a query on the results that count.
func (s source) inSweep(t *store.Table) string {
	return " FROM " + store.Quote(t.Name) + " WHERE " + s.inside
}
