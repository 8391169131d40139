package report

import (
	"context"
	"fmt"
	"slices"

	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/ui/report/chart"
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
	Function string // empty for a sweep
	Params   []paramView
	Results  []resultView
	Plots    []plotView
	Notes    []string
}

type paramView struct{ Name, Values string }

type resultView struct{ Name, Count, Low, Mean, High, LeftOut string }

type plotView struct {
	Param, Caption string
	Legend         []legendEntry
	Figures        []figure
}

type legendEntry struct{ Colour, Label string }

// table returns a view with at most this many charts.
func (s source) table(ctx context.Context, t *store.Table, charts int) (*tableView, error) {
	params, results, moreResults, err := s.columns(ctx, t)
	if err != nil {
		return nil, err
	}
	v := new(tableView)
	if t.Driven {
		v.Function = shorten(t.Function, 80)
	}
	varying := slices.DeleteFunc(slices.Clone(params), func(c *column) bool { return !c.varies })
	plotted := slices.DeleteFunc(slices.Clone(results), func(c *column) bool { return c.count == 0 })
	xs := varying[:min(len(varying), mostPlots, charts)]
	for _, x := range xs {
		if err := s.readValues(ctx, t, x); err != nil {
			return nil, err
		}
	}
	v.list(params, results, moreResults)
	switch {
	case len(plotted) == 0:
		v.Notes = append(v.Notes, "There is no numeric result to plot. A command's numbers become results with output: json.")
		return v, nil
	case len(xs) == 0:
		return v, v.addErrors(ctx, s, t, results, plotted)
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
		v.Plots = append(v.Plots, c.view(ys))
	}
	return v, nil
}

func (v *tableView) list(params, results []*column, more int) {
	listed := params[:min(len(params), mostListed)]
	for _, c := range listed {
		v.Params = append(v.Params, paramView{shorten(c.Name, 40), c.extent()})
	}
	for _, c := range results {
		r := resultView{Name: shorten(c.Name, 40), Count: event.Number(c.count), Low: rounded(c.low), Mean: rounded(c.mean), High: rounded(c.high)}
		if c.leftOut > 0 {
			r.LeftOut = event.Number(c.leftOut) + " left out: NaN, infinite or beyond ±" + exact(largest)
		}
		v.Results = append(v.Results, r)
	}
	more += len(params) - len(listed)
	if more > 0 {
		v.Notes = append(v.Notes, fmt.Sprintf("Not listed: %s. farmrun export gives them all.", event.Count(more, "more column")))
	}
}

// addErrors is for a table of nothing but replicates, whose means are the campaign's answer.
func (v *tableView) addErrors(ctx context.Context, s source, t *store.Table, listed, plotted []*column) error {
	v.Notes = append(v.Notes, "No parameter varies, so there are no charts. A mean is given ± one standard error.")
	return s.each(ctx, "SELECT "+s.measurements(plotted)+inSweep(t), func(r row) {
		for i, m := range readMeasurements(r) {
			if m.count > 1 {
				v.Results[slices.Index(listed, plotted[i])].Mean = withError(m.mean, m.standardError())
			}
		}
	})
}

func (c *plot) view(results []*column) plotView {
	v := plotView{Param: shorten(c.x.Name, 40), Caption: c.caption()}
	if c.by != nil {
		for i, name := range c.lines() {
			v.Legend = append(v.Legend, legendEntry{chart.Colour(i), shorten(c.by.Name, 40) + " = " + shorten(name, 40)})
		}
	}
	for i, y := range results {
		v.Figures = append(v.Figures, figure{Title: shorten(y.Name, 40), SVG: c.curves(i).SVG()})
	}
	return v
}
