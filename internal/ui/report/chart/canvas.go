// Package chart draws a report's charts with gonum/plot, as SVG that can stand inside a page.
package chart

import (
	"fmt"
	"html/template"
	"image/color"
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

// Colour returns the colour of a line, as CSS.
func Colour(line int) string {
	c := colour(line)
	return fmt.Sprintf("#%02x%02x%02x", c.R, c.G, c.B)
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

func render(p *plot.Plot, width, height vg.Length) template.HTML {
	canvas := &measuringCanvas{Canvas: vgsvg.New(width, height)}
	p.Draw(draw.Crop(draw.New(canvas), 2, -6, 2, -4))
	var out strings.Builder
	_, _ = canvas.WriteTo(&out) // a Builder cannot fail
	_, body, _ := strings.Cut(out.String(), "<g ")
	body = styleAttribute().ReplaceAllStringFunc(canvas.fitText(body), presentation)
	return template.HTML(fmt.Sprintf(`<svg role="img" viewBox="0 0 %g %g"><g %s`, width, height, body))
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
