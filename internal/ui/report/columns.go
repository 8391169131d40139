package report

import (
	"cmp"
	"hash/maphash"
	"math"
	"slices"
	"strings"

	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/value"
)

const (
	// mostPoints is the most values of a parameter that get a point each. More are put in bins.
	mostPoints     = 64
	paramBins      = 40
	mostCategories = 20
	// largest is the greatest magnitude that is plotted, so that no sum of squares overflows.
	largest = 1e100
)

// A measurement sums up some numbers. The sums are of their distances from the first, so that digits do not cancel.
type measurement struct{ count, first, sum, squares float64 }

// add passes over NaN.
func (m *measurement) add(x float64) {
	if math.IsNaN(x) {
		return
	}
	if m.count == 0 {
		m.first = x
	}
	x -= m.first
	m.count++
	m.sum += x
	m.squares += x * x
}

func (m *measurement) mean() float64 { return m.first + m.sum/m.count }

func (m *measurement) deviation() float64 {
	if m.count < 2 {
		return 0
	}
	return math.Sqrt(max(0, m.squares-m.sum*m.sum/m.count) / (m.count - 1))
}

func (m *measurement) standardError() float64 { return m.deviation() / math.Sqrt(m.count) }

// A column is the extent of a parameter or a numeric result within the sweep.
type column struct {
	store.Column
	Title         string // its name, as the page shows it
	numeric       bool
	at            int // its cell in the rows that are being read, or -1
	all           measurement
	LeftOut       int64 // values that cannot be plotted
	Low, High     float64
	MeanWithError string // of a result, where no parameter varies

	// Of a parameter:
	Extent         string  // of the results
	drawn, follows bool    // as the config tells
	absent         bool    // from some task
	levels         []level // up to mostPoints+1
	places         map[uint64]int
}

// A level is one value of a parameter.
type level struct {
	key      uint64
	label    string
	number   float64
	position int64 // the first that has it
}

func newColumn(c store.Column) *column {
	return &column{Column: c, Title: shorten(c.Name, 40), numeric: c.Type.IsNumber() || c.Type == value.Bool && !c.Param,
		Low: math.NaN(), High: math.NaN(), places: map[uint64]int{}}
}

// Count returns how many values can be plotted.
func (c *column) Count() int64 { return int64(c.all.count) }

// Mean returns theirs.
func (c *column) Mean() float64 { return c.all.mean() }

func (c *column) cell(cells []value.Value) value.Value {
	if c.at < 0 {
		return nil
	}
	return cells[c.at]
}

// plottable returns a value as a number, or NaN.
func plottable(v value.Value) float64 {
	switch kind := v.Kind(); {
	case kind.IsNumber():
		if x := v.Float(); math.Abs(x) <= largest {
			return x
		}
	case v.Bool():
		return 1
	case kind == value.KindBool:
		return 0
	}
	return math.NaN()
}

// measure takes a value into a numeric column's extent, and returns it as plottable does.
func (c *column) measure(v value.Value) float64 {
	x := plottable(v)
	switch {
	case !math.IsNaN(x):
		c.all.add(x)
		if c.all.count == 1 {
			c.Low, c.High = x, x
		} else if x < c.Low {
			c.Low = x
		} else if x > c.High {
			c.High = x
		}
	case v.Kind() != value.KindNull:
		c.LeftOut++
	}
	return x
}

var keySeed = maphash.MakeSeed()

// key tells a parameter's values apart. x is the value as plottable gives it.
func (c *column) key(v value.Value, x float64) (key uint64, ok bool) {
	switch kind := v.Kind(); {
	case c.numeric:
		return math.Float64bits(x + 0), !math.IsNaN(x) // -0 + 0 is 0
	case kind == value.KindText:
		return maphash.Bytes(keySeed, v.Data()), true
	case kind == value.KindArray:
		return maphash.Bytes(keySeed, v), true
	default:
		return maphash.Bytes(keySeed, v.AppendPlain(nil)), kind != value.KindNull
	}
}

// note takes in a parameter's value at a position of the sweep.
func (c *column) note(v value.Value, position int64) {
	var x float64
	if c.numeric {
		x = c.measure(v)
	}
	key, ok := c.key(v, x)
	if !ok {
		c.absent = true
		return
	}
	if c.binned() {
		return
	}
	if at, known := c.places[key]; known {
		c.levels[at].position = min(c.levels[at].position, position)
	} else if len(c.levels) <= mostPoints {
		c.places[key] = len(c.levels)
		c.levels = append(c.levels, level{key, c.label(v), x, position})
	}
}

