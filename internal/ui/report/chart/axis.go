package chart

import (
	"math"
	"strconv"

	"gonum.org/v1/plot"
)

// setRange gives an axis round ticks. The range may be a single value, or of any magnitude,
// which the library's own ticks do not survive.
func setRange(axis *plot.Axis, low, high float64) {
	if size := max(math.Abs(low), math.Abs(high)); high-low <= max(size*1e-12, 1e-300) {
		margin := size / 10
		if size < 1e-290 {
			margin = 1
		}
		low, high = low-margin, high+margin
	}
	axis.Min, axis.Max = low, high
	step := roundStep((high - low) / 6)
	if len(tickLabel(max(-low, high), step)) > 7 {
		step = roundStep((high - low) / 4)
	}
	var ticks plot.ConstantTicks
	for i := math.Ceil(low / step); i*step <= high; i++ {
		ticks = append(ticks, plot.Tick{Value: i * step, Label: tickLabel(i*step, step)})
	}
	axis.Tick.Marker = ticks
}

// roundStep returns the least of 1, 2 and 5 times a power of ten that is no less than rough.
func roundStep(rough float64) float64 {
	power := math.Pow(10, math.Floor(math.Log10(rough)))
	for _, factor := range []float64{1, 2, 5} {
		if factor*power >= rough {
			return factor * power
		}
	}
	return 10 * power
}

func tickLabel(v, step float64) string {
	if v == 0 {
		return "0"
	}
	last := int(math.Floor(math.Log10(step) + 1e-9)) // the place of the last digit that matters
	if last >= -4 && last <= 5 {
		return strconv.FormatFloat(v, 'f', max(0, -last), 64)
	}
	return strconv.FormatFloat(v, 'g', max(1, int(math.Log10(math.Abs(v))+1)-last+1), 64)
}

// setLogRange is for an axis whose data are powers of ten.
func setLogRange(axis *plot.Axis, low, high float64, label func(float64) string) {
	factors, stride := []float64{1}, math.Ceil((high-low)/6)
	switch {
	case high-low < 0.25:
		factors = []float64{1, 1.1, 1.2, 1.4, 1.6, 1.8, 2, 2.25, 2.5, 3, 3.5, 4, 4.5, 5, 6, 7, 8, 9}
	case high-low < 0.5:
		factors = []float64{1, 1.2, 1.5, 2, 2.5, 3, 4, 5, 6, 7, 8, 9}
	case high-low < 1:
		factors = []float64{1, 1.5, 2, 3, 5, 7}
	case high-low < 2:
		factors = []float64{1, 2, 5}
	}
	var ticks plot.ConstantTicks
	for power := math.Floor(low); power <= high; power += stride {
		for _, factor := range factors {
			if at := power + math.Log10(factor); at >= low && at <= high {
				ticks = append(ticks, plot.Tick{Value: at, Label: label(factor * math.Pow(10, power))})
			}
		}
	}
	axis.Min, axis.Max, axis.Tick.Marker = low, high, ticks
}

func short(v float64) string { return strconv.FormatFloat(v, 'g', 4, 64) }

// timeUnit returns a unit in which this many seconds are a handy number.
func timeUnit(seconds float64) (name string, size float64) {
	switch {
	case seconds < 0.9995e-3:
		return "µs", 1e-6
	case seconds < 0.9995:
		return "ms", 1e-3
	case seconds < 300:
		return "s", 1
	case seconds < 3*3600:
		return "min", 60
	}
	return "h", 3600
}
