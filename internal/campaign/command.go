package campaign

import (
	"fmt"
	"slices"
	"sync"

	"github.com/farmrun/farmrun/internal/config"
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
	spec.Types = map[string]value.Type{}
	for _, column := range p.Sweep.Columns() {
		spec.Types[column.Name] = column.Type
	}
	c, err := command.New(spec)
	if err != nil {
		return fmt.Errorf("%s: %w", p.Place("command"), err)
	}
	if err := p.checkCommand(c); err != nil {
		return err
	}
	key := "command"
	if spec.FromParam {
		key = "commands"
	}
	p.warn(key, c.Warnings())
	p.Spec, p.HasFolders = &spec, c.UsesOut()
	p.Signatures = []store.Signature{{Function: commandFunction, Params: p.Sweep.Columns(), Results: c.Results()}}
	return nil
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
