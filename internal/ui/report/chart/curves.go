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
	Style      Style
}

// A Style is how the points of a line are drawn.
type Style int

// The styles.
const (
	Joined Style = iota // each with its shape and bar, and a line through them
	Dots                // each by itself
	Traces              // a line, with its shape at a few of them
	Steps               // a line that keeps each one's height until the next
)

const nothing = "<p>No value can be plotted.</p>"

// A Point is finite, and has a bar from Y-Error to Y+Error.
type Point struct{ X, Y, Error float64 }

// A mark is a Point on the scales of its chart.
type mark struct{ x, y, low, high float64 }

// SVG draws the curves.
func (c Curves) SVG() template.HTML {
	var ys []float64
	for _, point := range slices.Concat(c.Lines...) {
		ys = append(ys, point.Y)
	}
	p, logY := newPlot(c.X, ""), spansDecades(ys)
	if c.Style == Steps && len(ys) > 0 && slices.Min(ys) > 0 { // the last gains are the smallest
		logY = slices.Max(ys) > 100*slices.Min(ys)
	}
	p.Add(grid())
	left, right, bottom, top := math.Inf(1), math.Inf(-1), math.Inf(1), math.Inf(-1)
	for i := range c.Lines {
		marks := c.marks(i, logY)
		for _, m := range marks {
			left, right, bottom, top = min(left, m.x), max(right, m.x), min(bottom, m.low), max(top, m.high)
		}
		p.Add(c.layer(marks, i, len(ys)))
	}
	if left > right {
		return nothing
	}
	fit(&p.X, left, right, c.LogX)
	fit(&p.Y, bottom, top, logY)
	height := vg.Length(215)
	if c.Categories != nil {
		height += nameCategories(&p.X, c.Categories)
	}
	return render("round", 280, height, p.Draw)
}

// spansDecades sorts ys.
func spansDecades(ys []float64) bool {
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

// layer draws one line of a chart that has so many points in all.
func (c Curves) layer(marks []mark, number, points int) layer {
	const radius, serif, mostShapes, traceShapes = 2.2, 2.5, 300, 4
	joined := c.Categories == nil && c.Style != Dots
	return func(canvas draw.Canvas, x, y func(float64) vg.Length) {
		var strokes, shapes vg.Path
		width := vg.Length(1.1)
		for i, m := range marks {
			at := vg.Point{X: x(m.x), Y: y(m.y)}
			if c.Style == Steps && i > 0 {
				strokes.Line(vg.Point{X: at.X, Y: y(marks[i-1].y)})
			}
			if joined && i > 0 {
				strokes.Line(at)
			} else if joined {
				strokes.Move(at)
			}
			switch every := (len(marks) + traceShapes - 1) / traceShapes; {
			case c.Style == Dots && points > mostShapes && len(c.Lines) == 1:
				width = 2.6
				addStroke(&strokes, at.X, at.Y, at.X, at.Y)
			case c.Style == Traces && (len(marks)-1-i)%every != 0, c.Style == Steps && i < len(marks)-1:
			default:
				addShape(&shapes, number, at, radius)
			}
		}
		for _, m := range marks {
			if at, low, high := x(m.x), y(m.low), y(m.high); high-low > 2*radius { // else the shape hides it
				addStroke(&strokes, at, low, at, high)
				addStroke(&strokes, at-serif, low, at+serif, low)
				addStroke(&strokes, at-serif, high, at+serif, high)
			}
		}
		canvas.SetLineStyle(draw.LineStyle{Color: colour(number), Width: width})
		canvas.Stroke(strokes)
		canvas.Fill(shapes)
	}
}
