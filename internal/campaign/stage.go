package campaign

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/task/command"
	"github.com/farmrun/farmrun/internal/value"
)

// An inputUse is what a stage's tasks take from each upstream row.
type inputUse struct {
	all    bool
	fields []string
	check  func(columns []string) error // may be nil
}

// passed returns what each task is given: its parameters, and then a stage's input.
func (p *Plan) passed() []value.Column {
	if p.Upstream == nil {
		return p.Sweep.Columns()
	}
	return append(p.Sweep.Columns(), value.Column{Name: p.Upstream.Stage, Type: value.JSON})
}

// optional returns how many of the first parameters a function need not take. A stage has those
// whether or not it uses them.
func (p *Plan) optional() int {
	if p.Upstream == nil {
		return 0
	}
	return p.Sweep.Inherited()
}

func (p *Plan) commandUpstream() command.Upstream {
	names := p.StageNames()
	at := slices.Index(names, p.Stage)
	up := command.Upstream{Earlier: names[:max(0, at)], Later: names[at+1:], Gather: p.Gather != ""}
	if up.Gather {
		for _, column := range p.Sweep.Base().Columns() {
			up.Params = append(up.Params, column.Name)
		}
	}
	if p.Upstream != nil {
		up.Stage = p.Upstream.Stage
	}
	return up
}

// Results returns the names of a result's columns, or nil if only running tells them.
func (p *Plan) Results() (names []string) {
	results := p.Signatures[0].Results
	if len(results) > 0 || p.RunsCommands() && p.Output != "json" {
		names = []string{}
	}
	for _, column := range results {
		names = append(names, column.Name)
	}
	return names
}

// CheckResults is CheckInput, given the upstream stage's Results.
func (p *Plan) CheckResults(results []string) error {
	if p.Upstream == nil || results == nil {
		return nil
	}
	if p.Gather != "" {
		for _, column := range p.Sweep.Base().Columns() {
			if slices.Contains(results, column.Name) { // as in the export
				column.Name += "_result"
			}
			results = append(results, column.Name)
		}
	}
	return p.CheckInput(results)
}

// CheckInput refuses a stage that needs more of an upstream row than these columns.
func (p *Plan) CheckInput(columns []string) error {
	stage := p.Upstream.Stage
	for _, field := range p.input.fields {
		if slices.Contains(columns, field) {
			continue
		}
		hint := cmp.Or(event.DidYouMean(field, columns), "; it has: "+cmp.Or(event.List(columns, 20, strconv.Quote), "none"))
		if slices.Contains(p.Names, field) {
			hint = fmt.Sprintf("; for the parameter, write {%s}", field)
		}
		return fmt.Errorf("%s: {%s.%s}: the results of stage %[2]s have no field %[3]q%s", p.Place("command"), stage, field, hint)
	}
	if p.input.check == nil {
		return nil
	}
	if err := p.input.check(columns); err != nil {
		return fmt.Errorf("%s: %w", p.PlaceOfLink(), err)
	}
	return nil
}

// block takes the tasks that lack an upstream result out of those that remain.
func (c *Owned) block(ctx context.Context, u *upstream) error {
	unready, err := u.unready(ctx)
	r, before := c.Remaining, c.Remaining.Len
	r.skipped, r.unready = r.skipped.plus(unready), unready
	r.Len = c.plan.Sweep.Len() - r.skipped.size()
	c.Blocked = before - r.Len
	return err
}

// attachInputs gives the remaining tasks their inputs.
func (c *Owned) attachInputs(ctx context.Context, u *upstream) (err error) {
	r := c.Remaining
	r.inputs, err = c.plan.copyInputs(ctx, u, func(input int64) bool {
		if len(r.skipped) == 0 {
			return true
		}
		for from, to := range u.link.Tasks(input, input+1) {
			if from < to && !r.skipped.covers(from, to) {
				return true
			}
		}
		return false
	})
	return err
}

// findStageTrial returns the first task that meets the conditions and has its input, or nil if none meets them.
func (p *Plan) findStageTrial(ctx context.Context, def store.Definition, conditions []store.Condition) (trial *Trial, err error) {
	u, err := openUpstream(ctx, p.Config, p.Sweep)
	if err != nil {
		return nil, err
	}
	defer u.Close()
	unready, err := u.unready(ctx)
	if err != nil {
		return nil, err
	}
	matched := false
	err = eachMatch(p.Sweep, def, conditions, func(t *Task) bool {
		matched = true
		if !unready.has(t.Position) {
			trial = &Trial{Task: *t}
		}
		return trial == nil && unready.size() < p.Sweep.Len()
	})
	if trial == nil && matched {
		err = fmt.Errorf("stage %s lacks the results that the task needs; run `farmrun %s` first, with --retry-failed if they have failed", p.Upstream.Stage, p.Upstream.Operands())
	}
	if trial == nil {
		return nil, err
	}
	wanted := u.link.InputOf(trial.Position)
	in, err := p.copyInputs(ctx, u, func(input int64) bool { return input == wanted })
	if err != nil {
		return nil, err
	}
	defer in.close()
	list := append(value.AppendList(nil, trial.Params.Len()+1), trial.Params.Body()...)
	trial.Params, _, err = in.append(list, trial.Position)
	if err != nil {
		return nil, err
	}
	return trial, nil
}
