package chart

import (
	"html/template"
	"image/color"
	"math"
	"slices"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

// A Spot is a place that has a colour for its Value, unless that is NaN.
type Spot struct {
	X, Y, Value float64
	Failed      bool
}

// A Heat is a map with a cell for each Spot, whose X and Y count the columns and rows.
type Heat struct {
	X, Y          string
	Columns, Rows []string
	// NameColumns and NameRows ask for every label, since a reader cannot guess a name between two others.
	NameColumns, NameRows bool
	Spots                 []Spot
	// Noise is a typical value's standard error. The colours span several times as much, so that chance looks like no pattern.
	Noise float64
}

// A Scatter is a map with a dot for each Spot.
type Scatter struct {
	X, Y       string
	LogX, LogY bool
	Spots      []Spot
}

const (
	mapWidth, mapHeight = 280, 240
	keyHeight           = 32
	shades              = 32
)

// ramp is five points of viridis, whose lightness rises steadily, so that it reads in grey too.
var ramp = [...][3]float64{{68, 1, 84}, {59, 82, 139}, {33, 145, 140}, {94, 201, 98}, {253, 231, 37}}

func shadeColour(shade int) color.RGBA {
	whole, part := math.Modf((float64(shade) + 0.5) / shades * float64(len(ramp)-1))
	mix := func(i int) uint8 { return uint8(ramp[int(whole)][i]*(1-part) + ramp[int(whole)+1][i]*part) }
	return color.RGBA{mix(0), mix(1), mix(2), 255}
}

// A key turns values into shades, and shows how.
type key struct {
	*plot.Plot
	log bool
}

func newKey(spots []Spot, noise float64) key {
	var values []float64
	for _, s := range spots {
		if !math.IsNaN(s.Value) {
			values = append(values, s.Value)
		}
	}
	k := key{newPlot("", ""), spansDecades(values)}
	k.HideY()
	k.Y.Min, k.Y.Max = 0, 1
	switch {
	case values == nil:
		setRange(&k.X, 0, 1)
	case k.log:
		setLogRange(&k.X, math.Log10(slices.Min(values)), math.Log10(slices.Max(values)), short)
	default:
		low, high := slices.Min(values), slices.Max(values)
		margin := max(0, 10*noise-(high-low)) / 2
		setRange(&k.X, low-margin, high+margin)
	}
	k.Add(layer(func(c draw.Canvas, _, _ func(float64) vg.Length) {
		for shade := range shades {
			var path vg.Path
			addRectangle(&path, c.X(float64(shade)/shades), c.Min.Y, c.Max.X, c.Max.Y) // the next covers the rest, and leaves no seam
			c.SetColor(shadeColour(shade))
			c.Fill(path)
		}
	}))
	return k
}

func onScale(v float64, log bool) float64 {
	if log {
		return math.Log10(v)
	}
	return v
}

func (k key) shade(v float64) int {
	return max(0, min(int(shades*(onScale(v, k.log)-k.X.Min)/(k.X.Max-k.X.Min)), shades-1))
}

// render draws a map above its key.
func (k key) render(class string, p *plot.Plot, height vg.Length) template.HTML {
	return render(class, mapWidth, height, func(c draw.Canvas) {
		above := draw.Crop(c, 0, 0, keyHeight, 0)
		p.Draw(above)
		k.Draw(draw.Crop(c, p.DataCanvas(above).Min.X-c.Min.X, 0, 0, keyHeight-8-c.Size().Y))
	})
}

func strokeShades(c draw.Canvas, paths *[shades]vg.Path, width vg.Length) {
	for shade, path := range paths {
		if len(path) > 0 {
			c.SetLineStyle(draw.LineStyle{Color: shadeColour(shade), Width: width})
			c.Stroke(path)
		}
	}
}

// strokeCrosses outlines them, so that they show on any colour.
func strokeCrosses(c draw.Canvas, at []vg.Point, size vg.Length) {
	var path vg.Path
	for _, p := range at {
		addStroke(&path, p.X-size, p.Y-size, p.X+size, p.Y+size)
		addStroke(&path, p.X-size, p.Y+size, p.X+size, p.Y-size)
	}
	for _, style := range []draw.LineStyle{{Color: color.White, Width: size * 0.9}, {Color: color.Black, Width: size * 0.4}} {
		if len(path) > 0 {
			c.SetLineStyle(style)
			c.Stroke(path)
		}
	}
}

// SVG draws each cell as a stroke as wide as its row, which takes less of the page than a rectangle.
func (h Heat) SVG() template.HTML {
	p, k := newPlot(h.X, h.Y), newKey(h.Spots, h.Noise)
	p.Add(layer(func(c draw.Canvas, x, y func(float64) vg.Length) {
		var cells [shades]vg.Path
		var dots vg.Path
		var crosses []vg.Point
		size := min(x(1)-x(0), y(1)-y(0), 12)
		for _, s := range h.Spots {
			at := vg.Point{X: x(s.X), Y: y(s.Y)}
			if s.Failed {
				crosses = append(crosses, at)
			}
			if !math.IsNaN(s.Value) {
				addStroke(&cells[k.shade(s.Value)], x(s.X-0.5), at.Y, x(s.X+0.5), at.Y)
			} else if !s.Failed {
				addStroke(&dots, at.X-size/8, at.Y, at.X+size/8, at.Y)
			}
		}
		strokeShades(c, &cells, y(1)-y(0)+0.2)
		c.SetLineStyle(draw.LineStyle{Color: ink, Width: size / 4})
		c.Stroke(dots)
		strokeCrosses(c, crosses, size*0.3)
	}))
	const rowLabels, rowHeight = 10, 14
	height, rowStride := vg.Length(mapHeight), (len(h.Rows)+rowLabels-1)/rowLabels
	if h.NameRows {
		height, rowStride = height+vg.Length(rowHeight*max(0, len(h.Rows)-rowLabels)), 1
	}
	nameSome(&p.Y, h.Rows, rowStride)
	var widest vg.Length
	for _, name := range h.Columns {
		widest = max(widest, p.X.Tick.Label.Width(name))
	}
	if h.NameColumns {
		height += nameCategories(&p.X, h.Columns)
	} else {
		nameSome(&p.X, h.Columns, int((widest+14)*vg.Length(len(h.Columns))/220)+1)
	}
	return k.render("cells", p, height)
}

// nameSome names one of each so many places.
func nameSome(axis *plot.Axis, names []string, stride int) {
	var ticks plot.ConstantTicks
	for i := 0; i < len(names); i += stride {
		ticks = append(ticks, plot.Tick{Value: float64(i), Label: names[i]})
	}
	axis.Min, axis.Max, axis.Tick.Marker = -0.5, float64(len(names))-0.5, ticks
}

// SVG draws the dots.
func (s Scatter) SVG() template.HTML {
	if len(s.Spots) == 0 {
		return nothing
	}
	p, k := newPlot(s.X, s.Y), newKey(s.Spots, 0)
	var xs, ys []float64
	for _, spot := range s.Spots {
		xs, ys = append(xs, onScale(spot.X, s.LogX)), append(ys, onScale(spot.Y, s.LogY))
	}
	p.Add(layer(func(c draw.Canvas, x, y func(float64) vg.Length) {
		var dots [shades]vg.Path
		var crosses []vg.Point
		for i, spot := range s.Spots {
			if at := (vg.Point{X: x(xs[i]), Y: y(ys[i])}); spot.Failed {
				crosses = append(crosses, at)
			} else if !math.IsNaN(spot.Value) {
				addStroke(&dots[k.shade(spot.Value)], at.X, at.Y, at.X, at.Y)
			}
		}
		strokeShades(c, &dots, vg.Length(max(4, min(8, 110/math.Sqrt(float64(len(xs)))))))
		strokeCrosses(c, crosses, 2.4)
	}))
	fit(&p.X, slices.Min(xs), slices.Max(xs), s.LogX)
	fit(&p.Y, slices.Min(ys), slices.Max(ys), s.LogY)
	return k.render("round", p, mapHeight)
}
