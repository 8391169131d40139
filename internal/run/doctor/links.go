package doctor

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// Past these a link is at fault whatever the others do: no network of a cluster is that slow.
const (
	slowestRoundTrip = 100 * time.Millisecond
	leastRate        = 2e6 // bytes a second
)

// A link stands out when it takes this many times the median, and longer than load explains.
const (
	outlierFactor = 5
	outlierFloor  = 5 * time.Millisecond
)

func (l link) speed() string {
	if l.Bytes == smallSize {
		return formatLatency(l.Took) + " a round trip"
	}
	return fmt.Sprintf("%.1f MB/s", float64(l.Bytes)/1e6/l.Took.Seconds())
}

func (l link) tooSlow() bool {
	if l.Bytes == smallSize {
		return l.Took > slowestRoundTrip
	}
	return float64(l.Bytes)/l.Took.Seconds() < leastRate
}

func formatLatency(d time.Duration) string {
	if d < time.Millisecond {
		return fmt.Sprintf("%d µs", d.Microseconds())
	}
	return fmt.Sprintf("%.1f ms", d.Seconds()*1e3)
}

// assessLinks names the slowest pairs of hosts, each by its worse direction.
func (d *doctor) assessLinks(check string, links []link) {
	const maxNamed = 6
	if len(links) == 0 {
		return
	}
	slices.SortFunc(links, func(a, b link) int { return cmp.Compare(b.Took, a.Took) })
	median, named := links[len(links)/2], map[[2]string]bool{}
	for _, l := range links {
		pair, level := [2]string{min(l.From, l.To), max(l.From, l.To)}, warning
		if l.tooSlow() {
			level = fault
		} else if l.Took < max(outlierFactor*median.Took, outlierFloor) {
			break
		}
		if !named[pair] && len(named) < maxNamed {
			named[pair] = true
			d.add(level, check, "slow between %s and %s: %s, where the median is %s", pair[0], pair[1], l.speed(), median.speed())
		}
	}
	if len(named) == 0 && median.From == median.To {
		d.add(ok, check, "%s, within %s", median.speed(), median.From)
	} else if len(named) == 0 {
		d.add(ok, check, "median %s; at worst %s, from %s to %s", median.speed(), links[0].speed(), links[0].From, links[0].To)
	}
}
