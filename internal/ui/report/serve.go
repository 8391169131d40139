package report

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/ui/status"
)

const (
	minPause = time.Second
	// pauseFactor keeps the store free for nine tenths of the time, however large the campaign.
	pauseFactor = 9
)

// A Server keeps a report live for whoever has its URL. Other users of the host can reach
// its port, so the URL holds a secret.
type Server struct {
	sources  []status.Source
	listener net.Listener
	path     string

	mu      sync.Mutex // held while the store is read, so that all viewers share one reading
	page    []byte
	err     error
	due     time.Time
	version string
}

// Listen takes a port on loopback, or any free one for 0. The caller must go on to Serve.
func Listen(port uint16, sources ...status.Source) (*Server, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:"+strconv.Itoa(int(port)))
	if err != nil {
		return nil, fmt.Errorf("cannot serve the report: %w; choose another --port, or leave it out", err)
	}
	return &Server{sources: sources, listener: listener, path: "/" + rand.Text()}, nil
}

// URL returns the report's address, with its secret.
func (s *Server) URL() string { return "http://" + s.listener.Addr().String() + s.path }

// Port returns the port that the server listens at.
func (s *Server) Port() int { return s.listener.Addr().(*net.TCPAddr).Port }

// Serve answers until ctx ends.
func (s *Server) Serve(ctx context.Context) error {
	server := &http.Server{ReadTimeout: 10 * time.Second, IdleTimeout: time.Minute, MaxHeaderBytes: 64 << 10,
		// A viewer who leaves must not end a reading that others wait for.
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { s.handle(ctx, w, r) })}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(s.listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func (s *Server) handle(ctx context.Context, w http.ResponseWriter, r *http.Request) {
	h := w.Header()
	h.Set("Content-Security-Policy", policy(true)+"; frame-ancestors 'none'")
	h.Set("Referrer-Policy", "no-referrer")
	h.Set("X-Content-Type-Options", "nosniff")
	h.Set("Cache-Control", "no-store")
	switch {
	case !isLoopback(r.Host):
		http.Error(w, "Open this report as localhost or 127.0.0.1.", http.StatusForbidden)
	case subtle.ConstantTimeCompare([]byte(r.URL.Path), []byte(s.path)) != 1:
		http.Error(w, "Open the whole address that farmrun report --serve printed, with its token.", http.StatusForbidden)
	case r.Method != http.MethodGet && r.Method != http.MethodHead:
		h.Set("Allow", "GET, HEAD")
		http.Error(w, "The report is read-only.", http.StatusMethodNotAllowed)
	default:
		page, err := s.current(ctx)
		if err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		h.Set("Content-Type", "text/html; charset=utf-8")
		_, _ = w.Write(page)
	}
}

// isLoopback turns away a web site whose name was pointed at this host. Any port will do,
// since an SSH tunnel may change it.
func isLoopback(host string) bool {
	return slices.Contains([]string{"localhost", "127.0.0.1", "::1"}, strings.ToLower((&url.URL{Host: host}).Hostname()))
}

func (s *Server) current(ctx context.Context) ([]byte, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	start := time.Now()
	if start.Before(s.due) {
		return s.page, s.err
	}
	if version := s.idleVersion(ctx); version == "" || version != s.version || s.err != nil {
		s.version = version
		s.page, s.err = render(ctx, s.sources, true)
	}
	pause := minPause
	if !errors.Is(s.err, store.ErrAway) { // waiting for a store that is away did not load it
		pause = max(pause, pauseFactor*time.Since(start))
	}
	s.due = time.Now().Add(pause)
	return s.page, s.err
}

// idleVersion is cheap, and stays the same for as long as the rows do. It is empty while a run
// may be changing them, or where that cannot be told.
func (s *Server) idleVersion(ctx context.Context) (version string) {
	for _, source := range s.sources {
		runs, err := source.Store.Runs(ctx) // first, so that a run which starts in between is seen as running or as new
		if err != nil {
			return ""
		}
		c, err := source.Store.Campaign(ctx)
		if err != nil || c.Running != nil {
			return ""
		}
		version += fmt.Sprintln(c.UUID, len(runs), c.LastSeq, c.Forgets, c.Rewrites)
	}
	return version
}
