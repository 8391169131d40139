package main

import (
	"cmp"
	"fmt"
	"math"
	"os"
	"runtime"
	"strings"

	"github.com/farmrun/farmrun/internal/event"
)

// A row is one line of the table. One with no target only informs.
type row struct {
	work, figure, peer, ratio, target, verdict string
}

// add also prints the row at once, for those who are watching.
func (r *rig) add(line row) {
	if r.quick && line.verdict != "" {
		line.verdict += " (quick)"
	}
	fmt.Fprintln(os.Stderr, line)
	r.rows = append(r.rows, line)
}

// compare adds a row for figures of which more is better. With least at 0 it has no target.
func (r *rig) compare(work string, unit func(float64) string, ours, peer samples, peerName string, least float64) {
	ratio := ours.median() / peer.median()
	line := row{work: work, figure: ours.in(unit), peer: peer.in(unit) + ": " + peerName, ratio: times(ratio)}
	if least > 0 {
		line.target, line.verdict = fmt.Sprintf("at least %gx", least), met(ratio >= least)
	}
	r.add(line)
}

func (w row) String() string {
	return "| " + strings.Join([]string{w.work, w.figure, w.peer, w.ratio, w.target, w.verdict}, " | ") + " |"
}

func met(ok bool) string {
	if ok {
		return "met"
	}
	return "MISSED"
}

func count(n int) string         { return event.Number(int64(n)) }
func secs(s float64) string      { return fmt.Sprintf("%.2f s", s) }
func rate(x float64) string      { return count(int(math.Round(x))) + "/s" }
func fraction(x float64) string  { return fmt.Sprintf("%.3f", x) }
func bandwidth(x float64) string { return fmt.Sprintf("%.2f GB/s", x/1e9) }
func percent(x float64) string   { return fmt.Sprintf("%.1f%%", 100*x) }

func times(x float64) string {
	if x >= 100 {
		return fmt.Sprintf("%.0fx", x)
	}
	return fmt.Sprintf("%.2fx", x)
}

func (r *rig) print() {
	if r.quick {
		fmt.Print("**Quick run: sizes are cut and nothing is repeated, so these figures mean nothing.**\n\n")
	}
	fmt.Println(row{"Work", "Figure", "Peer or floor", "Ratio", "Target", "Verdict"})
	fmt.Println(row{"---", "---", "---", "---", "---", "---"})
	for _, line := range r.rows {
		fmt.Println(line)
	}
	var kib float64
	_, _ = fmt.Sscan(procValue("meminfo", "MemTotal"), &kib) // else it shows as 0
	fmt.Printf("\nMachine: %s, %d cores, %.0f GiB, Linux %s.\n", cmp.Or(procValue("cpuinfo", "model name"), runtime.GOARCH),
		runtime.NumCPU(), kib/(1<<20), firstLine("uname", "-r"))
	fmt.Printf("Versions: %s.\n", strings.Join(append([]string{
		"farmrun " + cmp.Or(firstLine("git", "describe", "--always", "--dirty"), "outside git"),
		runtime.Version(),
		r.mpiVersion(),
		"PostgreSQL " + r.admin.PgConn().ParameterStatus("server_version"),
	}, r.versions...), "; "))
}

func (r *rig) mpiVersion() string {
	t, err := r.run(r.bare(1, "version"))
	if err != nil {
		return r.launcher.Path
	}
	return t.lastLine()
}

// procValue returns what follows the key and its colon in a file of /proc.
func procValue(file, key string) string {
	text, _ := os.ReadFile("/proc/" + file)
	for line := range strings.Lines(string(text)) {
		if name, value, _ := strings.Cut(line, ":"); strings.TrimSpace(name) == key {
			return strings.TrimSpace(value)
		}
	}
	return ""
}
