// Package report shows a campaign in pictures, as one self-contained page. It sums the rows up as they
// come, so the page's size and this program's memory do not grow with the tasks.
package report

import (
	"bytes"
	"context"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"errors"
	"html/template"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/ui/console"
	"github.com/farmrun/farmrun/internal/ui/report/chart"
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
		return template.Must(template.New("page").Funcs(template.FuncMap{
			"marker": chart.Marker, "count": event.Count[int64], "duration": duration, "number": event.Number, "rate": console.Rate,
			"rounded": rounded, "shorten": shorten, "first": firstFields, "version": event.Version, "now": time.Now, "policy": policy,
			"largest": func() string { return exact(largest) },
			"style":   func() template.CSS { return template.CSS(style) },
			"script":  func() template.JS { return template.JS(script) },
		}).Parse(markup))
	})
)

// A page is all that the layout shows. Users' text is in plain strings, which the layout escapes.
type page struct {
	*status.Status
	Live               bool
	Causes             []event.Cause
	Tables             []*tableView
	BestSoFar          *chart.Curves
	From               string  // how a stage comes from another
	Computing, Elapsed float64 // seconds
	TimeUse            []part
	Limit              string
	Activity           []figure
	Unlisted           int64 // failures of rarer causes
	MoreTables         int64
	Parts              []*page // the stages, or else the page itself
}

// firstFields keeps a table of them short.
func firstFields(fields store.Fields) (shown [][2]string) {
	for _, f := range fields[:min(len(fields), mostListed)] {
		text := strings.TrimPrefix(store.Fields{f}.String(), f.Name+"=")
		shown = append(shown, [2]string{shorten(f.Name, 40), shorten(text, 100)})
	}
	return shown
}

// ID returns an element's id, which differs between stages.
func (p *page) ID(name string) string {
	if p.Stage == "" {
		return name
	}
	return p.Stage + "-" + name
}

// Progress is the bar of the campaign's tasks.
func (p *page) Progress() []part {
	return stack(part{Class: "done", Width: float64(p.Done)}, part{Class: "failed", Width: float64(p.Failed)},
		part{Class: "rest", Width: float64(p.Left + p.Blocked)})
}

// Page returns the report as it is now.
func Page(ctx context.Context, sources ...status.Source) ([]byte, error) {
	return render(ctx, sources, false)
}

func render(ctx context.Context, sources []status.Source, live bool) ([]byte, error) {
	var parts []*page
	var statuses []*status.Status
	for _, s := range sources {
		part, err := read(ctx, s)
		if err != nil {
			return nil, err
		}
		parts, statuses = append(parts, part), append(statuses, part.Status)
	}
	p := parts[0]
	if len(parts) > 1 {
		p = &page{Status: status.Sum(sources[0].Config.Top().Name, statuses)}
	}
	p.Parts = parts
	p.Live = live
	var out bytes.Buffer
	err := layout().Execute(&out, p)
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

func read(ctx context.Context, s status.Source) (*page, error) {
	now, err := status.Read(ctx, s.Config, s.Store)
	if err != nil {
		return nil, err
	}
	p := &page{Status: now}
	if s.Config.Gather != "" {
		p.From = "gathers " + s.Config.Gather
	} else if s.Config.Upstream != nil {
		p.From = "after " + s.Config.Upstream.Stage
	}
	c, err := s.Store.Campaign(ctx)
	if errors.Is(err, store.ErrNoCampaign) || err == nil && len(c.Tables) == 0 {
		return p, nil
	} else if err != nil {
		return nil, err
	}
	if now.Failed > 0 {
		if err := p.addCauses(ctx, s.Store); err != nil {
			return nil, err
		}
	}
	// Each takes a core. They fill different fields.
	var both errgroup.Group
	both.Go(func() error { return p.addActivity(ctx, s, c) })
	if now.Done > 0 {
		both.Go(func() error { return p.addTables(ctx, s, c.Tables) })
	}
	return p, both.Wait()
}

func (p *page) addActivity(ctx context.Context, s status.Source, c *store.Campaign) error {
	a, err := readActivity(ctx, s)
	if err != nil || a == nil {
		return err
	}
	runs, err := s.Store.Runs(ctx)
	if err != nil {
		return err
	}
	b := newTimeUse(a, runs)
	p.TimeUse = b.bar()
	p.Limit = b.limit(a, c.Definition.Driven, c.Running != nil)
	p.Activity = a.figures(runs)
	p.Computing, p.Elapsed = a.computing, a.seconds
	if p.Best == nil {
		return nil
	}
	curves, err := readBestSoFar(ctx, s, p.Best, a)
	p.BestSoFar = &curves
	return err
}

func (p *page) addCauses(ctx context.Context, st store.Store) (err error) {
	const stderrShown = 2000
	p.Causes, err = st.Causes(ctx, mostCauses)
	p.Unlisted = p.Failed
	for i, c := range p.Causes {
		p.Unlisted -= c.Count
		p.Causes[i].Failure.Stderr = c.Failure.Printed(func(text string) string {
			return shorten(text[max(0, len(text)-stderrShown):], stderrShown)
		})
	}
	return err
}

func (p *page) addTables(ctx context.Context, s status.Source, tables []store.Table) error {
	p.MoreTables = int64(max(0, len(tables)-mostTables))
	tables = tables[:min(len(tables), mostTables)]
	for i := range tables {
		v, err := readTable(ctx, s, &tables[i], mostCharts/len(tables), p.Left+p.Blocked > 0)
		if err != nil {
			return err
		}
		p.Tables = append(p.Tables, v)
	}
	return nil
}
