package report

import (
	"context"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/test/testbed"
	"github.com/farmrun/farmrun/internal/test/testcampaign"
	"github.com/farmrun/farmrun/internal/ui/status"
)

// counted counts readings of the rows, each of which begins with a Count.
type counted struct {
	store.Store
	readings atomic.Int64
}

func (c *counted) Count(ctx context.Context) (store.Counts, error) {
	c.readings.Add(1)
	return c.Store.Count(ctx)
}

func serve(t *testing.T, st store.Store) *Server {
	s, err := Listen(0, status.Source{Config: demo, Store: st})
	must(t, err)
	done := make(chan error)
	go func() { done <- s.Serve(t.Context()) }()
	t.Cleanup(func() { must(t, <-done) })
	return s
}

func ask(t *testing.T, method, url, host string) (status int, body string) {
	request, _ := http.NewRequest(method, url, nil)
	request.Host = host
	reply, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Error(err)
		return 0, ""
	}
	defer reply.Body.Close()
	text, _ := io.ReadAll(reply.Body)
	return reply.StatusCode, string(text)
}

func TestOnlyAReaderWithTheTokenOnLoopbackIsAnswered(t *testing.T) {
	c := open(t, testcampaign.SQLite(t.TempDir()))
	s, other := serve(t, c.Store), serve(t, c.Store)
	root := strings.TrimSuffix(s.URL(), s.path)
	for _, test := range []struct {
		method, path, host string
		want               int
	}{
		{"GET", s.path, "", 200}, {"GET", s.path, "localhost:9000", 200}, {"GET", s.path, "[::1]:9000", 200},
		{"GET", "/", "", 403}, {"GET", s.path[:20], "", 403}, {"GET", other.path, "", 403},
		{"GET", s.path, "localhost.example", 403}, {"POST", s.path, "", 405},
	} {
		got, body := ask(t, test.method, root+test.path, test.host)
		if got != test.want || strings.Contains(body, demo.Name) != (got == 200) {
			t.Errorf("%+v: %d %.100s", test, got, body)
		}
	}
}

func TestViewersShareOneReadingAndAnIdleCampaignNeedsNoOther(t *testing.T) {
	c := open(t, testcampaign.SQLite(t.TempDir()))
	c.run(store.Progress{}, task{})
	st := &counted{Store: c.Store}
	s := serve(t, st)
	var viewers sync.WaitGroup
	for range 10 {
		viewers.Go(func() { ask(t, "GET", s.URL(), "") })
	}
	viewers.Wait()
	s.mu.Lock()
	s.due = time.Time{}
	s.mu.Unlock()
	ask(t, "GET", s.URL(), "")
	if st.readings.Load() != 1 {
		t.Errorf("the rows were read %d times", st.readings.Load())
	}
	c.run(store.Progress{}, task{failure: "a later failure"})
	testbed.Eventually(t, "the page shows the next run", func() bool {
		_, body := ask(t, "GET", s.URL(), "")
		return strings.Contains(body, "a later failure")
	})
}

func TestPageComesBackWithTheStore(t *testing.T) {
	proxy := testbed.NewProxy(t, testbed.Database(t))
	c := open(t, proxy.URL())
	c.run(store.Progress{}, task{})
	s := serve(t, c.Store)
	proxy.Cut()
	if got, body := ask(t, "GET", s.URL(), ""); got != http.StatusServiceUnavailable {
		t.Errorf("without the store: %d %.100s", got, body)
	}
	proxy.Mend()
	testbed.Eventually(t, "the page is back", func() bool {
		got, _ := ask(t, "GET", s.URL(), "")
		return got == http.StatusOK
	})
}
