package sinktest

import (
	"crypto/rand"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/farmrun/farmrun/internal/config"
	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/value"
	"github.com/farmrun/farmrun/sink"
)

// A trial is one test's campaign. Result n is a function of n, so nothing is stored.
type trial struct {
	*testing.T
	suite     Suite
	path      string // of the config
	config    *config.Config
	campaign  *store.Campaign
	stride    int64 // between sequence numbers
	extraFrom int   // the first result with the field "extra", or 0
	cursor    int   // the last result that farmrun would have noted as delivered
	given     int   // the last result that the sink was ever given
	exact     bool  // the sink is a Resumer
}

// resultsPerTurn is how many results in a row belong to one table.
const resultsPerTurn = 4

var labels = []string{"plain", "", `a "quote", a comma`, "two\nlines", "naïve ☃", "=1+1", "'; --"}

func newTrial(t *testing.T, s Suite) *trial {
	tr := &trial{T: t, suite: s, stride: 1, path: os.Getenv(configVariable)}
	if tr.path == "" {
		tr.writeConfig()
	}
	var err error
	tr.config, err = config.Load(tr.path, config.Overrides{})
	tr.must(err, "reading the Options")
	table := store.Table{Function: "first", Name: tr.config.Name}
	for i, c := range []value.Column{
		{Name: "i", Type: value.Int}, {Name: "label", Type: value.Text},
		{Name: s.Field, Type: value.Int}, {Name: "x", Type: value.Float}, {Name: "note", Type: value.Text},
	} {
		if i > 2 && c.Name == s.Field {
			c.Name += "2"
		}
		table.Columns = append(table.Columns, store.Column{Column: c, Param: i < 2})
	}
	tr.campaign = &store.Campaign{Name: table.Name, UUID: table.Name, LastSeq: 1 << 40, Tables: []store.Table{table}}
	return tr
}

func (t *trial) writeConfig() {
	entry := map[string]any{"type": "custom"}
	maps.Copy(entry, t.suite.Options)
	text, err := json.Marshal(map[string]any{"command": "true", "sinks": []any{entry}})
	t.must(err, "encoding the Options")
	t.path = filepath.Join(t.TempDir(), "sinktest_"+strings.ToLower(rand.Text()[:10])+".yaml")
	t.must(os.WriteFile(t.path, text, 0o600), "writing the config")
}

func (t *trial) must(err error, doing string) {
	t.Helper()
	if err != nil {
		t.Fatalf("%s: %v", doing, err)
	}
}

func (t *trial) spec() sink.Spec {
	return sink.Spec(store.Hide(store.SinkEntry{Dir: t.config.Dir, Campaign: t.campaign,
		Decode: t.config.Sinks[0].Decode, Notice: func(text string) { t.Log(text) }}))
}

// addColumn leaves the old tables as they were, since a sink may keep its batches.
func (t *trial) addColumn(from int) {
	c, table := *t.campaign, t.campaign.Tables[0]
	table.Columns = append(slices.Clone(table.Columns), store.Column{Column: value.Column{Name: "extra", Type: value.Bool}})
	c.Tables = []store.Table{table}
	t.campaign = &c
	t.extraFrom = from
}

func (t *trial) addTable() {
	table := t.campaign.Tables[0]
	t.campaign.Tables = nil
	for _, function := range []string{"first", "second"} {
		table.Function, table.Name, table.Driven = function, t.campaign.Name+"_"+function, true
		t.campaign.Tables = append(t.campaign.Tables, table)
	}
}

// batch returns the results after one number, up to another or to a change of table.
func (t *trial) batch(after, last int) sink.Batch {
	tables := t.campaign.Tables
	if len(tables) > 1 {
		last = min(last, (after/resultsPerTurn+1)*resultsPerTurn)
	}
	page := store.Page{Table: &tables[after/resultsPerTurn%len(tables)]}
	for n := after + 1; n <= last; n++ {
		meta := store.Meta{ID: value.ID{}.Replicate(int64(n)), Position: int64(n - 1), Attempts: 1}
		page.Results = append(page.Results, store.Result{Meta: meta, Seq: int64(n) * t.stride, Run: 1, Cells: t.cells(n)})
	}
	return sink.Batch(store.Hide(page))
}

func (t *trial) cells(n int) []byte {
	cells := value.AppendText(value.AppendInt(nil, int64(n)), labels[n%len(labels)])
	cells = value.AppendFloat(value.AppendInt(cells, int64(n)), float64(n)/7)
	if n%3 == 0 {
		cells = value.AppendNull(cells)
	} else {
		cells = value.AppendText(cells, "note "+strconv.Itoa(n))
	}
	switch {
	case t.extraFrom == 0:
		return cells
	case n < t.extraFrom:
		return value.AppendNull(cells)
	}
	return value.AppendBool(cells, true)
}

// check fails unless the sink holds the results from 1 to last.
func (t *trial) check(last int) {
	t.Helper()
	held, err := t.suite.Held(t.spec())
	t.must(err, "Held")
	times := map[int]int{}
	for _, n := range held {
		times[n]++
		if n < 1 || n > last {
			t.Fatalf("the sink holds a result %d, which was never delivered", n)
		}
	}
	for n := 1; n <= last; n++ {
		if times[n] == 0 {
			t.Fatalf("the sink lost result %d of %d: it must keep what earlier runs wrote, and a result "+
				"must be safe before Write returns nil or LastSeq counts it", n, last)
		}
		if times[n] > 1 && t.exact {
			t.Fatalf("the sink holds result %d of %d twice: it must save its LastSeq atomically with the results", n, last)
		}
	}
}
