package metrics

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/farmrun/farmrun/internal/event"
)

// An exposition is a page in Prometheus's text format. It is written here, and not by
// prometheus/client_golang, because every user's program links this package, and that
// library's set-up adds about 1.4 ms to the start of each of a run's processes.
type exposition struct {
	bytes.Buffer
	campaign string
}

// expose writes the figures. Dashboards depend on their names.
func expose(p *event.Progress) []byte {
	e := &exposition{campaign: p.Campaign}
	if !p.Working { // zeros would look like a campaign that has lost its results
		return nil
	}
	e.family("tasks", "gauge", "The campaign's tasks, by state.")
	e.sample("tasks", float64(p.Done), "state", "done")
	e.sample("tasks", float64(p.Failed), "state", "failed")
	e.sample("tasks", float64(p.Left()), "state", "left")
	e.single("tasks_finished_total", "counter", "Tasks that this run has finished.", float64(p.Ran))
	e.single("workers", "gauge", "Workers that the run started with.", float64(p.Workers))
	e.single("workers_live", "gauge", "Workers that are taking tasks.", float64(p.LiveWorkers))
	e.single("queue_bytes", "gauge", "Memory held by results that wait to be stored.", float64(p.Queued))
	e.single("queue_limit_bytes", "gauge", "The most memory for results that wait to be stored.", float64(p.Queue))
	e.single("spooled_results", "gauge", "Results on disk that wait for the store to come back.", float64(p.Spooled))
	e.family("commit_seconds", "summary", "Time taken by this run's commits.")
	e.sample("commit_seconds_sum", p.CommitTime.Seconds())
	e.sample("commit_seconds_count", float64(p.Commits))
	e.family("sink_lag_results", "gauge", "Stored results that a sink has yet to take.")
	for _, name := range slices.Sorted(maps.Keys(p.SinkLag)) {
		e.sample("sink_lag_results", float64(p.SinkLag[name]), "sink", name)
	}
	return e.Bytes()
}

func (e *exposition) single(name, kind, help string, value float64) {
	e.family(name, kind, help)
	e.sample(name, value)
}

func (e *exposition) family(name, kind, help string) {
	fmt.Fprintf(e, "# HELP farmrun_%s %s\n# TYPE farmrun_%[1]s %[3]s\n", name, help, kind)
}

// sample takes its labels as a name and then a value.
func (e *exposition) sample(name string, value float64, labels ...string) {
	fmt.Fprintf(e, `farmrun_%s{campaign="%s"`, name, escape(e.campaign))
	for pair := range slices.Chunk(labels, 2) {
		fmt.Fprintf(e, `,%s="%s"`, pair[0], escape(pair[1]))
	}
	fmt.Fprintf(e, "} %s\n", strconv.FormatFloat(value, 'f', -1, 64))
}

func escape(label string) string {
	return strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace(strings.ToValidUTF8(label, "\uFFFD"))
}
