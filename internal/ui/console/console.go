// Package console shows a run to a person: a live bar on a terminal, plain lines in a log.
package console

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"
	"unicode"

	"golang.org/x/term"

	"github.com/farmrun/farmrun/internal/event"
)

// A log gets a line soon, and then at intervals that grow with the run's age, so that a
// night's log stays short.
const (
	firstLine   = 2 * time.Second
	maxInterval = 5 * time.Minute
)

// A Console is an event.Listener. What is written to it appears above the bar.
type Console struct {
	Try string // as Causes takes it

	out      io.Writer
	terminal *os.File // out, if it is a terminal
	quiet    bool

	mu       sync.Mutex
	started  time.Time
	nextLine time.Duration
	state    string // as last logged
	bar      string // as on the screen
	midLine  bool   // someone else's line is unfinished
}

// New returns a console on out. A quiet one shows only what went wrong.
func New(out io.Writer, quiet bool) *Console {
	c := &Console{out: out, quiet: quiet, started: time.Now(), nextLine: firstLine}
	if f, ok := out.(*os.File); ok && IsTerminal(f) {
		c.terminal = f
	}
	return c
}

// IsTerminal reports whether a file is a terminal that can redraw.
func IsTerminal(f *os.File) bool { return os.Getenv("TERM") != "dumb" && term.IsTerminal(int(f.Fd())) }

// Bar returns a bar of so many cells, between brackets.
func Bar(part, whole int64, cells int) string {
	full := int(float64(cells) * min(1, float64(part)/float64(max(whole, 1))))
	return "[" + strings.Repeat("=", full) + strings.Repeat(" ", cells-full) + "]"
}

// Write passes on what tasks and launchers print.
func (c *Console) Write(p []byte) (int, error) { return c.writeTo(c.out, p) }

// Beside returns a writer to another stream that may share the terminal.
func (c *Console) Beside(out io.Writer) io.Writer { return beside{c, out} }

type beside struct {
	c   *Console
	out io.Writer
}

func (b beside) Write(p []byte) (int, error) { return b.c.writeTo(b.out, p) }

func (c *Console) writeTo(out io.Writer, p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.erase()
	if len(p) > 0 && out == c.out {
		c.midLine = p[len(p)-1] != '\n'
	}
	return out.Write(p)
}

func (c *Console) erase() {
	if c.bar != "" {
		fmt.Fprint(c.out, "\r\x1b[K")
		c.bar = ""
	}
}

func (c *Console) endLine() {
	if c.midLine {
		fmt.Fprintln(c.out)
		c.midLine = false
	}
}

func (c *Console) line(text string) {
	c.erase()
	c.endLine()
	stamp := ""
	if c.terminal == nil && time.Since(c.started) >= firstLine {
		stamp = time.Now().Format("15:04:05 ")
	}
	fmt.Fprintf(c.out, "farmrun: %s%s\n", stamp, Printable(text))
}

// Notice shows a line.
func (c *Console) Notice(text string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.quiet {
		c.line(text)
	}
}

// Progress redraws the bar, or writes a line if one is due.
func (c *Console) Progress(p event.Progress) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.quiet || !p.Working {
		return
	}
	if c.terminal != nil {
		width, _, err := term.GetSize(int(c.terminal.Fd()))
		if err != nil || width < 2 {
			width = 80
		}
		if bar := progressBar(p, width-1); bar != c.bar {
			c.endLine()
			fmt.Fprintf(c.out, "\r%s\x1b[K", bar)
			c.bar = bar
		}
	} else if age := time.Since(c.started); age >= c.nextLine || p.State != c.state && age >= c.nextLine*4/5 {
		c.nextLine = age + min(max(age/2, firstLine), maxInterval)
		c.state = p.State
		c.line(p.Campaign + ": " + figures(p))
	}
}

