package campaign

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/farmrun/farmrun/internal/config"
	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/task"
	"github.com/farmrun/farmrun/internal/value"
)

// Define returns what a plan's results depend on. shared gives each shared file's digest.
func Define(p *Plan, program string, shared map[string]string) store.Definition {
	def := store.Definition{Shared: shared, Driven: p.Driven(), Stage: p.Stage, Program: program, Assume: map[string]value.Value{}, Fingerprint: p.Fingerprint()}
	defineFromConfig(&def, p.Config)
	if p.Driven() {
		return def
	}
	def.Function, def.Params = p.Signatures[0].Function, p.Names
	if _, inGo := p.Spec.(*task.SweepFunction); !inGo { // the program is then no part of the results
		def.Program = ""
	}
	for _, cfg := range []*config.Config{p.Top(), p.Config} {
		if cfg.Sampling == "lhs" {
			def.LHSSamples = cfg.Samples
		}
	}
	for name, v := range p.Sweep.Assume() {
		if slices.Contains(p.Names, name) {
			def.Assume[name] = v
		}
	}
	return def
}

// defineFromConfig sets what takes no program to know.
func defineFromConfig(def *store.Definition, cfg *config.Config) {
	def.Seed, def.Command, def.Output, def.Settings = cfg.Seed, cfg.Command.String()+cfg.Resident.String(), "", cfg.FolderSettings()
	if cfg.Python.Name != "" {
		def.Command = cfg.Python.String()
	}
	if cfg.RunsCommands() {
		def.Output = cfg.Output
	}
}

// A Choice says what becomes of stale results.
type Choice int

// The choices.
const (
	RefuseStale Choice = iota
	KeepStale
	RerunStale
)

// A Comparison says how a run may go on from what is stored.
type Comparison struct {
	Definition store.Definition // to be saved
	Fresh      bool             // nothing stored is worth keeping
	Stale      *store.StaleRows // to be moved first
	Restart    bool             // the checkpoints are stale, though some results may not be
	Notices    []string
}

// Compare refuses to mix new results with stored ones that mean something else, unless the user has chosen.
func Compare(ctx context.Context, p *Plan, st store.Store, c *store.Campaign, def store.Definition, results int64, choice Choice) (Comparison, error) {
	old := c.Definition
	assume, notices, conflict := mergeAssumed(p, old, def)
	changes, added := differences(p.Config, old, def, assume)
	rebuilt := old.Program != def.Program && old.Program != "" && def.Program != ""
	changes = append(changes, codeChanges(p.Config, old.Fingerprint, def.Fingerprint, rebuilt)...)
	var some someStale
	if def.Fingerprint != nil {
		var err error
		some, err = findSomeStale(ctx, p.Config, st, c, inputPaths(p.Config, p.Sweep))
		if err != nil {
			return Comparison{}, err
		}
		taken := *def.Fingerprint
		taken.Inputs, def.Fingerprint = some.inputs, &taken
	}
	if old.Driven != def.Driven {
		conflict = fmt.Errorf("%s: campaign %q has stored results, and cannot change between a sweep and a driver; choose another `name`, or remove it with `farmrun drop`",
			p.Place("name"), p.Name)
	}
	if old.Stage != def.Stage {
		conflict = fmt.Errorf("%s: campaign %q has stored results, and cannot change between a stage and a campaign of its own; choose another `name`", p.Place("name"), p.Name)
	}
	layout := Folders(p.Config, c.UUID)
	checkpoints, changed := layout.CountCheckpoints(), len(changes) > 0 || conflict != nil
	stored, stale := event.Count(results, "stored result"), event.Count(some.count, "stale result")
	if checkpoints > 0 {
		stored += " and " + event.Count(checkpoints, "checkpoint")
	}
	restart := checkpoints > 0 && some.edited != ""
	if restart {
		stale += " and " + event.Count(checkpoints, "checkpoint")
		if !slices.Contains(some.reasons, some.edited) {
			some.reasons = append(some.reasons, some.edited)
		}
	}
	next := Comparison{Definition: def}
	switch {
	case len(c.Tables) == 0, results+checkpoints == 0 && (changed || rebuilt):
		return Comparison{Definition: def, Fresh: true}, nil
	case changed && choice == RerunStale && old.Stage == def.Stage:
		return Comparison{Definition: def, Fresh: true, Stale: new(store.StaleRows)}, nil
	case conflict != nil:
		return Comparison{}, conflict
	case changed && choice == RefuseStale:
		return Comparison{}, refusal(p, changes, added, stored)
	case changed:
		notices = append(notices, fmt.Sprintf("keeping %s from before this change: %s", stored, strings.Join(changes, "; ")))
	case some.reasons != nil && choice == RefuseStale:
		return Comparison{}, refusal(p, some.reasons, nil, stale)
	case some.reasons != nil && choice == RerunStale:
		next.Stale, next.Restart = &some.StaleRows, restart
	case some.reasons != nil:
		notices = append(notices, fmt.Sprintf("keeping %s, although %s", stale, strings.Join(some.reasons, "; ")))
	case rebuilt && (old.Fingerprint == nil || def.Fingerprint == nil || p.Program.Hosted):
		notices = append(notices, fmt.Sprintf("the program was rebuilt since the last run; keeping %s (`farmrun forget` makes tasks run again)", stored))
	}
	next.Definition.Assume, next.Notices = assume, notices
	return next, nil
}

