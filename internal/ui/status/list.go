package status

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/farmrun/farmrun/internal/config"
	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/ui/console"
)

// Recorded returns the configs of some of a store's campaigns, as their last runs have recorded them.
// The stages of one campaign share a config, unless that has them no more. A campaign that cannot be read
// does not hide the others, which are returned beside its error.
func Recorded(ctx context.Context, address string, names []string) (configs []*config.Config, err error) {
	latest := map[string]store.Run{} // by the name of the top level
	var readable []string
	for _, name := range names {
		top, run, failed := lastRun(ctx, address, name)
		if failed != nil {
			err = errors.Join(err, failed)
			continue
		}
		readable = append(readable, name)
		if !run.Started.Before(latest[top].Started) {
			latest[top] = run
		}
	}
	for _, top := range slices.Sorted(maps.Keys(latest)) {
		cfg := config.FromRecord(latest[top].Config, top, address)
		configs = append(configs, cfg)
		for _, part := range append(cfg.Parts(), cfg) {
			readable = slices.DeleteFunc(readable, func(name string) bool { return name == part.Name })
		}
	}
	for _, name := range readable {
		configs = append(configs, config.FromRecord("", name, address))
	}
	return configs, err
}

func lastRun(ctx context.Context, address, name string) (top string, run store.Run, err error) {
	st, err := store.Open(ctx, address, name)
	if err != nil {
		return "", run, err
	}
	defer st.Close()
	c, err := st.Campaign(ctx)
	if err != nil {
		return "", run, err
	}
	runs, err := st.Runs(ctx)
	if len(runs) > 0 {
		run = runs[len(runs)-1]
	}
	if c.Definition.Stage != "" {
		name = strings.TrimSuffix(name, "_"+c.Definition.Stage)
	}
	return name, run, err
}

// An Entry is a campaign in the output of `farmrun list --json`. Scripts depend on its keys.
type Entry struct {
	Name    string    `json:"name"`
	Store   string    `json:"store"`
	Total   int64     `json:"total"`
	Done    int64     `json:"done"`
	Failed  int64     `json:"failed"`
	Running bool      `json:"running"`
	User    string    `json:"user"` // of the last run
	Seen    time.Time `json:"seen"`
	Stages  []string  `json:"stages,omitempty"`
}

// NewEntry counts the tasks of all of a campaign's stages.
func NewEntry(ctx context.Context, cfg *config.Config) (Entry, error) {
	e := Entry{Name: cfg.Name, Stages: cfg.StageNames()}
	for _, part := range cfg.Parts() {
		if err := e.add(ctx, part); err != nil && !errors.Is(err, store.ErrNoCampaign) {
			return e, err
		}
	}
	return e, nil
}

func (e *Entry) add(ctx context.Context, cfg *config.Config) error {
	st, err := store.Open(ctx, cfg.Store, cfg.Name)
	if err != nil {
		return err
	}
	defer st.Close()
	e.Store = st.String()
	c, err := st.Campaign(ctx)
	if err != nil {
		return err
	}
	n, err := st.Count(ctx)
	if err != nil {
		return err
	}
	runs, err := st.Runs(ctx)
	var last store.Run
	if len(runs) > 0 {
		last = runs[len(runs)-1]
	}
	e.Total += max(c.Total, n.Done+n.Failed, last.Progress.Submitted)
	e.Done, e.Failed, e.Running = e.Done+n.Done, e.Failed+n.Failed, e.Running || c.Running != nil
	if last.Seen.After(e.Seen) {
		e.User, e.Seen = last.User, last.Seen
	}
	return err
}

// WriteList writes a table for each store that the entries come from.
func WriteList(out io.Writer, entries []Entry) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for i, e := range entries {
		if i == 0 || e.Store != entries[i-1].Store {
			if i > 0 {
				fmt.Fprintln(table)
			}
			fmt.Fprintf(table, "%s\nNAME\tTOTAL\tDONE\tFAILED\tLAST RUN\tUSER\tSTAGES\n", console.Brief(e.Store))
		}
		last := e.Seen.Local().Format("2006-01-02 15:04")
		if e.Running {
			last = "running"
		}
		fmt.Fprintln(table, console.Printable(strings.Join([]string{
			e.Name, event.Number(e.Total), event.Number(e.Done), event.Number(e.Failed), last, e.User, strings.Join(e.Stages, ", "),
		}, "\t")))
	}
	return table.Flush()
}
