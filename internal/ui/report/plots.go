package report

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/ui/report/chart"
)

const (
	paramBins      = 40
	mostCategories = 20
)

// A plot shows a table's results against the parameter X, with a line for each value of By.
type plot struct {
	X, By   *column // By may be nil
	Results []*column
	pooled  []*column // the other parameters that vary
	groups  []group   // in the order of the sweep
}

// A group is the tasks behind one point.
type group struct {
	x            float64
	label, line  string
	lineNumber   float64
	measurements []measurement // one for each result
}

type measurement struct{ count, mean, squares float64 }

func (m measurement) deviation() float64 {
	if m.count < 2 {
		return 0
	}
	return math.Sqrt(max(0, m.squares) / (m.count - 1))
}

func (m measurement) standardError() float64 { return m.deviation() / math.Sqrt(m.count) }

// newPlot gives the lines to the parameter with the fewest values, if they are few enough.
func newPlot(x *column, varying []*column) *plot {
	c := &plot{X: x}
	for _, p := range varying {
		few := len(p.values) > 0 && len(p.values) <= chart.MostLines
		if p != x && few && (c.By == nil || len(p.values) < len(c.By.values)) {
			c.By = p
		}
	}
	c.pooled = slices.DeleteFunc(slices.Clone(varying), func(p *column) bool { return p == x || p == c.By })
	return c
}

func (c *plot) binned() bool { return c.X.numeric && len(c.X.values) > mostPoints }

// replicated reports whether the tasks behind a point differ only in their replicate number.
func (c *plot) replicated() bool { return len(c.pooled) == 0 && !c.binned() }

func (s source) measurements(results []*column) string {
	var list []string
	for _, y := range results {
		list = append(list, fmt.Sprintf("count(%s), avg(%[1]s), %s", y.expression, s.squares(y.expression, y.Mean)))
	}
	return strings.Join(list, ", ")
}

func readMeasurements(r row) (all []measurement) {
	for r := range slices.Chunk(r, 3) {
		all = append(all, measurement{r.number(0), r.number(1), r.number(2)})
	}
	return all
}

func (c *plot) read(ctx context.Context, s source, t *store.Table, results []*column) error {
	c.Results = results
	x, key := c.X.expression, c.X.expression
	by, limit := "CAST(NULL AS text)", mostPoints
	if c.binned() {
		x, key = "avg("+x+")", c.bin(s)
	}
	if !c.X.numeric {
		limit = mostCategories
	}
	if c.By != nil {
		by, limit = c.By.expression, limit*(len(c.By.values)+1)
	}
	sql := fmt.Sprintf("SELECT %s, %s, %s%s AND %s IS NOT NULL GROUP BY %s, 2 ORDER BY min(_position) NULLS LAST, min(_seq) LIMIT %d",
		x, by, s.measurements(results), s.inSweep(t), c.X.expression, key, limit)
	return s.each(ctx, sql, func(r row) {
		g := group{x: r.number(0), label: r.text(0), lineNumber: r.number(1), measurements: readMeasurements(r[2:])}
		if c.By != nil {
			g.line = c.By.label(r, 1)
		}
		c.groups = append(c.groups, g)
	})
}

// bin widens the range slightly, so that the highest value is not a bin of its own.
func (c *plot) bin(s source) string {
	x, low, high := c.X.expression, c.X.Low, c.X.High
	if c.X.logarithmic() {
		x, low, high = fmt.Sprintf("(CASE WHEN %s > 0 THEN log10(%[1]s) END)", x), math.Log10(low), math.Log10(high)
	}
	return s.bin(x, low, math.Nextafter(high+(high-low)*1e-9, math.Inf(1)), paramBins)
}

// Lines names the lines: numbers by size, and text in the order of the sweep.
func (c *plot) Lines() (names []string) {
	groups := slices.Clone(c.groups)
	slices.SortStableFunc(groups, func(a, b group) int { return cmp.Compare(a.lineNumber, b.lineNumber) })
	for _, g := range groups {
		if !slices.Contains(names, g.line) {
			names = append(names, g.line)
		}
	}
	return names
}

// Curves returns the chart of the ith result.
func (c *plot) Curves(i int) chart.Curves {
	names := c.Lines()
	curves := chart.Curves{X: c.X.Title, LogX: c.X.logarithmic(), Lines: make([][]chart.Point, len(names))}
	var categories []string
	for _, g := range c.groups {
		if !c.X.numeric {
			if !slices.Contains(categories, g.label) && len(categories) < mostCategories {
				categories = append(categories, g.label)
				curves.Categories = append(curves.Categories, shortenPath(g.label, 18))
			}
			g.x = float64(slices.Index(categories, g.label))
			if g.x < 0 {
				continue
			}
		}
		m := g.measurements[i]
		if m.count == 0 {
			continue
		}
		p, line := chart.Point{X: g.x, Y: m.mean, Error: m.deviation()}, slices.Index(names, g.line)
		if c.replicated() {
			p.Error = m.standardError()
		}
		curves.Lines[line] = append(curves.Lines[line], p)
	}
	return curves
}

// Caption says what a point and its bar stand for.
func (c *plot) Caption() string {
	var most float64
	for _, g := range c.groups {
		for _, m := range g.measurements {
			most = max(most, m.count)
		}
	}
	var over []string
	if c.binned() {
		over = append(over, fmt.Sprintf("one of %d bins of %s", paramBins, c.X.Title))
	}
	if len(c.pooled) > 0 {
		over = append(over, "all values of "+nameSome(c.pooled))
	}
	text := "Each point is one task."
	if most > 1 && c.replicated() {
		text = fmt.Sprintf("Each point is the mean of up to %s replicates; bars are ± one standard error.", exact(most))
	} else if most > 1 {
		text = "Each point is the mean over " + strings.Join(over, " and ") + "; bars are ± one standard deviation."
	}
	if !c.X.numeric && len(c.X.values) > mostCategories {
		text += fmt.Sprintf(" Only the first %d values are shown.", mostCategories)
	}
	return text
}
