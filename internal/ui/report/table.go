package report

import (
	"cmp"
	"context"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/ui/status"
	"github.com/farmrun/farmrun/internal/value"
)

// These bound the page's size.
const (
	mostTables = 8
	mostListed = 36 // parameters, and results, of one table
	mostPlots  = 6
	mostCharts = 36 // of results against one parameter, shared among the tables
	// mostSampled tasks are kept for scatters, and mostMarks of their dots or of maps' cells are drawn in each part of the page.
	mostSampled = 1000
	mostMarks   = 12_000
	// mostPlanned is the largest sweep whose tasks that have yet to run get their places on the axes.
	mostPlanned = 100_000
)

// A tableView is the part of the page that shows one function's results.
type tableView struct {
	Function        string // empty for a sweep
	Params, Results []*column
	Map             *resultMap // may be nil
	Plots           []*plot
	Arrays          *arrayCurves // may be nil
	Notes           []string
}

// A tableReader reads a table twice: the parameters, to lay out the axes, and then all that is drawn.
type tableReader struct {
	status.Source
	table           *store.Table
	params, results []*column
	axes            []*axis // of the first parameters that vary
	rows            int64
	sample          []sampled // in random order, which is the same each time
}

// A sampled is a task that a scatter may show.
type sampled struct {
	order         uint64
	seq, position int64
	places        []int // by axis, as are xs
	xs, results   []float64
}

// readTable returns a view with about this many charts. With unfinished, the sweep has tasks left.
func readTable(ctx context.Context, s status.Source, t *store.Table, charts int, unfinished bool) (*tableView, error) {
	r := &tableReader{Source: s, table: t}
	unlisted := r.chooseColumns()
	if err := r.readParams(ctx, unfinished); err != nil {
		return nil, err
	}
	varying := slices.DeleteFunc(slices.Clone(r.params), func(c *column) bool { return !c.varies() })
	drawable := slices.DeleteFunc(slices.Clone(varying), func(c *column) bool {
		return c.Type.IsArray() || t.Driven && c.Type == value.JSON && len(c.levels) > mostPoints // as an optimiser's vectors are
	})
	for _, c := range drawable[:min(len(drawable), mostPlots, charts)] {
		r.axes = append(r.axes, newAxis(c))
	}
	v := &tableView{Params: r.params[:min(len(r.params), mostListed)], Results: r.results, Map: newMap(r.axes, varying, len(r.results))}
	if t.Driven {
		v.Function = shorten(t.Function, 80)
	}
	for _, x := range r.axes {
		v.Plots = append(v.Plots, newPlot(x, r.axes, varying, len(r.results)))
	}
	err := r.readResults(ctx, v)
	if err == nil {
		v.Arrays, err = r.readArrays(ctx, varying)
	}
	if unlisted > 0 {
		v.Notes = append(v.Notes, "Not listed: "+event.Count(unlisted, "more column")+". farmrun export gives them all.")
	}
	r.chooseCharts(v, drawable, len(varying) > 0, charts)
	return v, err
}

// chooseColumns takes all parameters and the first numeric results, and returns how many columns the page will not list.
func (r *tableReader) chooseColumns() (unlisted int) {
	for _, c := range r.table.Columns {
		switch col := newColumn(c); {
		case c.Param:
			col.drawn, col.follows = r.Config.Drawn(c.Name), r.Config.Follows(c.Name)
			r.params = append(r.params, col)
		case col.numeric && len(r.results) < mostListed:
			r.results = append(r.results, col)
		case col.numeric:
			unlisted++
		}
	}
	return unlisted + max(0, len(r.params)-mostListed)
}

// read reads some columns of the results or failures inside the sweep.
func (r *tableReader) read(ctx context.Context, failures bool, columns []*column, each func(*store.Row)) error {
	is := func(a *column, b store.Column) bool { return a.Name == b.Name && a.Param == b.Param }
	q := store.Query{Function: r.table.Function, Failures: failures, NoMeta: true, Seq: true, AnyOrder: true, Only: func(stored *store.Column) bool {
		return slices.ContainsFunc(columns, func(c *column) bool { return is(c, *stored) })
	}}
	return r.Store.Read(ctx, q, func(t *store.Table) error {
		for _, c := range columns {
			c.at = slices.IndexFunc(t.Columns, func(stored store.Column) bool { return is(c, stored) })
		}
		return nil
	}, func(row *store.Row) error {
		each(row)
		return nil
	})
}

func (r *tableReader) readParams(ctx context.Context, unfinished bool) error {
	note := func(row *store.Row) {
		r.rows++
		for _, c := range r.params {
			c.note(c.cell(row.Cells), row.Position)
		}
	}
	if err := r.read(ctx, false, r.params, note); err != nil {
		return err
	}
	for _, c := range r.params {
		c.sortLevels()
		c.Extent = c.extent()
	}
	if err := r.read(ctx, true, r.params, note); err != nil {
		return err
	}
	if unfinished && !r.table.Driven && r.Sweep != nil && r.Sweep.Len() <= mostPlanned {
		r.notePlanned()
	}
	for _, c := range r.params {
		c.sortLevels()
	}
	return nil
}

