package watch

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/ui/console"
)

// longestGap keeps a night's log short. The gap between lines of progress grows to it with the watch's age.
const longestGap = 5 * time.Minute

// Lines is a Display for a log or a pipe.
type Lines struct {
	Out  io.Writer
	JSON bool // a status a line, for each reading

	shown        *Reading
	wasAway      bool
	first, due   time.Time // of the lines of progress
	state, about string    // as last written
	failures     []failure
}

// Stale is part of Display.
func (*Lines) Stale() <-chan os.Signal { return nil }

// Show is part of Display. It writes what is new.
func (l *Lines) Show(v View) error {
	var lines []string
	if away := v.Away != nil; away && !l.wasAway {
		lines = append(lines, v.outage())
	} else if !away && l.wasAway {
		lines = append(lines, "the store is back")
	}
	isNew := v.Reading != l.shown
	l.wasAway, l.shown = v.Away != nil, v.Reading
	switch {
	case l.JSON && isNew:
		return json.NewEncoder(l.Out).Encode(v.Status)
	case l.JSON:
		return nil
	case isNew:
		lines = append(lines, l.news(v.Reading)...)
	}
	for _, line := range lines {
		if _, err := fmt.Fprintln(l.Out, time.Now().Format(time.TimeOnly), line); err != nil {
			return err
		}
	}
	return nil
}

func (l *Lines) news(r *Reading) (lines []string) {
	if l.first.IsZero() {
		l.first = r.At
	}
	if state := console.Brief(r.Name + ": " + r.State()); state != l.state {
		lines, l.state, l.due = append(lines, state), state, r.At
	}
	for _, f := range slices.Backward(r.failures) {
		if !slices.Contains(l.failures, f) {
			lines = append(lines, "failed: "+f.describe())
		}
	}
	l.failures = r.failures
	var progress []string
	for _, s := range parts(r.Status) {
		progress = append(progress, console.Brief(s.Name)+": "+figures(s))
	}
	if r.Best != nil {
		progress = append(progress, "best: "+console.Brief(r.Best.String()))
	}
	for _, t := range r.RunningTasks[:min(1, len(r.RunningTasks))] {
		progress = append(progress, fmt.Sprintf("longest-running: %s, for %s on %s", console.Brief(t.Describe()), event.Duration(event.Seconds(t.Seconds)), console.Brief(t.Host)))
	}
	if about := strings.Join(progress, "\n"); about != l.about && !r.At.Before(l.due) {
		lines, l.about = append(lines, progress...), about
		l.due = r.At.Add(min(r.At.Sub(l.first)/8, longestGap))
	}
	return lines
}