func (c *column) label(v value.Value) string {
	const longest = 1000
	if c.numeric {
		return exact(v.Float())
	}
	text := v.String()
	if len(text) > longest {
		return strings.ToValidUTF8(text[:longest/2]+"…"+text[len(text)-longest/2:], "")
	}
	return text
}

// sortLevels puts numbers in order of size, and text in that of the sweep.
func (c *column) sortLevels() {
	slices.SortFunc(c.levels, func(a, b level) int {
		return cmp.Or(cmp.Compare(a.number, b.number), cmp.Compare(a.position, b.position))
	})
	for i, l := range c.levels {
		c.places[l.key] = i
	}
}

func (c *column) varies() bool { return len(c.levels) > 1 || len(c.levels) == 1 && c.absent }
func (c *column) binned() bool { return c.numeric && len(c.levels) > mostPoints }

// logarithmic reports whether the values span decades and crowd at the low end, as those of a logspace do.
func (c *column) logarithmic() bool {
	return c.numeric && c.Low > 0 && c.High >= 50*c.Low && c.Mean()-c.Low < 0.4*(c.High-c.Low)
}

// extent describes the values in a few words.
func (c *column) extent() string {
	const named = 4
	switch {
	case len(c.levels) == 0 && c.LeftOut > 0:
		return "not finite"
	case len(c.levels) == 0:
		return "none"
	case c.Type.IsArray():
		return "arrays of " + c.Type.Element().String()
	case c.numeric && c.Low == c.High:
		return exact(c.Low)
	case c.numeric:
		return exact(c.Low) + " to " + exact(c.High)
	}
	var labels []string
	for _, l := range c.levels[:min(len(c.levels), named)] {
		labels = append(labels, shorten(l.label, 80))
	}
	if len(c.levels) > named {
		labels = append(labels, "…")
	}
	return strings.Join(labels, ", ")
}

// An axis has a place for each value of a parameter, or for each bin of them.
type axis struct {
	*column
	size      int
	log       bool
	low, high float64 // of the bins, on their scale

	// Of the row that is being read:
	place int // or -1
	x     float64
}

func newAxis(c *column) *axis {
	a := &axis{column: c, size: len(c.levels), log: c.logarithmic()}
	a.low, a.high = a.scale(c.Low), a.scale(c.High)
	if c.binned() {
		a.size = paramBins
	} else if !c.numeric {
		a.size = min(a.size, mostCategories)
	}
	return a
}

func (a *axis) scale(x float64) float64 {
	if a.log {
		return math.Log10(x)
	}
	return x
}

// locate sets the place and x. A value that has been stored since the levels were read may have none.
func (a *axis) locate(cells []value.Value) {
	v := a.cell(cells)
	a.place, a.x = -1, plottable(v)
	if a.binned() {
		if a.x >= a.Low && a.x <= a.High {
			a.place = max(0, min(int((a.scale(a.x)-a.low)/(a.high-a.low)*paramBins), paramBins-1))
		}
	} else if key, ok := a.key(v, a.x); ok {
		if place, known := a.places[key]; known && place < a.size {
			a.place = place
		}
	}
	if !a.numeric {
		a.x = float64(a.place)
	}
}

// labels names the places, and bins by their middles.
func (a *axis) labels() (labels []string) {
	if !a.numeric {
		for _, l := range a.levels[:a.size] {
			labels = append(labels, l.label)
		}
		return shortNames(labels)
	}
	numbers, digits := make([]float64, a.size), 5
	for i := range numbers {
		numbers[i] = a.levels[i].number
		if a.binned() {
			numbers[i], digits = a.low+(a.high-a.low)*(float64(i)+0.5)/paramBins, 3
		}
		if a.binned() && a.log {
			numbers[i] = math.Pow(10, numbers[i])
		}
	}
	return shortNumbers(numbers, digits)
}

// pooling says how a place stands for several values, or is "".
func (a *axis) pooling() string {
	if a.binned() {
		return "one of " + exact(paramBins) + " bins of " + a.Title
	}
	return ""
}

// cut says if values have no place, as a sentence after another.
func (a *axis) cut() string {
	if !a.numeric && len(a.levels) > a.size {
		return " Only the first " + exact(mostCategories) + " values of " + a.Title + " are shown."
	}
	return ""
}