// codeChanges finds none where either has no fingerprint.
func codeChanges(cfg *config.Config, old, now *store.Fingerprint, rebuilt bool) []string {
	if old == nil || now == nil {
		return nil
	}
	changes := changedFiles(cfg, old.Files, now.Files)
	if changes == nil && rebuilt && (old.Built || now.Built) {
		return []string{"the program changed"}
	}
	return changes
}

// mergeAssumed keeps every assumption that identities were ever made under, whether or not
// the config still has it, and takes new ones only for new parameters.
func mergeAssumed(p *Plan, old, def store.Definition) (assume map[string]value.Value, notices []string, conflict error) {
	assume = map[string]value.Value{}
	maps.Copy(assume, old.Assume)
	for _, name := range slices.Sorted(maps.Keys(def.Assume)) {
		switch before, ok := old.Assume[name]; {
		case ok && !value.Equal(before, def.Assume[name]):
			conflict = fmt.Errorf("%s: earlier tasks were stored with %s assumed to be %s, and that cannot change; set it back, or choose another `name`",
				p.Place("assume."+name), name, before)
		case !ok && slices.Contains(old.Params, name):
			notices = append(notices, fmt.Sprintf("%s: %q is not a new parameter, so `assume` has no effect on it", p.Place("assume."+name), name))
		default:
			assume[name] = def.Assume[name]
		}
	}
	return assume, notices, conflict
}

// differences describes each change to what results mean. added holds a "name: VALUE" for each new
// parameter, for the advice on assume.
func differences(p *config.Config, old, def store.Definition, assume map[string]value.Value) (changes, added []string) {
	note := func(key, format string, args ...any) {
		changes = append(changes, p.Place(key)+": "+fmt.Sprintf(format, args...))
	}
	switch {
	case old.Command != def.Command:
		key, what := "command", "the command"
		if !p.Resident.IsZero() {
			key = "resident"
		} else if p.Python.Name != "" {
			key, what = "python", "the function"
		}
		note(key, "%s changed from %q to %q", what, old.Command, def.Command)
	case old.Function != def.Function:
		note("task", "the function changed from %q to %q", old.Function, def.Function)
	case old.Output != def.Output:
		note("output", "the command's output changed from %s to %s", old.Output, def.Output)
	}
	for _, key := range []string{"templates", "inputs", "extract"} {
		if old.Settings[key] != def.Settings[key] {
			note(key, "%s changed from {%s} to {%s}", key, old.Settings[key], def.Settings[key])
		}
	}
	if old.Upstream != nil && p.Upstream == nil {
		note("after", "the stage no longer comes from another")
	}
	if old.Seed != def.Seed {
		note("seed", "the seed changed from %d to %d", old.Seed, def.Seed)
	}
	if old.LHSSamples != def.LHSSamples {
		note("samples", "the number of Latin hypercube samples changed from %d to %d, which moves every point", old.LHSSamples, def.LHSSamples)
	}
	for _, name := range slices.Sorted(maps.Keys(old.Shared)) {
		if digest, ok := def.Shared[name]; !ok {
			note("shared", "the shared file %q was removed", name)
		} else if digest != old.Shared[name] {
			note("shared."+name, "the content of the shared file %q changed", name)
		}
	}
	for _, name := range def.Params {
		if _, ok := assume[name]; !ok && !slices.Contains(old.Params, name) {
			note("params."+name, "the parameter %q was added", name)
			added = append(added, name+": VALUE")
		}
	}
	for _, name := range old.Params {
		if !slices.Contains(def.Params, name) {
			note("params", "the parameter %q was removed", name)
		}
	}
	return changes, added
}

// A StaleError refuses a run until the user has made a Choice.
type StaleError string

func (e StaleError) Error() string { return string(e) }

func refusal(p *Plan, changes, added []string, stored string) error {
	text := fmt.Sprintf("%s\nCampaign %q has %s from before that. Choose one:", strings.Join(changes, "\n"), p.Name, stored)
	if len(added) > 0 {
		text += fmt.Sprintf("\n  - add `assume: {%s}` to the config, with the value that the earlier tasks had", strings.Join(added, ", "))
	}
	return StaleError(fmt.Sprintf("%s\n  - run with --rerun-stale, to move them to the table of stale results and run their tasks again"+
		"\n  - run with --keep-results, to keep them beside the new ones\n  - `farmrun forget %s`, to remove them\n  - give the campaign another `name`",
		text, p.Operands()))
}
