package report

import (
	"encoding/xml"
	"errors"
	"io"
	"math"
	"regexp"
	"strings"
	"testing"

	"github.com/farmrun/farmrun/internal/config"
	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/test/testbed"
	"github.com/farmrun/farmrun/internal/test/testcampaign"
	"github.com/farmrun/farmrun/internal/ui/status"
	"github.com/farmrun/farmrun/internal/value"
	"github.com/farmrun/farmrun/internal/value/codec"
)

func TestMain(m *testing.M) { testbed.Main(m) }

type fields = map[string]any

// A task's start is in seconds from some moment.
type task struct {
	params, result fields
	failure        string
	function       uint16
	rank           int32
	start, seconds float64
	outside        bool
	round          int64
}

// A campaign is a real store that is filled by hand.
type campaign struct {
	store.Store
	config     *config.Config
	t          *testing.T
	signatures []store.Signature
	tasks      int64
}

var demo = &config.Config{Name: "demo", Repeat: 1}

func eachStore(t *testing.T, test func(*testing.T, *campaign)) {
	t.Run("sqlite", func(t *testing.T) { test(t, open(t, testcampaign.SQLite(t.TempDir()))) })
	t.Run("postgres", func(t *testing.T) { test(t, open(t, testbed.Database(t))) })
}

func open(t *testing.T, address string) *campaign {
	st, err := store.Open(t.Context(), address, demo.Name)
	must(t, err)
	t.Cleanup(func() { _ = st.Close() })
	return &campaign{Store: st, config: demo, t: t, signatures: []store.Signature{{Function: "f"}}}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// run stores the tasks as one finished run.
func (c *campaign) run(p store.Progress, tasks ...task) {
	t, ctx := c.t, c.t.Context()
	owner, err := c.Own(ctx, &store.Run{Workers: int(p.Slots)})
	must(t, err)
	must(t, owner.Define(ctx, store.Definition{Function: "f", Driven: c.signatures[0].Driven}, c.signatures, false))
	batch := &store.Batch{Number: 1, Run: owner.Run(), Signatures: c.signatures}
	for _, task := range tasks {
		r := store.Record{Function: task.function, Failed: task.failure != "", Meta: store.Meta{ID: value.ID{}.Replicate(c.tasks),
			Position: c.tasks, Rank: task.rank, Started: 17e14 + int64(math.Round(task.start*1e6)), Seconds: task.seconds, From: task.round}}
		c.tasks++
		if task.outside {
			r.Position = store.NoPosition
		}
		r.Params, r.Body = c.encode(task.params), c.encode(task.result)
		if r.Failed {
			r.Body = store.AppendFailure(nil, event.Failure{Kind: event.FailError, Error: task.failure, Stderr: task.failure})
		}
		batch.Records = r.Append(batch.Records)
	}
	owner.Report(p)
	_, err = owner.Commit(ctx, batch)
	must(t, errors.Join(err, owner.Release(ctx, "done")))
}

func (c *campaign) encode(f fields) value.Value {
	if f == nil {
		f = fields{}
	}
	v, err := codec.Marshal(nil, f)
	must(c.t, err)
	return v
}

func (c *campaign) source() status.Source { return status.Source{Config: c.config, Store: c.Store} }

func (c *campaign) state() *store.Campaign {
	state, err := c.Campaign(c.t.Context())
	must(c.t, err)
	return state
}

// page checks what holds for every page, and that this one says all that is wanted.
func (c *campaign) page(want ...string) string {
	c.t.Helper()
	raw, err := Page(c.t.Context(), c.source())
	must(c.t, err)
	page := string(raw)
	if len(page) > 1<<20 {
		c.t.Errorf("the page has %d bytes", len(page))
	}
	if bad := regexp.MustCompile(`<script|<img|https?:|style="|="[^"<>]*(NaN|Inf)|ZgotmplZ|%!`).FindString(page); bad != "" {
		c.t.Errorf("the page holds %s", bad)
	}
	for _, svg := range regexp.MustCompile(`(?s)<svg.*?</svg>`).FindAllString(page, -1) {
		decoder := xml.NewDecoder(strings.NewReader(svg))
		for err = nil; err == nil; {
			_, err = decoder.Token()
		}
		if !errors.Is(err, io.EOF) {
			c.t.Errorf("a chart is malformed: %v", err)
		}
	}
	for _, text := range want {
		if !strings.Contains(page, text) {
			c.t.Errorf("the page lacks %q", text)
		}
	}
	return page
}
