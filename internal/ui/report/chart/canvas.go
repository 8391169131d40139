// Package chart draws a report's charts with gonum/plot, as SVG that can stand inside a page.
package chart

import (
	"fmt"
	"html/template"
	"image/color"
	"math"
	"regexp"
	"strings"
	"sync"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgsvg"
)

// MostLines is how many lines the colours can tell apart.
const MostLines = 6

// palette is Okabe and Ito's, which the colour-blind can read. The last is for a missing value.
var palette = [MostLines + 1]color.RGBA{
	{0x00, 0x72, 0xb2, 255}, {0xd5, 0x5e, 0x00, 255}, {0x00, 0x9e, 0x73, 255}, {0xcc, 0x79, 0xa7, 255},
	{0xe6, 0x9f, 0x00, 255}, {0x56, 0xb4, 0xe9, 255}, {0x00, 0x00, 0x00, 255},
}

var (
	ink   = color.RGBA{0x56, 0x60, 0x70, 255}
	faint = color.RGBA{0xe8, 0xeb, 0xf0, 255}
)

func colour(line int) color.RGBA { return palette[line%len(palette)] }

// shapes tell the lines apart without their colours. Each has its corners at about 1 from its middle, with y upwards.
var shapes = [len(palette)][]vg.Point{
	regular(8, 1, 0.5), regular(4, 1.25, 0.5), regular(3, 1.45, 0), regular(4, 1.35, 0), regular(3, 1.45, 0.5),
	{{X: -1.2, Y: -1.2}, {X: 1.2, Y: 1.2}, {X: 1.2, Y: -1.2}, {X: -1.2, Y: 1.2}},
	{{X: -1.2, Y: -1.2}, {X: 1.2, Y: 1.2}, {X: -1.2, Y: 1.2}, {X: 1.2, Y: -1.2}},
}

// regular returns a polygon that is turned by a part of the angle between two corners.
func regular(corners int, radius, turn float64) (points []vg.Point) {
	for i := range corners {
		sin, cos := math.Sincos(2 * math.Pi * (float64(i) + turn) / float64(corners))
		points = append(points, vg.Point{X: vg.Length(radius * sin), Y: vg.Length(radius * cos)})
	}
	return points
}

func addShape(path *vg.Path, line int, at vg.Point, size vg.Length) {
	corners := shapes[line%len(shapes)]
	path.Move(at.Add(corners[0].Scale(size)))
	for _, corner := range corners[1:] {
		path.Line(at.Add(corner.Scale(size)))
	}
	path.Close()
}

func addStroke(path *vg.Path, x0, y0, x1, y1 vg.Length) {
	path.Move(vg.Point{X: x0, Y: y0})
	path.Line(vg.Point{X: x1, Y: y1})
}

// Marker returns the shape and colour of a line, for a legend.
func Marker(line int) template.HTML {
	var points []string
	for _, corner := range shapes[line%len(shapes)] {
		points = append(points, fmt.Sprintf("%.2f,%.2f", corner.X, -corner.Y))
	}
	c := colour(line)
	return template.HTML(fmt.Sprintf(`<svg aria-hidden="true" viewBox="-1.45 -1.45 2.9 2.9"><polygon points="%s" fill="#%02x%02x%02x"/></svg>`,
		strings.Join(points, " "), c.R, c.G, c.B))
}

// A layer draws on a plot, given the functions that turn data into places. Layers put all
// marks of one colour into one path, which is a fraction of the size of an element for each.
type layer func(c draw.Canvas, x, y func(float64) vg.Length)

func (l layer) Plot(c draw.Canvas, p *plot.Plot) {
	x, y := p.Transforms(&c)
	l(c, x, y)
}

func newPlot(xLabel, yLabel string) *plot.Plot {
	p := plot.New()
	p.BackgroundColor = nil
	p.X.Label.Text, p.Y.Label.Text = xLabel, yLabel
	for _, axis := range []*plot.Axis{&p.X, &p.Y} {
		sans := font.Font{Typeface: "Liberation", Variant: "Sans", Size: 11}
		axis.Label.TextStyle.Font, axis.Tick.Label.Font = sans, sans
		axis.Label.TextStyle.Color, axis.Tick.Label.Color = ink, ink
		axis.Color, axis.Tick.Color = ink, ink
		axis.Padding, axis.Label.Padding, axis.Tick.Length = 0, 4, 4
	}
	return p
}

func grid() *plotter.Grid {
	g := plotter.NewGrid()
	g.Vertical.Color, g.Horizontal.Color, g.Horizontal.Width = nil, faint, 1
	return g
}

func addRectangle(path *vg.Path, x0, y0, x1, y1 vg.Length) {
	*path = append(*path, vg.Rectangle{Min: vg.Point{X: x0, Y: y0}, Max: vg.Point{X: x1, Y: y1}}.Path()...)
}

// Text cannot match this, as vgsvg escapes its quotes.
var styleAttribute = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\s+style="[^"]*"`) })

// A measuringCanvas notes the width that the layout allowed each text.
type measuringCanvas struct {
	*vgsvg.Canvas
	widths []vg.Length
}

func (c *measuringCanvas) FillString(face font.Face, at vg.Point, text string) {
	c.widths = append(c.widths, face.Width(text))
	c.Canvas.FillString(face, at, text)
}

// fitText holds each text to its width, in whatever font the reader's browser has.
func (c *measuringCanvas) fitText(svg string) string {
	parts := strings.Split(svg, "<text ")
	for i, width := range c.widths {
		parts[i+1] = fmt.Sprintf(`textLength="%.1f" lengthAdjust="spacingAndGlyphs" %s`, width, parts[i+1])
	}
	return strings.Join(parts, "<text ")
}

// fineDigits matches the decimals of a coordinate that no screen shows.
var fineDigits = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(\.\d)\d+`) })

var pathData = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(` d="[^"]*"`) })

// render gives the chart a class for the page's style, in which "round" makes a dot of a stroke with no length.
func render(class string, width, height vg.Length, paint func(draw.Canvas)) template.HTML {
	canvas := &measuringCanvas{Canvas: vgsvg.New(width, height)}
	paint(draw.Crop(draw.New(canvas), 2, -6, 2, -4))
	var out strings.Builder
	_, _ = canvas.WriteTo(&out) // a Builder cannot fail
	_, body, _ := strings.Cut(out.String(), "<g ")
	body = styleAttribute().ReplaceAllStringFunc(canvas.fitText(body), presentation)
	body = pathData().ReplaceAllStringFunc(body, func(d string) string { return fineDigits().ReplaceAllString(d, "$1") })
	return template.HTML(fmt.Sprintf(`<svg role="img" class="%s" viewBox="0 0 %g %g"><g %s`, class, width, height, body))
}

// presentation turns a style into attributes, since the page's security policy allows no inline
// style. The page chooses the font.
func presentation(style string) string {
	var out strings.Builder
	for rule := range strings.SplitSeq(strings.Split(style, `"`)[1], ";") {
		if name, value, ok := strings.Cut(rule, ":"); ok && (name == "font-size" || !strings.HasPrefix(name, "font-")) {
			fmt.Fprintf(&out, ` %s="%s"`, name, value)
		}
	}
	return out.String()
}
