// Package metrics serves a run's progress for Prometheus to scrape.
package metrics

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/farmrun/farmrun/internal/event"
)

const (
	contentType = "text/plain; version=0.0.4; charset=utf-8"
	// requestTimeout keeps a stalled scraper from holding one of the master's descriptors for ever.
	requestTimeout = 30 * time.Second
)

// A Server answers GET /metrics with the progress that it was last given.
type Server struct {
	progress atomic.Pointer[event.Progress]
	server   http.Server
	done     chan struct{}
}

// Serve listens at host:port until Close. With no host it listens on every interface.
func Serve(address string) (*Server, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		if op, ok := errors.AsType[*net.OpError](err); ok {
			err = op.Err
		}
		return nil, fmt.Errorf("cannot serve metrics at %s: %w; choose another address, or set metrics: off", address, err)
	}
	s := &Server{done: make(chan struct{})}
	s.progress.Store(new(event.Progress))
	s.server = http.Server{Addr: listener.Addr().String(), Handler: http.HandlerFunc(s.handle), ReadTimeout: requestTimeout, WriteTimeout: requestTimeout}
	go func() {
		defer close(s.done)
		_ = s.server.Serve(listener) // a run goes on without its metrics
	}()
	return s, nil
}

// Update never blocks, and any goroutine may call it. The caller must not change p.SinkLag afterwards.
func (s *Server) Update(p event.Progress) { s.progress.Store(&p) }

// Close frees the address and ends every connection.
func (s *Server) Close() {
	_ = s.server.Close()
	<-s.done
}

func (s *Server) handle(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path != "/metrics" {
		http.Error(w, "farmrun's figures are at /metrics", http.StatusNotFound)
		return
	}
	w.Header().Set("Content-Type", contentType)
	_, _ = w.Write(expose(s.progress.Load()))
}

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
