package report

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/farmrun/farmrun/internal/ui/report/chart"
)

// A plot shows a table's results against the parameter X, with a line for each value of By.
type plot struct {
	X, By   *axis // By may be nil
	Results []result
	axes    []*axis
	pooled  []*column // the other parameters that vary
	groups  [][]group // by line, and place of X
	dots    []sampled // if set, the plot is a scatter of these
}

// A group is the tasks behind one point.
type group struct {
	x       measurement
	results []measurement
}

// newPlot gives the lines to the parameter with the fewest values, if they are few enough.
func newPlot(x *axis, axes []*axis, varying []*column, results int) *plot {
	p := &plot{X: x, axes: axes}
	for _, a := range axes {
		if a != x && len(a.levels) <= chart.MostLines && (p.By == nil || a.size < p.By.size) {
			p.By = a
		}
	}
	p.pooled = slices.DeleteFunc(slices.Clone(varying), func(c *column) bool { return c == x.column || p.By != nil && c == p.By.column })
	for range p.Lines() {
		line := make([]group, x.size)
		for i := range line {
			line[i].results = make([]measurement, results)
		}
		p.groups = append(p.groups, line)
	}
	return p
}

// Lines names the lines. The last may be that of the tasks that lack By.
func (p *plot) Lines() []string {
	if p.By == nil {
		return []string{""}
	}
	var names []string
	for _, l := range p.By.levels {
		names = append(names, l.label)
	}
	if p.By.absent {
		names = append(names, "none")
	}
	return names
}

// line returns the line of a task with this place on By, or -1.
func (p *plot) line(place int) int {
	if place < 0 && p.By.absent {
		return p.By.size
	}
	return place
}

// add takes the results of the row that the axes have located.
func (p *plot) add(results []float64) {
	line := 0
	if p.By != nil {
		line = p.line(p.By.place)
	}
	if line < 0 || p.X.place < 0 {
		return
	}
	g := &p.groups[line][p.X.place]
	g.x.add(p.X.x)
	for i, y := range results {
		g.results[i].add(y)
	}
}

// finish makes the plot a scatter if its values are no grid's, so that a line through them would show only noise.
func (p *plot) finish(results []result, sample []sampled, sparse, driven bool) {
	p.Results = results
	if p.X.numeric && len(p.X.levels) > chart.MostLines && (p.X.drawn || sparse || driven && p.X.binned()) {
		p.dots = sample
		if p.By != nil { // whose dots have shapes, which take more of the page
			p.dots = sample[:min(len(sample), max(len(sample)/3, mostSampled/4))]
		}
	}
}

// replicated reports whether the tasks behind a point differ only in their replicate number.
func (p *plot) replicated() bool { return len(p.pooled) == 0 && !p.X.binned() }

// Curves returns the chart of a result.
func (p *plot) Curves(y result) chart.Curves {
	curves := chart.Curves{X: p.X.Title, LogX: p.X.log, Lines: make([][]chart.Point, len(p.groups))}
	if !p.X.numeric {
		curves.Categories = p.X.labels()
	}
	if p.dots != nil {
		curves.Style = chart.Dots
		p.scatter(y, curves.Lines)
		return curves
	}
	for line, groups := range p.groups {
		for _, g := range groups {
			m := &g.results[y.index]
			point := chart.Point{X: g.x.mean(), Y: m.mean(), Error: m.deviation()}
			if p.replicated() {
				point.Error = m.standardError()
			}
			if m.count > 0 {
				curves.Lines[line] = append(curves.Lines[line], point)
			}
		}
	}
	return curves
}

func (p *plot) scatter(y result, lines [][]chart.Point) {
	x, by := slices.Index(p.axes, p.X), slices.Index(p.axes, p.By)
	for _, s := range p.dots {
		line := 0
		if by >= 0 {
			line = p.line(s.places[by])
		}
		if line >= 0 && s.places[x] >= 0 && !math.IsNaN(s.results[y.index]) {
			lines[line] = append(lines[line], chart.Point{X: s.xs[x], Y: s.results[y.index]})
		}
	}
}

// Caption says what a point and its bar stand for.
func (p *plot) Caption() string {
	var most, tasks float64
	for _, g := range slices.Concat(p.groups...) {
		tasks += g.x.count
		for _, m := range g.results {
			most = max(most, m.count)
		}
	}
	switch {
	case p.dots != nil:
		return eachDot(len(p.dots), int64(tasks))
	case most <= 1:
		return "Each point is one task." + p.X.cut()
	case p.replicated():
		return fmt.Sprintf("Each point is the mean of up to %s replicates; bars are ± one standard error.%s", exact(most), p.X.cut())
	}
	return "Each point is the mean over " + pooledOver(p.pooled, p.X) + "; bars are ± one standard deviation." + p.X.cut()
}

func eachDot(dots int, tasks int64) string {
	if int64(dots) < tasks {
		return fmt.Sprintf("Each dot is one task, of a random sample of %d.", dots)
	}
	return "Each dot is one task."
}

// pooledOver names what differs among the tasks of one point or cell, apart from their replicates.
func pooledOver(pooled []*column, axes ...*axis) string {
	var over []string
	for _, a := range axes {
		if text := a.pooling(); text != "" {
			over = append(over, text)
		}
	}
	if len(pooled) > 0 {
		over = append(over, "all values of "+nameSome(pooled))
	}
	return strings.Join(over, " and ")
}
