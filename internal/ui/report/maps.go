package report

import (
	"fmt"
	"html/template"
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

// newMap takes the two axes with the most places, or returns nil. With one of very many names, or one
// that follows from the other, it would be nearly empty.
func newMap(axes []*axis, varying []*column, results int) *resultMap {
	bySize := slices.DeleteFunc(slices.Clone(axes), func(a *axis) bool { return a.follows || !a.numeric && len(a.levels) > mostPoints })
	if len(bySize) < 2 {
		return nil
	}
	slices.SortStableFunc(bySize, func(a, b *axis) int { return b.size - a.size })
	m := &resultMap{X: bySize[0], Y: bySize[1], x: slices.Index(axes, bySize[0]), y: slices.Index(axes, bySize[1])}
	m.pooled = slices.DeleteFunc(slices.Clone(varying), func(c *column) bool { return c == m.X.column || c == m.Y.column || c.follows })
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

// finish reports whether the map has anything to show.
func (m *resultMap) finish(results []result, sample []sampled, tasks int64) bool {
	continuous := func(a *axis) bool { return a.numeric && len(a.levels) > chart.MostLines }
	if m.X.drawn && continuous(m.X) || m.Y.drawn && continuous(m.Y) || m.isSparse() {
		if !continuous(m.X) || !continuous(m.Y) { // the scatters against one parameter say it better
			return false
		}
		m.Results, m.tasks = results, tasks
		m.dots = sample[:min(len(sample), mostMarks/len(results))]
		m.failures = m.failures[:min(len(m.failures), mostMarks/len(results)/4)]
		return true
	}
	m.Results = results[:min(len(results), max(1, 2*mostMarks/(m.X.size*m.Y.size)))]
	m.Missing = slices.ContainsFunc(slices.Concat(m.cells...), func(c cell) bool {
		return c.failed == 0 && slices.ContainsFunc(m.Results, func(y result) bool { return c.results[y.index].count == 0 })
	})
	return true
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
		text := eachDot(len(m.dots), m.tasks-failed)
		if len(m.scatter(m.Results[0]).Spots) == len(m.dots)+len(m.failures) {
			return text
		} else if len(m.pooled) > 0 {
			return text + " Those at one place, which differ in " + nameSome(m.pooled) + ", show their mean."
		}
		return text + " Those at one place show their mean."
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
	h := chart.Heat{X: m.X.Title, Y: m.Y.Title, Columns: m.X.labels(), Rows: m.Y.labels(), NameColumns: !m.X.numeric, NameRows: !m.Y.numeric}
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

// scatter gives the tasks at one place one dot, since the last would hide the others.
func (m *resultMap) scatter(y result) chart.Scatter {
	s := chart.Scatter{X: m.X.Title, Y: m.Y.Title, LogX: m.X.log, LogY: m.Y.log}
	places := map[[2]float64]int{}
	var means []measurement
	for _, task := range slices.Concat(m.dots, m.failures) {
		if task.places[m.x] < 0 || task.places[m.y] < 0 {
			continue
		}
		at := [2]float64{task.xs[m.x], task.xs[m.y]}
		i, known := places[at]
		if !known {
			i = len(means)
			places[at], means = i, append(means, measurement{})
			s.Spots = append(s.Spots, chart.Spot{X: at[0], Y: at[1]})
		}
		if task.results == nil {
			s.Spots[i].Failed = true
		} else {
			means[i].add(task.results[y.index])
		}
		s.Spots[i].Value = means[i].mean()
	}
	return s
}
