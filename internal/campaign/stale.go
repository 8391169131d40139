package campaign

import (
	"context"
	"errors"
	"maps"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/farmrun/farmrun/internal/campaign/fingerprint"
	"github.com/farmrun/farmrun/internal/config"
	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/sweep"
	"github.com/farmrun/farmrun/internal/task/share"
	"github.com/farmrun/farmrun/internal/value"
)

// All stored results are of the stored fingerprint, since no run goes on before it has moved the
// others away or been told to keep them. The exceptions are those that came after an edit during a
// run, and those whose own input has changed since.

// mostInputBytes bounds the hashing of the files of glob parameters. The rest go by their times.
const mostInputBytes = 256 << 20

// changedFiles names the files that both fingerprints have, with different digests. A new file that
// has the last name of one that is gone takes its place, as after a change of PATH or `program`. Not so
// in a file of commands, whose lines each have their own.
func changedFiles(cfg *config.Config, old, now map[string]string) (changes []string) {
	reader := fingerprint.NewReader(cfg.Dir, "", nil)
	gone := map[string][]string{}
	for name, digest := range old {
		if now[name] == "" && cfg.Commands == "" {
			gone[filepath.Base(name)] = append(gone[filepath.Base(name)], digest)
		}
	}
	var names []string
	for _, name := range slices.Sorted(maps.Keys(now)) {
		before := gone[filepath.Base(name)]
		if digest, ok := old[name]; ok {
			before = []string{digest}
		}
		if before != nil && !slices.Contains(before, now[name]) {
			names = append(names, cfg.Show(reader.Path(name)))
		}
	}
	if len(names) > 0 {
		changes = append(changes, event.List(names, 8, strings.Clone)+" changed")
	}
	return changes
}

// someStale is results that are stale while the others are not.
type someStale struct {
	store.StaleRows
	count   int64
	reasons []string
	edited  string            // the reason, if code changed during the last run
	inputs  map[string]string // the digests of the files of glob parameters, as they are now
}

// findSomeStale reads the rows only if a file may have changed. paths are those of the sweep's glob parameters.
func findSomeStale(ctx context.Context, cfg *config.Config, st store.Store, c *store.Campaign, paths []string) (s someStale, err error) {
	s.After = math.MaxInt64
	old := c.Definition.Fingerprint
	var changed map[string]int64
	s.inputs, changed = hashInputs(cfg, old, paths)
	if old == nil {
		return s, nil
	}
	if old.Edited != "" {
		s.After, s.edited = old.EditedAfter, old.Edited+" changed during an earlier run"
		for _, table := range c.Tables {
			err := st.Select(ctx, "SELECT count(*) FROM "+store.Quote(table.Name)+" WHERE _seq > $1", []any{s.After}, func(row []any) error {
				s.count += row[0].(int64)
				return nil
			})
			if err != nil {
				return s, err
			}
		}
	}
	if s.count > 0 {
		s.reasons = append(s.reasons, s.edited)
	}
	if len(changed) > 0 && !c.Definition.Driven {
		err = s.addChangedInputs(ctx, cfg, st, changed)
	}
	return s, err
}

// hashInputs also returns, for each file that may have changed since the old fingerprint, when it did.
func hashInputs(cfg *config.Config, old *store.Fingerprint, paths []string) (digests map[string]string, changed map[string]int64) {
	if old == nil {
		old = new(store.Fingerprint)
	}
	reader, room := newReader(cfg), int64(mostInputBytes)
	digests, changed = map[string]string{}, map[string]int64{}
	// Those that have left the sweep still have their results.
	for _, path := range slices.Concat(slices.Sorted(maps.Keys(old.Inputs)), paths) {
		if digests[path] != "" {
			continue
		}
		stamp, err := reader.Stat(path)
		if err != nil || !stamp.Regular {
			continue
		}
		before, hashed := old.Inputs[path]
		digest := before
		if stamp.Changed > old.Taken-int64(fingerprint.TimeGrain) || !hashed {
			digest = ""
			if hashed || stamp.Size <= room && len(digests) < fingerprint.MaxFiles {
				digest, _ = reader.Digest(path) // its task will tell if it cannot be read
			}
		}
		if digest != "" {
			digests[path], room = digest, room-stamp.Size
		}
		switch {
		case hashed && digest != before:
			changed[path] = stamp.Changed // an older file may have been moved here
		case !hashed && stamp.Modified > old.Taken:
			changed[path] = stamp.Modified
		}
	}
	return digests, changed
}

