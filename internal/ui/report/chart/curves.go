package chart

import (
	"cmp"
	"html/template"
	"math"
	"slices"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

// Curves are a result against a parameter.
type Curves struct {
	X    string
	LogX bool
	// Categories name the places 0, 1, 2 and so on. Their points are not joined.
	Categories []string
	Lines      [][]Point
}

// A Point is finite, and has a bar from Y-Error to Y+Error.
type Point struct{ X, Y, Error float64 }

// A mark is a Point on the scales of its chart.
type mark struct{ x, y, low, high float64 }

// SVG draws the curves.
func (c Curves) SVG() template.HTML {
	p, logY := newPlot(c.X, ""), c.spansDecades()
	p.Add(grid())
	left, right, bottom, top := math.Inf(1), math.Inf(-1), math.Inf(1), math.Inf(-1)
	for i := range c.Lines {
		marks := c.marks(i, logY)
		for _, m := range marks {
			left, right, bottom, top = min(left, m.x), max(right, m.x), min(bottom, m.low), max(top, m.high)
		}
		p.Add(line(marks, i, c.Categories == nil))
	}
	if left > right {
		return "<p>No value can be plotted.</p>"
	}
	fit(&p.X, left, right, c.LogX)
	fit(&p.Y, bottom, top, logY)
	height := vg.Length(215)
	if c.Categories != nil {
		height += nameCategories(&p.X, c.Categories)
	}
	return render(p, 280, height)
}

func (c Curves) spansDecades() bool {
	var ys []float64
	for _, p := range slices.Concat(c.Lines...) {
		ys = append(ys, p.Y)
	}
	slices.Sort(ys)
	// Most points would lie flat on a linear axis.
	return len(ys) > 2 && ys[0] > 0 && ys[len(ys)-1] > 1e3*ys[0] && ys[len(ys)-1] > 30*ys[len(ys)/2]
}

func (c Curves) marks(line int, logY bool) (marks []mark) {
	for _, p := range c.Lines[line] {
		m := mark{p.X, p.Y, p.Y - p.Error, p.Y + p.Error}
		if logY { // a bar that reaches zero has no end on this scale
			m.y, m.low, m.high = math.Log10(m.y), max(math.Log10(max(m.low, 0)), math.Log10(m.y)-1), math.Log10(m.high)
		}
		if c.LogX {
			m.x = math.Log10(m.x)
		} else if c.Categories != nil { // side by side
			m.x += (float64(line) - float64(len(c.Lines)-1)/2) * 0.1
		}
		if sum := m.x + m.low + m.high; !math.IsNaN(sum) && !math.IsInf(sum, 0) {
			marks = append(marks, m)
		}
	}
	slices.SortFunc(marks, func(a, b mark) int { return cmp.Compare(a.x, b.x) })
	return marks
}

func fit(axis *plot.Axis, low, high float64, log bool) {
	margin := (high - low) / 20
	if log {
		margin = max(margin, 0.05)
		setLogRange(axis, low-margin, high+margin, short)
		return
	}
	setRange(axis, low-margin, high+margin)
}

// nameCategories returns the height that the names need if they must stand upright.
func nameCategories(axis *plot.Axis, names []string) vg.Length {
	var ticks plot.ConstantTicks
	var widest vg.Length
	for i, name := range names {
		name = cmp.Or(name, `""`)
		ticks = append(ticks, plot.Tick{Value: float64(i), Label: name})
		widest = max(widest, axis.Tick.Label.Width(name))
	}
	axis.Min, axis.Max, axis.Tick.Marker = -0.5, float64(len(names))-0.5, ticks
	if (widest+6)*vg.Length(len(names)) < 230 {
		return 0
	}
	axis.Tick.Label.Rotation, axis.Tick.Label.XAlign, axis.Tick.Label.YAlign = math.Pi/2, draw.XRight, draw.YCenter
	return widest
}

func line(marks []mark, number int, joined bool) layer {
	const radius, serif = 2.2, 2.5
	return func(c draw.Canvas, x, y func(float64) vg.Length) {
		var strokes, dots vg.Path
		stroke := func(x0, y0, x1, y1 vg.Length) {
			strokes.Move(vg.Point{X: x0, Y: y0})
			strokes.Line(vg.Point{X: x1, Y: y1})
		}
		for i, m := range marks {
			at, low, high := vg.Point{X: x(m.x), Y: y(m.y)}, y(m.low), y(m.high)
			if joined && i > 0 {
				stroke(x(marks[i-1].x), y(marks[i-1].y), at.X, at.Y)
			}
			if high-low > 2*radius { // else the dot hides it
				stroke(at.X, low, at.X, high)
				stroke(at.X-serif, low, at.X+serif, low)
				stroke(at.X-serif, high, at.X+serif, high)
			}
			dots.Move(vg.Point{X: at.X + radius, Y: at.Y})
			dots.Arc(at, radius, 0, 2*math.Pi)
		}
		c.SetLineStyle(draw.LineStyle{Color: colour(number), Width: 1.1})
		c.Stroke(strokes)
		c.Fill(dots)
	}
}
