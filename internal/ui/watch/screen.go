package watch

import (
	"cmp"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"text/tabwriter"
	"time"

	"golang.org/x/term"

	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/ui/console"
	"github.com/farmrun/farmrun/internal/ui/status"
)

const (
	// The alternate screen, with no cursor. Lines do not wrap, since only the terminal knows how wide a character is.
	enter = "\x1b[?1049h\x1b[?25l\x1b[?7l"
	leave = "\x1b[?7h\x1b[?25h\x1b[?1049l"

	home, clearLine, clearBelow = "\x1b[H", "\x1b[2K", "\x1b[J"
)

// A Screen is a Display that fills a terminal.
type Screen struct {
	out     *os.File
	resized chan os.Signal
}

// NewScreen takes over a terminal until Close.
func NewScreen(out *os.File) *Screen {
	s := &Screen{out: out, resized: make(chan os.Signal, 1)}
	signal.Notify(s.resized, syscall.SIGWINCH)
	fmt.Fprint(out, enter)
	return s
}

// Close gives the terminal back as it was.
func (s *Screen) Close() {
	signal.Stop(s.resized)
	fmt.Fprint(s.out, leave)
}

// Stale is part of Display.
func (s *Screen) Stale() <-chan os.Signal { return s.resized }

// Show is part of Display.
func (s *Screen) Show(v View) error {
	width, height, err := term.GetSize(int(s.out.Fd()))
	if err != nil || width < 1 || height < 1 {
		width, height = 80, 24
	}
	lines := v.screen(width, height)
	for i, line := range lines {
		if runes := []rune(line); len(runes) > width {
			line = string(runes[:width-1]) + "…"
		}
		lines[i] = clearLine + line
	}
	if len(lines) < height {
		lines = append(lines, clearBelow)
	}
	_, err = fmt.Fprint(s.out, home, strings.Join(lines, "\r\n"))
	return err
}

// screen returns at most so many lines. The longest list gives way first.
func (v View) screen(width, height int) []string {
	var head []string
	if v.Away != nil {
		head = append(head, v.outage())
	}
	if v.Reading == nil {
		return append(head, "reading the store")[:1]
	}
	head = append(head, console.Brief(v.Name+": "+v.State()))
	if v.Best != nil {
		head = append(head, "best: "+console.Brief(v.Best.String()))
	}
	lists := [][]string{v.progress(width), v.runs(), v.runningTasks(), v.latestFailures()}
	for len(head)+len(slices.Concat(lists...)) > height {
		most := len(slices.MaxFunc(lists, func(a, b []string) int { return len(a) - len(b) }))
		if most <= 3 { // a gap, a title and one entry
			break
		}
		i := slices.IndexFunc(lists, func(list []string) bool { return len(list) == most })
		lists[i] = lists[i][:most-1]
	}
	lines := append(head, slices.Concat(lists...)...)
	return lines[:min(len(lines), height)]
}

func (v View) outage() string {
	return fmt.Sprintf("the store is away since %s, and is tried again: %s", v.AwaySince.Format(time.TimeOnly), console.Brief(v.Away.Error()))
}

// table aligns some rows under a gap and a title. With no row it has no line.
func table(title string, rows [][]string) []string {
	if len(rows) == 0 {
		return nil
	}
	var text strings.Builder
	w := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintf(w, "\n%s\n", title)
	for _, cells := range rows {
		fmt.Fprintln(w, "  "+strings.Join(cells, "\t"))
	}
	_ = w.Flush() // a Builder cannot fail
	return strings.Split(strings.TrimSuffix(text.String(), "\n"), "\n")
}

func (r *Reading) progress(width int) []string {
	const figuresWidth = 64
	var rows [][]string
	for _, s := range parts(r.Status) {
		var row []string
		if r.Stages != nil {
			row = append(row, console.Brief(s.Stage))
		}
		if cells := min(30, width-figuresWidth); cells >= 5 {
			row = append(row, console.Bar(s.Done+s.Failed+s.Blocked, s.Total, cells))
		}
		rows = append(rows, append(row, figures(s)))
	}
	return table("Progress", rows)
}

func figures(s *status.Status) string {
	if s.Uncounted > 0 {
		return "has not run yet"
	}
	words := []string{event.Number(s.Done) + "/" + event.Number(s.Total) + " done"}
	if s.Failed > 0 {
		words = append(words, event.Number(s.Failed)+" failed")
	}
	if s.Blocked > 0 {
		words = append(words, event.Number(s.Blocked)+" blocked")
	}
	if s.Running && s.Rate > 0 {
		words = append(words, console.Rate(s.Rate))
	}
	if s.SecondsLeft > 0 {
		words = append(words, event.Duration(max(time.Second, event.Seconds(s.SecondsLeft)).Round(time.Second))+" left")
	}
	return strings.Join(words, ", ")
}

func (r *Reading) runs() []string {
	var rows [][]string
	for _, run := range r.Runs {
		rows = append(rows, []string{fmt.Sprint("run ", run.Number), console.Rate(run.Rate), console.Brief(run.Describe())})
	}
	return table("Live runs", rows)
}

func (r *Reading) runningTasks() []string {
	var rows [][]string
	for _, t := range r.RunningTasks {
		rows = append(rows, []string{event.Duration(event.Seconds(t.Seconds)), console.Brief(t.Host), console.Brief(t.Describe())})
	}
	return table("Longest-running tasks", rows)
}

func (r *Reading) latestFailures() []string {
	var rows [][]string
	for _, f := range r.failures {
		rows = append(rows, []string{f.ended.Format(time.TimeOnly), console.Brief(cmp.Or(f.Host, "-")), f.describe()})
	}
	return table("Latest failures", rows)
}

func (f failure) describe() string { return console.Brief(f.task) + ": " + console.Brief(f.Error) }