func (r *tableReader) notePlanned() {
	columns, cursor := r.Sweep.Columns(), r.Sweep.Cursor()
	var planned []*column
	for _, c := range r.params {
		c.at = slices.IndexFunc(columns, func(swept value.Column) bool { return swept.Name == c.Name })
		if c.at >= 0 && (c.numeric || c.Type == value.Text || c.Type == value.Bool) { // others may be stored in another form
			planned = append(planned, c)
		}
	}
	for position := range r.Sweep.Len() {
		values, _, err := cursor.At(position)
		if err != nil { // a run will tell
			return
		}
		for _, c := range planned {
			c.note(c.cell(values), position)
		}
	}
}

func (r *tableReader) readResults(ctx context.Context, v *tableView) error {
	var located []*column
	for _, a := range r.axes {
		located = append(located, a.column)
	}
	results := make([]float64, len(r.results))
	err := r.read(ctx, false, slices.Concat(located, r.results), func(row *store.Row) {
		for i, c := range r.results {
			results[i] = c.measure(c.cell(row.Cells))
		}
		r.locate(row)
		for _, p := range v.Plots {
			p.add(results)
		}
		v.Map.add(results)
		r.sample = r.maybeSample(r.sample, row, results)
	})
	slices.SortFunc(r.sample, func(a, b sampled) int { return cmp.Compare(a.order, b.order) })
	if err != nil || v.Map == nil {
		return err
	}
	return r.read(ctx, true, located, func(row *store.Row) {
		r.locate(row)
		v.Map.addFailure()
		v.Map.failures = r.maybeSample(v.Map.failures, row, nil)
	})
}

func (r *tableReader) locate(row *store.Row) {
	for _, a := range r.axes {
		a.locate(row.Cells)
	}
}

// maybeSample goes by a task's position, so that the order in which rows were stored changes no chart.
func (r *tableReader) maybeSample(sample []sampled, row *store.Row, results []float64) []sampled {
	var random rand.PCG
	random.Seed(uint64(row.Position), uint64(row.Position))
	order := random.Uint64()
	if r.rows > mostSampled && order/mostSampled > math.MaxUint64/uint64(r.rows) || len(sample) > 2*mostSampled {
		return sample
	}
	s := sampled{order: order, seq: row.Seq, position: row.Position, results: slices.Clone(results)}
	for _, a := range r.axes {
		s.places, s.xs = append(s.places, a.place), append(s.xs, a.x)
	}
	return append(sample, s)
}

// chooseCharts keeps those of the view's charts that have something to show, and says what is left out.
func (r *tableReader) chooseCharts(v *tableView, drawable []*column, anyVaries bool, charts int) {
	var plotted []result
	for i, c := range r.results {
		if c.Count() > 0 {
			plotted = append(plotted, result{c, i})
		}
	}
	switch {
	case len(plotted) == 0:
		v.Map, v.Plots = nil, nil
		if v.Arrays == nil {
			v.Notes = append(v.Notes, "There is no numeric result to plot. A command's numbers become results with output: json.")
		}
		return
	case len(drawable) == 0 && anyVaries:
		v.Notes = append(v.Notes, "Only arrays vary, so no result is drawn against a parameter.")
		return
	case len(r.axes) == 0:
		v.Notes = append(v.Notes, "No parameter varies, so no result is drawn against one. A mean is given ± one standard error.")
		for _, c := range r.results {
			if c.Count() > 1 {
				c.MeanWithError = withError(c.Mean(), c.all.standardError())
			}
		}
		return
	}
	shown := plotted[:min(len(plotted), charts/len(r.axes))]
	left := slices.Clone(drawable[len(r.axes):])
	for _, y := range plotted[len(shown):] {
		left = append(left, y.column)
	}
	if len(left) > 0 {
		v.Notes = append(v.Notes, "To keep the page small, there are no charts of "+nameSome(left)+".")
	}
	var sparse []*axis
	if m := v.Map; m != nil {
		if m.isSparse() {
			sparse = []*axis{m.X, m.Y}
		}
		shows := m.finish(shown, r.sample, r.rows)
		if !shows {
			v.Map = nil
		}
	}
	for _, p := range v.Plots {
		p.finish(shown, r.sample[:min(len(r.sample), mostMarks/len(shown)/len(v.Plots))], slices.Contains(sparse, p.X), r.table.Driven)
	}
	if v.Map != nil && len(drawable) == 2 { // which shows all that a mean over one of the two would, and more
		v.Plots = slices.DeleteFunc(v.Plots, func(p *plot) bool { return p.By == nil && p.dots == nil })
	}
}

// A result is a column, with its index among those that were measured.
type result struct {
	*column
	index int
}
