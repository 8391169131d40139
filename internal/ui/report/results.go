package report

import (
	"context"
	"slices"

	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/store"
)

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
func (s source) table(ctx context.Context, t *store.Table, charts int) (*tableView, error) {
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
	xs := varying[:min(len(varying), mostPlots, charts)]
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
	case len(xs) == 0:
		v.Notes = append(v.Notes, "No parameter varies, so there are no charts. A mean is given ± one standard error.")
		return v, s.readErrors(ctx, t, plotted)
	}
	ys := plotted[:min(len(plotted), charts/len(xs))]
	if left := slices.Concat(varying[len(xs):], plotted[len(ys):]); len(left) > 0 {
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
	return s.each(ctx, "SELECT "+s.measurements(results)+inSweep(t), func(r row) {
		for i, m := range readMeasurements(r) {
			if m.count > 1 {
				results[i].MeanWithError = withError(m.mean, m.standardError())
			}
		}
	})
}
