package doctor

import (
	"fmt"
	"io"
	"strings"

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

func (f *findings) quote(heading string, lines []string) {
	if len(lines) > 0 {
		f.add(remark, "", "%s", heading)
	}
	for _, line := range lines {
		f.add(remark, "", "| %s", line)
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
