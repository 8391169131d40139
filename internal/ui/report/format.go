package report

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/ui/console"
)

// shorten returns printable text of at most this many characters.
func shorten(text string, most int) string {
	runes := []rune(console.Printable(text))
	if len(runes) <= most {
		return string(runes)
	}
	return string(runes[:most-1]) + "…"
}

// shortenPath cuts the middle, since names of files tend to differ at their ends.
func shortenPath(text string, most int) string {
	runes := []rune(strings.Join(strings.Fields(console.Printable(text)), " "))
	if len(runes) <= most {
		return string(runes)
	}
	head := most / 3
	return string(runes[:head]) + "…" + string(runes[len(runes)-(most-head-1):])
}

func nameSome(columns []*column) string {
	return event.List(columns, 5, func(c *column) string { return c.Title })
}

func exact(f float64) string {
	if f == math.Trunc(f) && math.Abs(f) < 1e15 {
		return strconv.FormatInt(int64(f), 10)
	}
	return strconv.FormatFloat(f, 'g', -1, 64)
}

func rounded(f float64) string {
	switch size := math.Abs(f); {
	case math.IsNaN(f):
		return "–"
	case size >= 1e5 && size < 1e15:
		return exact(math.Round(f))
	}
	return strconv.FormatFloat(f, 'g', 5, 64)
}

// withError gives a mean with as many digits as its error justifies.
func withError(mean, err float64) string {
	if err == 0 {
		return rounded(mean) + " ± 0"
	}
	digits := min(max(math.Floor(math.Log10(math.Abs(mean)))-math.Floor(math.Log10(err))+2, 1), 15)
	return fmt.Sprintf("%.*g ± %.2g", int(digits), mean, err)
}

func percent(share float64) string { return fmt.Sprintf("%.0f%%", 100*max(0, share)) }

func duration(seconds float64) string {
	if seconds < 0.9995e-3 {
		return fmt.Sprintf("%.3gµs", seconds*1e6)
	}
	return event.Duration(event.Seconds(seconds))
}
