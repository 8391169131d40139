package report

import (
	"fmt"
	"html/template"
	"math"
	"slices"

	"github.com/farmrun/farmrun/internal/ui/report/chart"
)

// A resultMap shows results as colours over two parameters: as a heat map where those form a grid,
// and else as a scatter. A nil one takes no rows.
type resultMap struct {
	X, Y    *axis
	Results []result
	Failed  bool // some cell or dot is marked so
	Missing bool // some cell has neither a result nor a failure

	x, y           int // among the table's axes
	pooled         []*column
	cells          [][]cell // by place on Y, and on X
	dots, failures []sampled
	tasks          int64
}

type cell struct {
	tasks, failed int64
	results       []measurement
}

// newMap takes the two axes with the most places, or returns nil. One of very many names would be nearly empty.
func newMap(axes []*axis, varying []*column, results int) *resultMap {
	bySize := slices.DeleteFunc(slices.Clone(axes), func(a *axis) bool { return !a.numeric && len(a.levels) > mostPoints })
	if len(bySize) < 2 {
		return nil
	}
	slices.SortStableFunc(bySize, func(a, b *axis) int { return b.size - a.size })
	m := &resultMap{X: bySize[0], Y: bySize[1], x: slices.Index(axes, bySize[0]), y: slices.Index(axes, bySize[1])}
	m.pooled = slices.DeleteFunc(slices.Clone(varying), func(c *column) bool { return c == m.X.column || c == m.Y.column })
	for range m.Y.size {
		row := make([]cell, m.X.size)
		for i := range row {
			row[i].results = make([]measurement, results)
		}
		m.cells = append(m.cells, row)
	}
	return m
}

// located returns the cell of the row that the axes have located, or nil.
func (m *resultMap) located() *cell {
	if m == nil || m.X.place < 0 || m.Y.place < 0 {
		return nil
	}
	return &m.cells[m.Y.place][m.X.place]
}

func (m *resultMap) add(results []float64) {
	if c := m.located(); c != nil {
		c.tasks++
		for i, y := range results {
			c.results[i].add(y)
		}
	}
}

func (m *resultMap) addFailure() {
	if c := m.located(); c != nil {
		c.failed++
		m.Failed = true
	}
}

// isSparse reports whether the points fill few of the cells in the rows and columns that they touch,
// as no grid's do, even one that has only begun.
func (m *resultMap) isSparse() bool {
	rows, columns, filled := map[int]bool{}, map[int]bool{}, 0
	for y, row := range m.cells {
		for x, c := range row {
			if c.tasks+c.failed > 0 {
				rows[y], columns[x] = true, true
				filled++
			}
		}
	}
	return 4*filled < len(rows)*len(columns)
}

func (m *resultMap) finish(results []result, sample []sampled, tasks int64) {
	continuous := func(a *axis) bool { return a.numeric && len(a.levels) > chart.MostLines }
	if continuous(m.X) && continuous(m.Y) && (m.X.drawn && m.Y.drawn || m.isSparse()) {
		m.Results, m.tasks = results, tasks
		m.dots = sample[:min(len(sample), mostMarks/len(results))]
		m.failures = m.failures[:min(len(m.failures), mostMarks/len(results)/4)]
		return
	}
	m.Results = results[:min(len(results), max(1, 2*mostMarks/(m.X.size*m.Y.size)))]
	m.Missing = slices.ContainsFunc(slices.Concat(m.cells...), func(c cell) bool {
		return c.failed == 0 && slices.ContainsFunc(m.Results, func(y result) bool { return c.results[y.index].count == 0 })
	})
}

// scatters reports whether the map is a scatter along an axis.
func (m *resultMap) scatters(a *axis) bool {
	return m != nil && m.dots != nil && (a == m.X || a == m.Y)
}

// Caption says what a cell or a dot stands for.
func (m *resultMap) Caption() string {
	var most, failed int64
	for _, c := range slices.Concat(m.cells...) {
		most, failed = max(most, c.tasks), failed+c.failed
	}
	over, cut := pooledOver(m.pooled, m.X, m.Y), m.X.cut()+m.Y.cut()
	switch {
	case m.dots != nil:
		return eachDot(len(m.dots), m.tasks-failed)
	case most <= 1:
		return "Each cell is one task." + cut
	case over == "":
		return fmt.Sprintf("Each cell is the mean of up to %d replicates.%s", most, cut)
	}
	return "Each cell is the mean over " + over + "." + cut
}

// SVG draws a result.
func (m *resultMap) SVG(y result) template.HTML {
	if m.dots != nil {
		return m.scatter(y).SVG()
	}
	return m.heat(y).SVG()
}

func (m *resultMap) heat(y result) chart.Heat {
	h := chart.Heat{X: m.X.Title, Y: m.Y.Title, Columns: m.X.labels(), Rows: m.Y.labels()}
	var errors []float64
	for row, cells := range m.cells {
		for column, c := range cells {
			measured := &c.results[y.index]
			h.Spots = append(h.Spots, chart.Spot{X: float64(column), Y: float64(row), Value: measured.mean(), Failed: c.failed > 0})
			if measured.count > 1 && pooledOver(m.pooled, m.X, m.Y) == "" {
				errors = append(errors, measured.standardError())
			}
		}
	}
	if len(errors) > 0 {
		slices.Sort(errors)
		h.Noise = errors[(len(errors)-1)/2]
	}
	return h
}

func (m *resultMap) scatter(y result) chart.Scatter {
	s := chart.Scatter{X: m.X.Title, Y: m.Y.Title, LogX: m.X.log, LogY: m.Y.log}
	for _, task := range slices.Concat(m.dots, m.failures) {
		spot := chart.Spot{X: task.xs[m.x], Y: task.xs[m.y], Value: math.NaN(), Failed: task.results == nil}
		if !spot.Failed {
			spot.Value = task.results[y.index]
		}
		if task.places[m.x] >= 0 && task.places[m.y] >= 0 {
			s.Spots = append(s.Spots, spot)
		}
	}
	return s
}
