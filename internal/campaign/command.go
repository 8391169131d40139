package campaign

import (
	"fmt"
	"slices"
	"sync"

	"github.com/farmrun/farmrun/internal/task/command"
	"github.com/farmrun/farmrun/internal/value"
)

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
