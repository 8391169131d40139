package report

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/value"
)

const (
	// mostPoints is the most values of a parameter that get a point each. More are put in bins.
	mostPoints = 64
	// columnsAtOnce keeps a query below both stores' limits on its width.
	columnsAtOnce = 200
)

// A column is the extent of a parameter or a numeric result within the sweep.
type column struct {
	store.Column
	Title           string // its name, as the page shows it
	numeric         bool
	expression      string
	Count, LeftOut  int64 // values that can be plotted, and those that cannot
	Low, Mean, High float64
	MeanWithError   string // of a result, where no parameter varies
	first           string // the least value of a column that is not numeric
	varies          bool
	values          []string // of a plotted parameter: up to mostPoints+1, in no order
}

func newColumn(c store.Column) *column {
	if c.Type.IsNumber() || c.Type == value.Bool && !c.Param {
		return &column{Column: c, Title: shorten(c.Name, 40), numeric: true, expression: asNumber(c)}
	}
	return &column{Column: c, Title: shorten(c.Name, 40), expression: asText(c)}
}

// columns returns all parameters, and the numeric results up to mostListed with the number of the rest.
func (s source) columns(ctx context.Context, t *store.Table) (params, results []*column, more int, err error) {
	for _, c := range t.Columns {
		switch col := newColumn(c); {
		case c.Param:
			params = append(params, col)
		case col.numeric && len(results) < mostListed:
			results = append(results, col)
		case col.numeric:
			more++
		}
	}
	for part := range slices.Chunk(slices.Concat(params, results), columnsAtOnce) {
		if err := s.measure(ctx, t, part); err != nil {
			return nil, nil, 0, err
		}
	}
	return params, results, more, nil
}

func (s source) measure(ctx context.Context, t *store.Table, columns []*column) error {
	const each = 5
	list := []string{"count(*)"}
	for _, c := range columns {
		mean := "NULL"
		if c.numeric {
			mean = "avg(" + c.expression + ")"
		}
		list = append(list, fmt.Sprintf("%s, count(%s), min(%[2]s), max(%[2]s), %s", countValues(t, c.Column), c.expression, mean))
	}
	return s.each(ctx, "SELECT "+strings.Join(list, ", ")+s.inSweep(t), func(all row) {
		for i, c := range columns {
			r := all[1+i*each:]
			c.Count, c.LeftOut = r.count(1), r.count(0)-r.count(1)
			c.Low, c.High, c.Mean, c.first = r.number(2), r.number(3), r.number(4), r.text(2)
			c.varies = c.Count > 0 && (r[2] != r[3] || c.Count < all.count(0))
		}
	})
}

func (s source) readValues(ctx context.Context, t *store.Table, c *column) error {
	sql := fmt.Sprintf("SELECT DISTINCT %s%s AND %[1]s IS NOT NULL LIMIT %[3]d", c.expression, s.inSweep(t), mostPoints+1)
	return s.each(ctx, sql, func(r row) { c.values = append(c.values, c.label(r, 0)) })
}

func (c *column) label(r row, i int) string {
	switch {
	case r[i] == nil:
		return "none"
	case c.numeric:
		return exact(r.number(i))
	}
	return r.text(i)
}

// logarithmic reports whether the values span decades and crowd at the low end, as those of a logspace do.
func (c *column) logarithmic() bool {
	return c.numeric && c.Low > 0 && c.High >= 50*c.Low && c.Mean-c.Low < 0.4*(c.High-c.Low)
}

// Extent describes the values in a few words.
func (c *column) Extent() string {
	const named = 4
	switch {
	case c.Count == 0 && c.LeftOut > 0:
		return "not finite"
	case c.Count == 0:
		return "none"
	case c.Type.IsArray():
		return "arrays of " + c.Type.Element().String()
	case c.numeric && c.Low == c.High:
		return exact(c.Low)
	case c.numeric:
		return exact(c.Low) + " to " + exact(c.High)
	case !c.varies:
		return shorten(c.first, 80)
	case len(c.values) == 0 || len(c.values) > named:
		return shorten(c.first, 80) + ", …"
	}
	values := slices.Sorted(slices.Values(c.values))
	for i := range values {
		values[i] = shorten(values[i], 80)
	}
	return strings.Join(values, ", ")
}

// These bound the page's size, and the passes over a table.
const (
	mostTables = 8
	mostListed = 36 // parameters, and results, of one table
	mostPlots  = 6
	mostCharts = 36 // of results, shared among the tables
)

// A tableView is the part of the page that shows one function's results.
type tableView struct {
	Function        string // empty for a sweep
	Params, Results []*column
	Plots           []*plot
	Notes           []string
}

// table returns a view with at most this many charts.
func (s source) table(ctx context.Context, t *store.Table, charts int) (_ *tableView, err error) {
	s.inside, err = s.Inside(ctx, t.Function)
	if err != nil {
		return nil, err
	}
	params, results, moreResults, err := s.columns(ctx, t)
	if err != nil {
		return nil, err
	}
	v := &tableView{Params: params[:min(len(params), mostListed)], Results: results}
	if t.Driven {
		v.Function = shorten(t.Function, 80)
	}
	varying := slices.DeleteFunc(slices.Clone(params), func(c *column) bool { return !c.varies })
	plotted := slices.DeleteFunc(slices.Clone(results), func(c *column) bool { return c.Count == 0 })
	axes := slices.DeleteFunc(slices.Clone(varying), func(c *column) bool { return c.Type.IsArray() })
	xs := axes[:min(len(axes), mostPlots, charts)]
	for _, x := range xs {
		if err := s.readValues(ctx, t, x); err != nil {
			return nil, err
		}
	}
	if more := moreResults + len(params) - len(v.Params); more > 0 {
		v.Notes = append(v.Notes, "Not listed: "+event.Count(more, "more column")+". farmrun export gives them all.")
	}
	switch {
	case len(plotted) == 0:
		v.Notes = append(v.Notes, "There is no numeric result to plot. A command's numbers become results with output: json.")
		return v, nil
	case len(axes) == 0 && len(varying) > 0:
		v.Notes = append(v.Notes, "Only arrays vary, so there are no charts.")
		return v, nil
	case len(xs) == 0:
		v.Notes = append(v.Notes, "No parameter varies, so there are no charts. A mean is given ± one standard error.")
		return v, s.readErrors(ctx, t, plotted)
	}
	ys := plotted[:min(len(plotted), charts/len(xs))]
	if left := slices.Concat(axes[len(xs):], plotted[len(ys):]); len(left) > 0 {
		v.Notes = append(v.Notes, "To keep the page small, there are no charts of "+nameSome(left)+".")
	}
	for _, x := range xs {
		c := newPlot(x, varying)
		if err := c.read(ctx, s, t, ys); err != nil {
			return nil, err
		}
		v.Plots = append(v.Plots, c)
	}
	return v, nil
}

// readErrors is for a table of nothing but replicates, whose means are the campaign's answer.
func (s source) readErrors(ctx context.Context, t *store.Table, results []*column) error {
	return s.each(ctx, "SELECT "+s.measurements(results)+s.inSweep(t), func(r row) {
		for i, m := range readMeasurements(r) {
			if m.count > 1 {
				results[i].MeanWithError = withError(m.mean, m.standardError())
			}
		}
	})
}
