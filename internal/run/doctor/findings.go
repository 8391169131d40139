package doctor

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/ui/console"
)

type level string

const (
	ok      level = "ok"
	remark  level = ""
	warning level = "warning"
	fault   level = "FAULT"
)

// A finding is one line of the doctor's report.
type finding struct {
	level       level
	check, text string
}

// findings prints each as it is made, and keeps those that the verdict repeats.
type findings struct {
	out              io.Writer
	faults, warnings []finding
	untested         []string
}

func (f *findings) add(l level, check, format string, args ...any) {
	f.record(finding{l, check, fmt.Sprintf(format, args...)})
}

func (f *findings) record(found finding) {
	found.text = console.Printable(strings.Join(strings.Fields(found.text), " "))
	fmt.Fprintf(f.out, "%-8s%-16s%s\n", found.level, found.check, found.text)
	switch found.level {
	case fault:
		f.faults = append(f.faults, found)
	case warning:
		f.warnings = append(f.warnings, found)
	}
}

// verdict stands by itself, for an administrator who sees nothing else.
func (f *findings) verdict(tested string) {
	count := "no fault found"
	if len(f.faults) > 0 {
		count = event.Count(len(f.faults), "fault")
	}
	if len(f.warnings) > 0 {
		count += ", " + event.Count(len(f.warnings), "warning")
	}
	fmt.Fprintf(f.out, "\nVerdict: %s.\n", count)
	for _, found := range append(f.faults, f.warnings...) {
		fmt.Fprintf(f.out, "  - %s, %s: %s\n", found.level, found.check, found.text)
	}
	if len(f.untested) > 0 {
		fmt.Fprintf(f.out, "  Not tested: %s.\n", strings.Join(f.untested, ", "))
	}
	fmt.Fprintf(f.out, "  %s. No task ran.\n", console.Printable(tested))
}

// assessPhase records what the probes found in a phase that they have passed.
func (d *doctor) assessPhase(j *job, s phase) {
	reports := j.passed[s]
	if j.ranks == 1 && s > phaseJoin && s < phaseStdin {
		return
	}
	switch first := reports[0]; s {
	case phaseStart:
		size := event.Count(j.ranks, "rank") + " on " + event.Count(len(hostsOf(j.passed[s])), "host")
		d.add(ok, s.String(), "%s: %s", size, shortList(hostsOf(j.passed[s])))
		d.tested = append(d.tested, size)
	case phaseFiles:
		d.assessFiles(reports)
	case phaseJoin:
		d.assessLibraries(reports)
		d.assessBinding(reports)
	case phaseSmall, phaseLarge:
		d.assessLinks(s.String(), first.Links)
	case phaseBurst, phaseBroadcast, phaseAllToAll:
		d.add(ok, s.String(), "%s arrived whole in %s", event.Count(first.Messages, "message"), formatLatency(first.Took))
	case phaseStdin:
		for _, problem := range first.Problems {
			d.add(fault, "store", "%s", problem)
		}
	}
}

func (d *doctor) assessLibraries(reports []report) {
	libraries := distinct(reports, func(r report) string { return r.Library })
	if len(libraries) == 1 {
		d.add(ok, phaseJoin.String(), "every rank loaded %s, which matches the launcher", libraries[0])
		d.tested = append(d.tested, libraries[0])
		return
	}
	for i, library := range libraries {
		users := slices.DeleteFunc(slices.Clone(reports), func(r report) bool { return r.Library != library })
		libraries[i] += " on " + shortList(hostsOf(users))
	}
	d.add(warning, phaseJoin.String(), "the hosts have different libraries: %s", strings.Join(libraries, "; "))
}

func (d *doctor) assessFiles(reports []report) {
	where := map[string][]report{}
	for _, r := range reports {
		for _, problem := range r.Problems {
			where[problem] = append(where[problem], r)
		}
	}
	for _, problem := range slices.Sorted(maps.Keys(where)) {
		d.add(fault, "files", "on %s, %s; put it on a file system that all hosts share",
			shortList(hostsOf(where[problem])), problem)
	}
	if len(where) == 0 {
		d.add(ok, "files", "every host sees %s", event.List(d.files, len(d.files), func(f file) string { return f.Role }))
	}
}

func coreSet(list string) map[int]bool {
	const maxCores = 1 << 16
	cores := map[int]bool{}
	for entry := range strings.SplitSeq(list, ",") {
		var first, last int
		n, _ := fmt.Sscanf(entry, "%d-%d", &first, &last)
		for core := max(first, 0); n > 0 && core <= min(max(first, last), maxCores); core++ {
			cores[core] = true
		}
	}
	return cores
}

// assessBinding warns of workers that are held to fewer cores than their tasks need, while
// their host has more.
func (d *doctor) assessBinding(reports []report) {
	workers := map[string][]report{}
	for _, r := range reports {
		if r.Binding.Own != "" && (r.Rank > 0 || len(reports) == 1) {
			workers[r.Host] = append(workers[r.Host], r)
		}
	}
	var shortages []string
	need, bound := d.size.Slots*d.size.Cores(), false
	for _, host := range slices.Sorted(maps.Keys(workers)) {
		used, available := map[int]bool{}, len(coreSet(workers[host][0].Binding.Launcher))
		fewest := available
		for _, r := range workers[host] {
			own := coreSet(r.Binding.Own)
			maps.Copy(used, own)
			fewest = min(fewest, len(own))
		}
		bound = bound || fewest < available
		if fewest < min(need, available) {
			shortages = append(shortages, fmt.Sprintf("a worker on %s has %d of the %d cores that it needs", host, fewest, need))
		} else if len(used) < min(need*len(workers[host]), available) {
			shortages = append(shortages, fmt.Sprintf("%d workers on %s share %d of its %d cores", len(workers[host]), host, len(used), available))
		}
	}
	switch {
	case len(workers) == 0:
		d.add(remark, "binding", "this system does not show it")
	case len(shortages) > 0:
		d.add(warning, "binding", "%s; tasks inherit that, so use --bind-to none, or --cpu-bind=none with srun", shortList(shortages))
	case bound:
		d.add(ok, "binding", "each worker is bound, to enough cores")
	default:
		d.add(ok, "binding", "no worker is bound to part of its host")
	}
}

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