func figures(p event.Progress) string {
	parts := []string{event.Number(p.Done) + "/" + event.Number(p.Total) + " done"}
	if p.Failed > 0 {
		parts = append(parts, event.Number(p.Failed)+" failed")
	}
	if p.Rate > 0 {
		parts = append(parts, Rate(p.Rate))
		if p.ToRun > 0 {
			parts = append(parts, event.Duration(max(time.Second, event.Seconds(float64(p.ToRun)/p.Rate)).Round(time.Second))+" left")
		}
	}
	if p.State != "" {
		parts = append(parts, p.State)
	}
	return strings.Join(parts, ", ")
}

// Rate writes tasks a second in a unit that suits them.
func Rate(perSecond float64) string {
	switch {
	case perSecond >= 100:
		return event.Number(int64(perSecond)) + "/s"
	case perSecond >= 1:
		return fmt.Sprintf("%.1f/s", perSecond)
	case perSecond >= 1.0/60:
		return fmt.Sprintf("%.1f/min", perSecond*60)
	}
	return fmt.Sprintf("%.1f/h", perSecond*3600)
}

// progressBar returns the progress bar, no wider than width. The figures matter more than the bar.
func progressBar(p event.Progress, width int) string {
	text := []rune(figures(p))
	if cells := min(30, width-len(text)-3); cells >= 5 {
		text = []rune(Bar(p.Done+p.Failed+p.Blocked, p.Total, cells) + " " + string(text))
	}
	return string(text[:min(len(text), width)])
}

// Outcome shows how the run ended.
func (c *Console) Outcome(o event.Outcome) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.erase()
	if o.Code == event.ExitDone && c.quiet {
		return
	}
	if o.Where != "" && o.Code != event.ExitRefused {
		text := fmt.Sprintf("%s of %s done", event.Number(o.Done), event.Count(o.Total, "task"))
		if o.Failed > 0 {
			text += ", " + event.Number(o.Failed) + " failed"
		}
		if o.Blocked > 0 {
			text += ", " + event.Number(o.Blocked) + " blocked"
		}
		if o.Ran > 0 {
			text += fmt.Sprintf("; ran %s in %s on %s", event.Number(o.Ran), event.Duration(event.Seconds(o.Seconds)), event.Count(o.Workers, "worker"))
		} else if o.Left() == 0 {
			text += "; nothing was left to run"
		}
		c.line(text + ". Results: " + o.Where)
	}
	fmt.Fprint(c.out, Causes(o.Causes, c.Try))
	if o.Message != "" {
		c.line(o.Message)
	}
}

// Causes lists groups of failures, each with one example. try is the command that tries the
// campaign's tasks, or "".
func Causes(causes []event.Cause, try string) string {
	var b strings.Builder
	for _, cause := range causes {
		f := cause.Failure
		fmt.Fprintf(&b, "  %s (%s): %s\n", event.Count(cause.Count, "failure"), f.Kind, Brief(f.Error))
		fmt.Fprintf(&b, "    such as %s", Brief(cause.Params))
		if f.Host != "" { // a result that the store has refused has none
			fmt.Fprintf(&b, " on %s", f.Host)
		}
		if cause.Varied {
			b.WriteString("; the others' numbers differ")
		}
		b.WriteString("\n")
		if f.Kind == event.FailExit || f.Kind == event.FailError || f.HasStdout() { // else it may be a stack
			for line := range strings.Lines(f.Printed(lastLines)) {
				fmt.Fprintf(&b, "    | %s\n", Brief(line))
			}
		}
		if f.Out != "" {
			fmt.Fprintf(&b, "    its files: %s\n", f.Out)
		}
		if try != "" && f.Kind != event.FailRefused {
			fmt.Fprintf(&b, "    to see it again: %s --where _id=%s\n", try, cause.ID)
		}
	}
	return Printable(b.String())
}

func lastLines(text string) string {
	lines := strings.Split(strings.TrimSpace(text), "\n")
	return strings.Join(lines[max(0, len(lines)-3):], "\n")
}

// Brief returns text as one printable line, of at most 300 characters.
func Brief(text string) string {
	if runes := []rune(Printable(strings.Join(strings.Fields(text), " "))); len(runes) > 300 {
		return string(runes[:300]) + "…"
	} else if len(runes) > 0 {
		return string(runes)
	}
	return "(nothing)"
}

// Printable replaces control characters, so that users' text cannot send commands to a terminal.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}
