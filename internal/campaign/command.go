package campaign

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"sync"

	"github.com/farmrun/farmrun/internal/campaign/fingerprint"
	"github.com/farmrun/farmrun/internal/config"
	"github.com/farmrun/farmrun/internal/file"
	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/task/command"
	"github.com/farmrun/farmrun/internal/value"
)

// These stand for the function's name in the identity of tasks that have no function.
const (
	commandFunction  = "command"
	residentFunction = "resident"
)

// commandSpec returns a command with no parameter.
func (p *Plan) commandSpec(c config.Command) command.Spec {
	spec := command.Spec{Line: c.Line, Args: c.Args, Pipefail: p.Pipefail, Dir: p.Dir, Shared: map[string]string{}}
	for _, shared := range p.Shared {
		spec.Shared[shared.Name] = shared.Path // each task process puts in its own host's copy
	}
	return spec
}

func (p *Plan) planCommand() error {
	spec := p.commandSpec(p.Command)
	spec.FromParam, spec.Output, spec.MaxOutput, spec.Params = p.Commands != "", p.Output, p.MaxOutput, p.Names
	spec.Types, spec.Upstream = map[string]value.Type{}, p.commandUpstream()
	for _, column := range p.Sweep.Columns() {
		spec.Types[column.Name] = column.Type
	}
	if err := p.planFolder(&spec); err != nil {
		return err
	}
	key := "command"
	if spec.FromParam {
		key = "commands"
	}
	if err := p.planLauncher(&spec, key); err != nil {
		return err
	}
	c, err := command.New(spec)
	if err != nil {
		return fmt.Errorf("%s: %w", p.Place("command"), err)
	}
	if err := p.checkCommand(c); err != nil {
		return err
	}
	if err := p.dependOnScripts(c, key); err != nil {
		return err
	}
	p.warn(key, c.Warnings())
	p.input.fields, p.input.all = c.Fields()
	p.Spec, p.HasFolders = &spec, c.UsesOut()
	p.Signatures = []store.Signature{{Function: commandFunction, Params: p.Sweep.Columns(), Results: c.Results(), Folders: c.UsesOut() || p.Workdir == "scratch", Measured: true}}
	return nil
}

// planFolder reads the templates, once, so that all of a run's tasks get the same.
func (p *Plan) planFolder(spec *command.Spec) error {
	const mostMiB = 2
	spec.Workdir, spec.Logs, spec.Out, spec.PathParams = p.Workdir, p.Logs, p.Out, p.GlobParams()
	for _, e := range p.Extract {
		spec.Extract = append(spec.Extract, command.Extract(e))
	}
	for _, in := range p.Inputs {
		if _, err := os.Stat(in.Path); err != nil {
			return fmt.Errorf("%s: inputs: %w", p.Place("inputs"), file.Explain(in.Path, p.Show(in.Path), err))
		}
		spec.Inputs = append(spec.Inputs, command.Input(in))
		if err := p.dependOn(p.code.live, "inputs", in.Path); err != nil {
			return err
		}
	}
	for _, t := range p.Templates {
		info, err := os.Stat(t.Path)
		if err == nil && (info.Size() > mostMiB<<20 || !info.Mode().IsRegular()) {
			return fmt.Errorf("%s: a template is a file of up to %d MiB, and %s is not; put it in `inputs`", p.Place("templates"), mostMiB, p.Show(t.Path))
		}
		text, err := os.ReadFile(t.Path)
		if err != nil {
			return fmt.Errorf("%s: templates: %w", p.Place("templates"), file.Explain(t.Path, p.Show(t.Path), err))
		}
		spec.Templates = append(spec.Templates, command.Template{Name: t.Name, Text: text, Mode: info.Mode().Perm()})
		p.code.fixed[p.code.reader.Name(t.Path)] = fingerprint.Of(text)
	}
	return nil
}

// dependOnScripts adds the user's own files that a command runs.
func (p *Plan) dependOnScripts(c *command.Command, key string) error {
	paths := map[string]bool{}
	add := func(line string) {
		for _, script := range c.Scripts(line) {
			paths[script.Path] = true
		}
	}
	if lines := slices.Index(p.Names, "command"); p.Commands == "" {
		add("")
	} else if !p.Depends.Off {
		_ = p.Sweep.Check(func(column int, v value.Value) error { // checkCommand has read it
			if column == lines && len(paths) <= fingerprint.MaxFiles {
				add(v.String())
			}
			return nil
		})
	}
	for _, t := range p.Templates {
		delete(paths, t.Path)
	}
	return p.dependOn(p.code.live, key, slices.Collect(maps.Keys(paths))...)
}

func (p *Plan) warn(key string, warnings []string) {
	for _, warning := range warnings {
		p.Notices = append(p.Notices, p.Place(key)+": "+warning)
	}
}

// checkCommand holds the command, or each line of commands, against the sweep.
func (p *Plan) checkCommand(c *command.Command) error {
	varying := sync.OnceValue(p.varyingParams) // few commands need this pass over the sweep
	varies := func(param int) bool { return varying()[param] }
	if p.Commands == "" {
		if err := c.Check(varies); err != nil {
			return fmt.Errorf("%s: %w", p.Place("command"), err)
		}
		return nil
	}
	lines := slices.Index(p.Names, "command")
	return p.Sweep.Check(func(column int, v value.Value) error {
		if column != lines {
			return nil
		}
		return c.CheckLine(v.String(), varies)
	})
}

// varyingParams reports for each parameter whether it has more than one value.
func (p *Plan) varyingParams() []bool {
	first, varies := make([]value.Value, len(p.Names)), make([]bool, len(p.Names))
	_ = p.Sweep.Check(func(column int, v value.Value) error { // a sweep that cannot be read fails the run later
		if first[column] == nil {
			first[column] = slices.Clone(v)
		}
		varies[column] = varies[column] || !value.Equal(first[column], v)
		return nil
	})
	return varies
}
