package report

import (
	"fmt"
	"html/template"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/ui/console"
	"github.com/farmrun/farmrun/internal/ui/report/chart"
)

type figure struct {
	Title, Caption string
	SVG            template.HTML
}

// A part is a stretch of a bar, in percent of its width.
type part struct {
	Class, Label string
	X, Width     float64
}

func stack(parts ...part) []part {
	var total, x float64
	for _, p := range parts {
		total += p.Width
	}
	for i := range parts {
		if total > 0 {
			parts[i].X, parts[i].Width = x, 100*max(0, parts[i].Width)/total
			x += parts[i].Width
		}
	}
	return parts
}

func (b timeUse) bar() []part {
	one := func(class, label string, seconds float64) part {
		return part{Class: class, Label: label + " " + percent(b.share(seconds)), Width: seconds}
	}
	return stack(one("done", "computing", b.computing), one("wait", "waiting for the store", b.storeWait), one("rest", "idle", b.idle))
}

func (a *activity) figures(runs []store.Run) []figure {
	clock := chart.Clock{Seconds: a.seconds}
	for _, sp := range a.spans[1:] {
		clock.Breaks = append(clock.Breaks, sp.offset)
	}
	rate := "Tasks finished, failed ones included."
	if len(a.spans) > 1 {
		rate += " " + event.Count(len(a.spans), "run") + " lie end to end, parted by dashed lines."
	}
	if a.olderRuns > 0 {
		rate += " Left out: " + event.Count(a.olderRuns, "older run") + "."
	}
	lanes := "Darker is busier; white is idle."
	if a.laneRanks() > 1 {
		lanes += fmt.Sprintf(" A lane is the mean of %d ranks.", a.laneRanks())
	}
	low, high := a.durationRange()
	return []figure{
		{"Throughput", rate, chart.Throughput(clock, a.coarseFinished())},
		{"Workers", lanes, chart.Timeline(clock, a.load(runs), a.firstRank, a.laneRanks())},
		{"Task durations", fmt.Sprintf("From %s to %s; %s on average.", duration(a.shortest), duration(a.longest), duration(a.computing/float64(a.tasks))),
			chart.Durations(low, high, a.durations)},
	}
}

// coarseFinished merges bins until they hold enough tasks to show a rate, and not single tasks.
func (a *activity) coarseFinished() (bins []float64) {
	const enough = 12
	merge := 1
	for _, merge = range []int{2, 3, 4, 6, 12} { // divisors of timeBins
		if a.tasks*int64(merge) >= enough*timeBins {
			break
		}
	}
	for chunk := range slices.Chunk(a.finished, merge) {
		var sum float64
		for _, n := range chunk {
			sum += n
		}
		bins = append(bins, sum)
	}
	return bins
}

// load is busy as a share of what each lane's slots could do in the run of that time.
func (a *activity) load(runs []store.Run) [][]float64 {
	slots := map[int64]float64{} // of one rank
	for _, r := range runs {
		slots[r.Number] = float64(r.Progress.Slots) / float64(max(1, r.Workers))
	}
	width, load := a.seconds/timeBins, make([][]float64, len(a.busy))
	for lane, busy := range a.busy {
		ranks, spans := min(a.laneRanks(), a.ranks-lane*a.laneRanks()), a.spans
		for bin, seconds := range busy {
			for len(spans) > 1 && spans[1].offset <= (float64(bin)+0.5)*width {
				spans = spans[1:]
			}
			load[lane] = append(load[lane], seconds/(width*float64(ranks)*max(1, slots[spans[0].run])))
		}
	}
	return load
}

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

// shortNumbers writes sorted numbers with so many digits, or as many more as tell them apart.
func shortNumbers(numbers []float64, digits int) []string {
	for ; ; digits++ {
		labels := make([]string, len(numbers))
		for i, x := range numbers {
			x, _ = strconv.ParseFloat(strconv.FormatFloat(x, 'g', digits, 64), 64)
			labels[i] = exact(x)
		}
		if digits == 17 || len(slices.Compact(slices.Clone(labels))) == len(labels) {
			return labels
		}
	}
}

// shortNames leaves out the start and the end that long names have in common.
func shortNames(names []string) (labels []string) {
	const most = 18
	runes := make([][]rune, len(names))
	for i, name := range names {
		runes[i] = []rune(name)
	}
	shared := func(at func(name []rune, i int) rune, limit int) (n int) {
		for n < limit && !slices.ContainsFunc(runes, func(name []rune) bool { return at(name, n) != at(runes[0], n) }) {
			n++
		}
		return n
	}
	byLength := func(a, b []rune) int { return len(a) - len(b) }
	shortest, start, end := len(slices.MinFunc(runes, byLength)), 0, 0
	if len(names) > 1 && len(slices.MaxFunc(runes, byLength)) > most {
		start = shared(func(name []rune, i int) rune { return name[i] }, shortest)
		end = shared(func(name []rune, i int) rune { return name[len(name)-1-i] }, shortest-start)
	}
	const context = 4 // characters, such as the rest of a year
	start, end = max(0, start-context), max(0, end-context)
	for _, name := range runes {
		labels = append(labels, strings.Repeat("…", min(start, 1))+shortenPath(string(name[start:len(name)-end]), most)+strings.Repeat("…", min(end, 1)))
	}
	return labels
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
