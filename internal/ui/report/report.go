// Package report shows a campaign in pictures, as one self-contained page. The store does the
// aggregating, so the page's size and this program's memory do not grow with the tasks.
package report

import (
	"bytes"
	"context"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"errors"
	"fmt"
	"html/template"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/farmrun/farmrun/internal/config"
	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/ui/console"
	"github.com/farmrun/farmrun/internal/ui/status"
)

const mostCauses = 10

var (
	//go:embed page.html
	markup string
	//go:embed page.css
	style string
	//go:embed live.js
	script string

	layout = sync.OnceValue(func() *template.Template {
		return template.Must(template.New("page").Funcs(template.FuncMap{"number": event.Number}).Parse(markup))
	})
)

// A page is all that the layout shows. Users' text is in plain strings, which the layout escapes.
type page struct {
	Name, State, Footer string
	Tiles               []tile
	Progress, TimeUse   []part
	Limit               string
	Tables              []*tableView
	Activity            []figure
	Causes              []event.Cause
	Notes               []string

	Policy string
	Style  template.CSS
	Script template.JS
}

type tile struct{ ID, Value, Label string }

// Page returns the report as it is now.
func Page(ctx context.Context, cfg *config.Config, st store.Store) ([]byte, error) {
	return render(ctx, cfg, st, false)
}

func render(ctx context.Context, cfg *config.Config, st store.Store, live bool) ([]byte, error) {
	p, err := read(ctx, cfg, source{st})
	if err != nil {
		return nil, err
	}
	p.Policy, p.Style = policy(live), template.CSS(style)
	if live {
		p.Script = template.JS(script)
	}
	var out bytes.Buffer
	err = layout().Execute(&out, p)
	return out.Bytes(), err
}

// policy lets a browser use the page's own style and script, and nothing else.
func policy(live bool) string {
	hash := func(text string) string {
		sum := sha256.Sum256([]byte(text))
		return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
	}
	p := "default-src 'none'; base-uri 'none'; form-action 'none'; img-src data:; style-src " + hash(style)
	if live {
		p += "; connect-src 'self'; script-src " + hash(script)
	}
	return p
}

func read(ctx context.Context, cfg *config.Config, s source) (*page, error) {
	now, err := status.Read(ctx, cfg, s.Store)
	if err != nil {
		return nil, err
	}
	p := headline(now)
	c, err := s.Campaign(ctx)
	if errors.Is(err, store.ErrNoCampaign) || err == nil && len(c.Tables) == 0 {
		return p, nil
	} else if err != nil {
		return nil, err
	}
	if now.Failed > 0 {
		if err := p.addCauses(ctx, s, now.Failed); err != nil {
			return nil, err
		}
	}
	// SQLite gives a query one core. These two fill different fields.
	var both errgroup.Group
	both.Go(func() error { return p.addActivity(ctx, s, c) })
	if now.Done > 0 {
		both.Go(func() error { return p.addTables(ctx, s, c.Tables) })
	}
	return p, both.Wait()
}

func headline(s *status.Status) *page {
	p := &page{Name: s.Name, State: s.State(),
		Footer: fmt.Sprintf("Made by farmrun %s on %s from %s", event.Version(), time.Now().Format("Jan 2 2006 15:04:05 MST"), s.Store),
		Tiles: []tile{
			{"done", event.Number(s.Done), "done of " + event.Number(s.Total)},
			{"failed", event.Number(s.Failed), "failed"},
			{"left", event.Number(s.Left), "left"},
		},
		Progress: stack(part{Class: "done", Width: float64(s.Done)}, part{Class: "failed", Width: float64(s.Failed)},
			part{Class: "rest", Width: float64(s.Left)}),
	}
	if s.Rate > 0 {
		p.Tiles = append(p.Tiles, tile{"rate", console.Rate(s.Rate), "rate"})
	}
	if s.SecondsLeft > 0 {
		p.Tiles = append(p.Tiles, tile{"time-left", duration(s.SecondsLeft), "time left at that rate"})
	}
	if s.Outside > 0 {
		p.Notes = append(p.Notes, "Not plotted: "+event.Count(s.Outside, "result")+" outside the sweep.")
	}
	return p
}

func (p *page) addActivity(ctx context.Context, s source, c *store.Campaign) error {
	a, err := s.activity(ctx, c)
	if err != nil || a == nil {
		return err
	}
	runs, err := s.Runs(ctx)
	if err != nil {
		return err
	}
	b := newTimeUse(a, runs)
	p.TimeUse = b.bar()
	p.Limit = b.limit(a, c.Definition.Driven, c.Running != nil)
	p.Activity = a.figures(runs)
	p.Tiles = append(p.Tiles, tile{"computing", duration(a.computing), "of computing in " + duration(a.seconds)})
	return nil
}

func (p *page) addCauses(ctx context.Context, s source, failed int64) (err error) {
	const stderrShown = 2000
	p.Causes, err = s.Causes(ctx, mostCauses)
	for i := range p.Causes {
		c := &p.Causes[i]
		failed -= c.Count
		stderr := c.Failure.Stderr[max(0, len(c.Failure.Stderr)-stderrShown):]
		c.Params, c.Failure.Error, c.Failure.Stderr = shorten(c.Params, 300), shorten(c.Failure.Error, 500), shorten(stderr, stderrShown)
	}
	if failed > 0 {
		p.Notes = append(p.Notes, "Not listed: "+event.Count(failed, "failure")+" of rarer causes. farmrun export --failed gives them all.")
	}
	return err
}

func (p *page) addTables(ctx context.Context, s source, tables []store.Table) error {
	if more := len(tables) - mostTables; more > 0 {
		tables = tables[:mostTables]
		p.Notes = append(p.Notes, "Not shown: the results of "+event.Count(more, "more function")+".")
	}
	for i := range tables {
		v, err := s.table(ctx, &tables[i], mostCharts/len(tables))
		if err != nil {
			return err
		}
		p.Tables = append(p.Tables, v)
	}
	return nil
}
