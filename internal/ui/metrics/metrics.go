// Package metrics serves a run's progress for Prometheus to scrape.
package metrics

import (
	"errors"
	"fmt"
	"net"
	"net/http"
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
	listener net.Listener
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
	s := &Server{listener: listener, done: make(chan struct{})}
	s.progress.Store(new(event.Progress))
	s.server = http.Server{Handler: http.HandlerFunc(s.handle), ReadTimeout: requestTimeout, WriteTimeout: requestTimeout}
	go func() {
		defer close(s.done)
		_ = s.server.Serve(listener) // a run goes on without its metrics
	}()
	return s, nil
}

// Address returns the host and port that the server listens at.
func (s *Server) Address() string { return s.listener.Addr().String() }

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
