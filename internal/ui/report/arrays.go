package report

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/ui/report/chart"
	"github.com/farmrun/farmrun/internal/ui/status"
	"github.com/farmrun/farmrun/internal/value"
)

const (
	mostArrays = 8
	// curveParts is how many parts of a long array are drawn, each by its least and its greatest element.
	curveParts = 100
)

// arrayCurves show the array results of a few tasks, element by element.
type arrayCurves struct {
	Tasks   []string
	Charts  []arrayChart
	Caption string
}

type arrayChart struct {
	Title string
	chart.Curves
}

// readArrays takes lists of numbers for arrays too. It returns nil if none can be drawn.
func (r *tableReader) readArrays(ctx context.Context, varying []*column) (*arrayCurves, error) {
	var names []string
	for _, c := range r.table.Columns {
		if !c.Param && (c.Type.IsArray() || c.Type == value.JSON) && len(names) < mostArrays {
			names = append(names, c.Name)
		}
	}
	if names == nil {
		return nil, nil
	}
	only := func(c *store.Column) bool {
		return !c.Param && slices.Contains(names, c.Name) || c.Param && slices.ContainsFunc(varying, func(v *column) bool { return v.Name == c.Name })
	}
	a, lines := new(arrayCurves), map[string][][]chart.Point{}
	for _, task := range r.spread() {
		err := status.ReadResult(ctx, r.Store, r.table.Function, task.seq, only, func(t *store.Table, row *store.Row) {
			a.Tasks = append(a.Tasks, cmp.Or(store.FieldsOf(t, row, true).WithReplicate(row.Replicate).String(), "_replicate=0"))
			for i, c := range t.Columns {
				if !c.Param && only(&c) {
					lines[c.Name] = append(lines[c.Name], curveOf(row.Cells[i]))
				}
			}
		})
		if err != nil {
			return nil, err
		}
	}
	for _, name := range names {
		if len(slices.Concat(lines[name]...)) > 0 {
			a.Charts = append(a.Charts, arrayChart{shorten(name, 40), chart.Curves{X: "index", Style: chart.Traces, Lines: lines[name]}})
		}
	}
	if a.Charts == nil {
		return nil, nil
	}
	a.Caption = fmt.Sprintf("Each curve is one task: %s from across the sweep.", event.Count(len(a.Tasks), "task"))
	return a, nil
}

// spread returns a few tasks, each as far as can be from those before it, in the order of the sweep.
func (r *tableReader) spread() (chosen []sampled) {
	byPosition := func(a, b sampled) int { return cmp.Compare(a.position, b.position) }
	tasks := slices.SortedFunc(slices.Values(r.sample), byPosition)
	nearest := slices.Repeat([]float64{math.Inf(1)}, len(tasks)) // each one's distance from the chosen
	for len(chosen) < min(len(tasks), chart.MostLines) {
		next := slices.Index(nearest, slices.Max(nearest))
		chosen = append(chosen, tasks[next])
		for i, task := range tasks {
			var distance float64
			for j, a := range r.axes {
				distance += math.Abs(float64(task.places[j]-tasks[next].places[j])) / float64(a.size)
			}
			nearest[i] = min(nearest[i], distance)
		}
		nearest[next] = -1
	}
	slices.SortFunc(chosen, byPosition)
	return chosen
}

// curveOf returns no point unless v has one dimension, and several elements.
func curveOf(v value.Value) (points []chart.Point) {
	if v.Kind() == value.KindArray && v.Array().Dimensions() == 1 {
		v = v.Array().List()
	}
	if v.Kind() != value.KindList || v.Len() < 2 {
		return nil
	}
	each := (v.Len() + curveParts - 1) / curveParts
	var low, high *chart.Point
	for i, item := range v.Items() {
		if y := plottable(item); !math.IsNaN(y) {
			if low == nil || y < low.Y {
				low = &chart.Point{X: float64(i), Y: y}
			}
			if high == nil || y > high.Y {
				high = &chart.Point{X: float64(i), Y: y}
			}
		}
		if low != nil && ((i+1)%each == 0 || i+1 == v.Len()) {
			points = append(points, slices.Compact([]chart.Point{*low, *high})...)
			low, high = nil, nil
		}
	}
	return points
}
