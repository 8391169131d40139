package campaign

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/farmrun/farmrun/internal/task/python"
	"github.com/farmrun/farmrun/internal/task/resident"

	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/task/command"
	"github.com/farmrun/farmrun/internal/value"
)

// Define returns what a plan's results depend on. shared gives each shared file's digest.
func Define(p *Plan, program string, shared map[string]string) store.Definition {
	def := store.Definition{Seed: p.Seed, Shared: shared, Driven: p.Driven(), Program: program, Assume: map[string]value.Value{}}
	if p.Driven() {
		return def
	}
	def.Function, def.Command, def.Params = p.Signatures[0].Function, p.Command.String(), p.Names
	switch p.Spec.(type) { // with these the program is farmrun itself, and no part of the results
	case *command.Spec:
		def.Output, def.Program = p.Output, ""
	case *resident.Spec:
		def.Command, def.Program = p.Resident.String(), ""
	case *python.Spec:
		def.Command, def.Program = p.Python.String(), ""
	}
	if p.Sampling == "lhs" {
		def.LHSSamples = p.Samples
	}
	for name, v := range p.Sweep.Assume() {
		if slices.Contains(p.Names, name) {
			def.Assume[name] = v
		}
	}
	return def
}

// A Comparison says how a run may go on from what is stored.
type Comparison struct {
	Definition store.Definition // to be saved
	Fresh      bool             // nothing stored is worth keeping
	Notices    []string
}

// Compare refuses to mix new results with stored ones that mean something else, unless keep
// is set.
func Compare(p *Plan, old, def store.Definition, results int64, keep bool) (Comparison, error) {
	assume, notices, conflict := mergeAssumed(p, old, def)
	changes, added := differences(p, old, def, assume)
	rebuilt := old.Program != def.Program && old.Program != "" && def.Program != ""
	if results == 0 {
		if len(changes) > 0 || rebuilt || conflict != nil {
			return Comparison{Definition: def, Fresh: true}, nil
		}
		def.Assume = assume
		return Comparison{Definition: def}, nil
	}
	stored := event.Count(results, "stored result")
	switch {
	case conflict != nil:
		return Comparison{}, conflict
	case old.Driven != def.Driven:
		return Comparison{}, fmt.Errorf("%s: campaign %q has %s, and cannot change between a sweep and a driver; choose another `name`, or remove it with `farmrun drop`",
			p.Place("name"), p.Name, stored)
	case len(changes) > 0 && !keep:
		return Comparison{}, refusal(p, changes, added, stored)
	case len(changes) > 0:
		notices = append(notices, fmt.Sprintf("keeping %s from before this change: %s", stored, strings.Join(changes, "; ")))
	}
	if rebuilt {
		notices = append(notices, fmt.Sprintf("the program was rebuilt since the last run; keeping %s (`farmrun forget` makes tasks run again)", stored))
	}
	def.Assume = assume
	return Comparison{Definition: def, Notices: notices}, nil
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
func differences(p *Plan, old, def store.Definition, assume map[string]value.Value) (changes, added []string) {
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

func refusal(p *Plan, changes, added []string, stored string) error {
	text := fmt.Sprintf("%s\nCampaign %q has %s from before that. Choose one:", strings.Join(changes, "\n"), p.Name, stored)
	if len(added) > 0 {
		text += fmt.Sprintf("\n  - add `assume: {%s}` to the config, with the value that the earlier tasks had", strings.Join(added, ", "))
	}
	return fmt.Errorf("%s\n  - run with --keep-results, to keep them beside the new ones\n  - `farmrun forget %s`, to remove them\n  - give the campaign another `name`",
		text, p.Show(p.Path))
}