func (s *someStale) addChangedInputs(ctx context.Context, cfg *config.Config, st store.Store, changed map[string]int64) error {
	var columns []int
	files := map[string]bool{}
	err := st.Read(ctx, store.Query{Outside: true}, func(t *store.Table) error {
		for i, column := range t.Columns {
			if column.Param && slices.Contains(cfg.GlobParams(), column.Name) {
				columns = append(columns, i)
			}
		}
		return nil
	}, func(r *store.Row) error {
		ended := time.UnixMicro(r.Started).Add(event.Seconds(r.Seconds)).UnixNano()
		for _, i := range columns {
			if path := r.Cells[i].String(); changed[path] > ended && r.Seq <= s.After {
				s.IDs, files[path] = append(s.IDs, r.ID), true
				break
			}
		}
		return nil
	})
	s.count += int64(len(s.IDs))
	if len(files) > 0 {
		s.reasons = append(s.reasons, event.List(slices.Sorted(maps.Keys(files)), 8, strings.Clone)+" changed after its task had ended")
	}
	return err
}

// inputPaths returns the values of the glob parameters.
func inputPaths(cfg *config.Config, s *sweep.Sweep) (paths []string) {
	globs := cfg.GlobParams()
	if len(globs) == 0 || s == nil {
		return nil
	}
	columns := s.Columns()
	_ = s.Check(func(column int, v value.Value) error { // a sweep that cannot be read fails a run by itself
		if slices.Contains(globs, columns[column].Name) {
			paths = append(paths, v.String())
		}
		return nil
	})
	return paths
}

// Stale is part of store.View.
func (v View) Stale(ctx context.Context) (count int64, why string, err error) {
	s, err := v.staleRows(ctx)
	return s.count, s.why, err
}

// A staleness is what a run would find stale.
type staleness struct {
	count int64
	has   func(*store.Row) bool
	why   string // and what to do
}

const staleChoices = "; run with --rerun-stale or --keep-results"

// staleRows builds and imports nothing, but goes by the files of the stored fingerprint, of which a
// missing one has not changed.
func (v View) staleRows(ctx context.Context) (s staleness, err error) {
	c, err := v.Campaign(ctx)
	if errors.Is(err, store.ErrNoCampaign) || err == nil && len(c.Tables) == 0 {
		return s, nil
	} else if err != nil {
		return s, err
	}
	changes := v.changes(c)
	if len(changes) > 0 {
		counts, err := v.Count(ctx)
		return staleness{counts.Done + counts.Outside, oneOf(store.StaleRows{}), strings.Join(changes, "; ") + staleChoices}, err
	}
	if !v.cfg.Depends.Off {
		some, err := findSomeStale(ctx, v.cfg, v, c, inputPaths(v.cfg, v.sweep))
		if some.count > 0 || err != nil {
			return staleness{some.count, oneOf(some.StaleRows), strings.Join(some.reasons, "; ") + staleChoices}, err
		}
	}
	return v.staleUpstream(ctx, c)
}

// changes describes those that make all results stale.
func (v View) changes(c *store.Campaign) []string {
	cfg := v.cfg
	old, def := c.Definition, c.Definition
	defineFromConfig(&def, cfg)
	reader, now := newReader(cfg), map[string]string{}
	def.Shared = maps.Clone(old.Shared)
	for _, shared := range cfg.Shared {
		stamp, err := reader.Stat(shared.Path)
		if err == nil && def.Shared[shared.Name] != "" && (old.Fingerprint == nil || stamp.Changed > old.Fingerprint.Taken) {
			def.Shared[shared.Name], _ = share.Digest(shared.Path) // one that cannot be read counts as changed
		}
	}
	changes, _ := differences(cfg, old, def, old.Assume)
	if old.Fingerprint != nil && !cfg.Depends.Off {
		for name := range old.Fingerprint.Files {
			if digest, err := reader.Digest(name); err == nil {
				now[name] = digest
			}
		}
		changes = append(changes, changedFiles(cfg, old.Fingerprint.Files, now)...)
	}
	return changes
}
