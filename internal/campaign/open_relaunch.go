package campaign

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/farmrun/farmrun/internal/store"
)

// followEarlierLaunches makes a relaunch go on with just the campaign that its call began, and
// counts what the call has run. The config is the same, but shared files and the program are read
// anew, as are the sweep's files where the supervisor could not copy them.
func (c *Owned) followEarlierLaunches(ctx context.Context, def store.Definition) (err error) {
	if c.Options.Relaunches == 0 || c.Options.FirstRun == c.Owner.Run() {
		return nil
	}
	if change := c.changeSinceLastLaunch(def); change != "" {
		return fmt.Errorf("%s since this run began. What is stored is kept; run the same command again to go on with things as they are now", change)
	}
	if c.Options.Limited {
		c.RanInCall, err = c.countRowsOfCall(ctx)
	}
	return err
}

func (c *Owned) changeSinceLastLaunch(def store.Definition) string {
	p, stored := c.plan, c.Owner.Campaign()
	old := stored.Definition
	edits := codeChanges(p.Config, old.Fingerprint, def.Fingerprint, false)
	switch {
	case old.Program != def.Program && old.Program != "" && def.Program != "":
		return p.Place("program") + ": the program was rebuilt"
	case old.Fingerprint != nil && old.Fingerprint.Edited != "":
		return old.Fingerprint.Edited + " has changed"
	case len(edits) > 0:
		return edits[0]
	case !maps.Equal(old.Shared, def.Shared):
		return p.Place("shared") + ": a shared file has changed"
	case !p.Driven() && stored.Sweep != c.fingerprint():
		return p.Show(p.Path) + ": the files that make the sweep (table, commands, lines or glob) have changed"
	}
	return ""
}

// countRowsOfCall asks the store, since a job that dies has stored or spooled more than it reported.
func (c *Owned) countRowsOfCall(ctx context.Context) (rows int64, err error) {
	var tables []string
	for _, table := range c.Owner.Campaign().Tables {
		tables = append(tables, table.Name, table.Failures)
	}
	slices.Sort(tables)
	for _, table := range slices.Compact(tables) {
		err := c.Store.Select(ctx, "SELECT count(*) FROM "+store.Quote(table)+" WHERE _run >= $1", []any{c.Options.FirstRun}, func(row []any) error {
			rows += row[0].(int64)
			return nil
		})
		if err != nil {
			return 0, err
		}
	}
	return rows, nil
}
