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

// A plot shows a table's results against the parameter x, with a line for each value of by.
type plot struct {
	x, by  *column   // by may be nil
	pooled []*column // the other parameters that vary
	groups []group   // in the order of the sweep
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
	c := &plot{x: x}
	for _, p := range varying {
		few := len(p.values) > 0 && len(p.values) <= chart.MostLines
		if p != x && few && (c.by == nil || len(p.values) < len(c.by.values)) {
			c.by = p
		}
	}
	c.pooled = slices.DeleteFunc(slices.Clone(varying), func(p *column) bool { return p == x || p == c.by })
	return c
}

func (c *plot) binned() bool { return c.x.numeric && len(c.x.values) > mostPoints }

// replicated reports whether the tasks behind a point differ only in their replicate number.
func (c *plot) replicated() bool { return len(c.pooled) == 0 && !c.binned() }

func (s source) measurements(results []*column) string {
	var list []string
	for _, y := range results {
		list = append(list, fmt.Sprintf("count(%s), avg(%[1]s), %s", y.expression, s.squares(y.expression, y.mean)))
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
	x, key := c.x.expression, c.x.expression
	by, limit := "CAST(NULL AS text)", mostPoints
	if c.binned() {
		x, key = "avg("+x+")", c.bin(s)
	}
	if !c.x.numeric {
		limit = mostCategories
	}
	if c.by != nil {
		by, limit = c.by.expression, limit*(len(c.by.values)+1)
	}
	sql := fmt.Sprintf("SELECT %s, %s, %s%s AND %s IS NOT NULL GROUP BY %s, 2 ORDER BY min(_position) LIMIT %d",
		x, by, s.measurements(results), inSweep(t), c.x.expression, key, limit)
	return s.each(ctx, sql, func(r row) {
		g := group{x: r.number(0), label: r.text(0), lineNumber: r.number(1), measurements: readMeasurements(r[2:])}
		if c.by != nil {
			g.line = c.by.label(r, 1)
		}
		c.groups = append(c.groups, g)
	})
}

// bin widens the range slightly, so that the highest value is not a bin of its own.
func (c *plot) bin(s source) string {
	x, low, high := c.x.expression, c.x.low, c.x.high
	if c.x.logarithmic() {
		x, low, high = fmt.Sprintf("(CASE WHEN %s > 0 THEN log10(%[1]s) END)", x), math.Log10(low), math.Log10(high)
	}
	return s.bin(x, low, math.Nextafter(high+(high-low)*1e-9, math.Inf(1)), paramBins)
}

// lines names the lines: numbers by size, and text in the order of the sweep.
func (c *plot) lines() (names []string) {
	groups := slices.Clone(c.groups)
	slices.SortStableFunc(groups, func(a, b group) int { return cmp.Compare(a.lineNumber, b.lineNumber) })
	for _, g := range groups {
		if !slices.Contains(names, g.line) {
			names = append(names, g.line)
		}
	}
	return names
}

// curves returns the chart of the ith result.
func (c *plot) curves(i int) chart.Curves {
	names := c.lines()
	curves := chart.Curves{X: shorten(c.x.Name, 40), LogX: c.x.logarithmic(), Lines: make([][]chart.Point, len(names))}
	var categories []string
	for _, g := range c.groups {
		if !c.x.numeric {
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

// caption says what a point and its bar stand for.
func (c *plot) caption() string {
	var most float64
	for _, g := range c.groups {
		for _, m := range g.measurements {
			most = max(most, m.count)
		}
	}
	var over []string
	if c.binned() {
		over = append(over, fmt.Sprintf("one of %d bins of %s", paramBins, shorten(c.x.Name, 40)))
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
	if !c.x.numeric && len(c.x.values) > mostCategories {
		text += fmt.Sprintf(" Only the first %d values are shown.", mostCategories)
	}
	return text
}
