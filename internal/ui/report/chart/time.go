package chart

import (
	"html/template"
	"image/color"
	"math"
	"slices"
	"strconv"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

const wide, tall = 380, 200

// A Clock is an axis of time from 0. Its breaks are where one run ends and the next begins.
type Clock struct {
	Seconds float64
	Breaks  []float64
}

// TimeAxis returns the label of an axis that spans so many seconds, and the size of its unit.
func TimeAxis(seconds float64) (label string, size float64) {
	unit, size := timeUnit(seconds)
	return "time running (" + unit + ")", size
}

// plot draws the breaks over the data.
func (k Clock) plot(yLabel string, data layer) *plot.Plot {
	label, size := TimeAxis(k.Seconds)
	p := newPlot(label, yLabel)
	setRange(&p.X, 0, k.Seconds/size)
	p.Add(data, layer(func(c draw.Canvas, x, _ func(float64) vg.Length) {
		for _, at := range k.Breaks {
			c.StrokeLine2(draw.LineStyle{Color: colour(1), Width: 1, Dashes: []vg.Length{3, 3}}, x(at/size), c.Min.Y, x(at/size), c.Max.Y)
		}
	}))
	return p
}

// Throughput draws the tasks that finished in each of some equal parts of the time.
func Throughput(k Clock, finished []float64) template.HTML {
	unit, size := timeUnit(max(1, 100*k.Seconds/float64(len(finished))/max(1, slices.Max(finished))))
	rates := make([]float64, len(finished))
	for i, n := range finished {
		rates[i] = n * size * float64(len(finished)) / k.Seconds
	}
	p := k.plot("tasks / "+unit, bars(rates, 0))
	setRange(&p.Y, 0, 1.05*slices.Max(rates))
	return render("time", wide, tall, p.Draw)
}

// Durations draws the tasks in each of some equal parts of a range, given in powers of ten of seconds.
func Durations(low, high float64, tasks []float64) template.HTML {
	p := newPlot("duration", "tasks")
	p.Add(bars(tasks, 0.5))
	setLogRange(&p.X, low, high, func(seconds float64) string {
		unit, size := timeUnit(seconds)
		return strconv.FormatFloat(seconds/size, 'g', 3, 64) + " " + unit
	})
	setRange(&p.Y, 0, max(4, 1.05*slices.Max(tasks)))
	return render("time", wide, tall, p.Draw)
}

// bars fill the width of their plot. Any count above zero can be seen.
func bars(heights []float64, gap vg.Length) layer {
	return func(c draw.Canvas, _, y func(float64) vg.Length) {
		width := c.Size().X / vg.Length(len(heights))
		var path vg.Path
		for i, height := range heights {
			if left := c.Min.X + vg.Length(i)*width; height > 0 {
				addRectangle(&path, left+gap, y(0), left+width-gap, max(y(height), y(0)+1.5))
			}
		}
		c.SetColor(colour(0))
		c.Fill(path)
	}
}

// Timeline draws the load, from 0 to 1, of each lane of ranks in equal parts of the time.
func Timeline(k Clock, load [][]float64, firstRank, laneRanks int) template.HTML {
	p := k.plot("rank", lanes(load))
	var ticks plot.ConstantTicks
	for lane := 0; lane < len(load); lane += (len(load) + 7) / 8 {
		ticks = append(ticks, plot.Tick{Value: float64(lane), Label: strconv.Itoa(firstRank + lane*laneRanks)})
	}
	p.Y.Min, p.Y.Max, p.Y.Tick.Marker = -0.5, float64(len(load))-0.5, ticks
	return render("time", wide, tall, p.Draw)
}

// lanes joins neighbouring cells of one shade, and so stays small.
func lanes(load [][]float64) layer {
	const shades = 6 // fewer than a map has, so that neighbours merge
	shade := func(load float64) int {
		if load <= 1e-9 {
			return 0
		}
		return int(min(max(math.Round(load*shades), 1), shades))
	}
	return func(c draw.Canvas, _, y func(float64) vg.Length) {
		var paths [shades + 1]vg.Path
		for lane, cells := range load {
			x := func(bin int) vg.Length { return c.Min.X + c.Size().X*vg.Length(bin)/vg.Length(len(cells)) }
			for from, to := 0, 0; from < len(cells); from = to {
				for to < len(cells) && shade(cells[to]) == shade(cells[from]) {
					to++
				}
				addRectangle(&paths[shade(cells[from])], x(from), y(float64(lane)-0.44), x(to), y(float64(lane)+0.44))
			}
		}
		for i, path := range paths[1:] {
			full := colour(0)
			pale := func(v uint8) uint8 { return uint8(255 - (255-int(v))*(i+1)/shades) }
			c.SetColor(color.RGBA{pale(full.R), pale(full.G), pale(full.B), 255})
			c.Fill(path)
		}
	}
}
