package campaign

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/farmrun/farmrun/internal/config"
	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/output"
	"github.com/farmrun/farmrun/internal/protocol"
	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/sweep"
	"github.com/farmrun/farmrun/internal/task"
	"github.com/farmrun/farmrun/internal/task/command"
	"github.com/farmrun/farmrun/internal/value"
	"github.com/farmrun/farmrun/internal/value/codec"
	"github.com/farmrun/farmrun/sink"
)

// A Program is what the user's main registered. That of farmrun itself is empty.
type Program struct {
	Functions []*task.Function
	Sinks     map[string]sink.Opener
	Driver    func(ctx context.Context, c *DriverClient) error
	Hosted    bool    // it does other work too, so its content says nothing of the tasks
	Errors    []error // mistakes made in registering
}

// A Plan is a campaign that is ready to run.
type Plan struct {
	*config.Config
	Program    *Program
	Sweep      *sweep.Sweep
	Names      []string          // of the sweep's parameters
	Signatures []store.Signature // a sweep's one function, or all of a driver's
	Spec       task.Spec         // what the tasks run
	HasFolders bool              // a result may name a folder
	Constants  value.Value       // a driver's parameters
	Notices    []string
	Digests    map[string]string // of a joined call's stages
	Joined     bool              // the run shares the campaign with others

	code   code
	input  inputUse
	places *command.Places // of the folders, if the config has a pattern
}

// NewPlan returns a plan, which the caller must close.
func NewPlan(cfg *config.Config, program *Program) (*Plan, error) {
	if err := errors.Join(program.check(), cfg.CheckFiles(), output.CheckSinks(cfg, program.Sinks)); err != nil {
		return nil, err
	}
	s, err := sweep.New(cfg)
	if err != nil {
		return nil, err
	}
	p := &Plan{Config: cfg, Program: program, Sweep: s, input: inputUse{all: true}, Notices: slices.Concat(cfg.Notices, s.Notices())}
	p.code = code{reader: newReader(cfg), taken: time.Now(), live: map[string]string{}, fixed: map[string]string{}}
	for _, column := range s.Columns() {
		p.Names = append(p.Names, column.Name)
	}
	switch {
	case cfg.RunsCommands():
		err = p.planCommand()
	case !cfg.Resident.IsZero():
		err = p.planResident()
	case cfg.Python != config.Function{}:
		p.planPython()
	case program.Driver != nil && cfg.Stage != "":
		err = fmt.Errorf("%s: this program has a driver, which makes its own rounds, and cannot be a stage; remove farm.Driver, or `stages`", p.Place("program"))
	case program.Driver != nil:
		err = errors.Join(p.planDriver(), p.dependOnProgram())
	default:
		err = errors.Join(p.planFunction(), p.dependOnProgram())
	}
	if err == nil {
		err = errors.Join(p.checkSize(), p.checkObjective(), p.planPlaces(), p.dependOn(p.code.live, "depends", p.Depends.Paths...))
	}
	if err != nil {
		p.Close()
		return nil, err
	}
	return p, nil
}

// checkSize leaves room for the rest of a task process's first message, which must fit in 4 MiB.
func (p *Plan) checkSize() error {
	const mostMiB = 3
	if len(protocol.Encode(protocol.Setup{Tasks: protocol.Spec{Spec: p.Spec}}, 0)) > mostMiB<<20 {
		return fmt.Errorf("%s: the command, its templates and the parameters' names take more than %d MiB; put large data in `inputs` or a `shared` file", p.Place("command"), mostMiB)
	}
	return nil
}

// checkObjective refuses a name that no result can have. A stage may leave the objective to another.
func (p *Plan) checkObjective() error {
	var names []string
	for _, s := range p.Signatures {
		if len(s.Results) == 0 && (!p.RunsCommands() || p.Output == "json") { // only running tells them
			return nil
		}
		for _, column := range s.Results {
			names = append(names, column.Name)
		}
	}
	o := p.Objective
	if o.Column == "" || slices.Contains(names, o.Column) || p.Stage != "" && o == p.Top().Objective {
		return nil
	}
	hint := cmp.Or(event.DidYouMean(o.Column, names), "; they have: "+cmp.Or(event.List(names, 20, strconv.Quote), "none"))
	return fmt.Errorf("%s: objective: the results have no field %q%s", p.Place("objective"), o.Column, hint)
}

// Close frees the sweep.
func (p *Plan) Close() { _ = p.Sweep.Close() }

// Driven reports whether a driver makes the tasks.
func (p *Plan) Driven() bool { return p.Constants != nil }

func (p *Program) check() error {
	errs := slices.Clone(p.Errors)
	for i, f := range p.Functions {
		switch {
		case f.Err != nil:
			errs = append(errs, f.Err)
		case f.Name == "":
			errs = append(errs, errors.New("a function has no name; give farm.Func one, which becomes part of each task's identity"))
		case slices.Contains(functionNames(p.Functions[:i]), f.Name):
			errs = append(errs, fmt.Errorf("two functions are named %q; give each its own name", f.Name))
		}
	}
	return errors.Join(errs...)
}

func functionNames(functions []*task.Function) (names []string) {
	for _, f := range functions {
		names = append(names, f.Name)
	}
	return names
}

func (p *Plan) chooseFunction() (*task.Function, error) {
	all := functionNames(p.Program.Functions)
	switch i := slices.Index(all, cmp.Or(p.Task, p.Stage)); {
	case i >= 0:
		return p.Program.Functions[i], nil
	case len(all) == 0:
		return nil, fmt.Errorf("%s: there is nothing to run; set `python`, `command`, `commands`, `resident`, or a `program` that passes a farm.Func to farm.Main", p.Place("program"))
	case p.Task != "":
		return nil, fmt.Errorf("%s: the program has no function %q, only %s%s", p.Place("task"), p.Task, strings.Join(all, ", "), event.DidYouMean(p.Task, all))
	case len(all) > 1:
		return nil, fmt.Errorf("%s: the program has several functions (%s); choose one with `task`", p.Place("task"), strings.Join(all, ", "))
	}
	return p.Program.Functions[0], nil
}

func (p *Plan) planFunction() error {
	f, err := p.chooseFunction()
	if err != nil {
		return err
	}
	if f.Team {
		return fmt.Errorf("%s: %q is a team step, which only a driver can run; pass farm.Driver to farm.Main too", p.Place("task"), f.Name)
	}
	spec := &task.SweepFunction{Name: f.Name, Stage: codec.Stage{Inherited: p.optional(), Input: p.Upstream != nil}}
	for _, column := range p.passed() {
		spec.Params = append(spec.Params, column.Name)
	}
	binding, _, err := f.Bind(spec.Params, spec.Stage)
	if err == nil && p.Upstream != nil {
		p.input.check = func(columns []string) error { return binding.CheckInput(columns, p.Gather != "") }
		err = p.input.check(nil)
	}
	if field, ok := errors.AsType[*codec.FieldError](err); ok && !slices.Contains(p.Names, field.Param) {
		return fmt.Errorf("%s: %w", p.PlaceOfLink(), err)
	} else if ok {
		return fmt.Errorf("%s: %w", p.Sweep.Place(slices.Index(p.Names, field.Param)), err)
	} else if err != nil {
		return fmt.Errorf("%s: %w", p.Place("params"), err)
	}
	if err := p.Sweep.Check(binding.Check); err != nil {
		return err
	}
	params := slices.Clone(p.Sweep.Columns())
	for i, t := range binding.Types()[:len(params)] {
		if t != value.Unknown {
			params[i].Type = t
		}
		if assumed, ok := p.Sweep.Assume()[p.Names[i]]; ok {
			if err := binding.Check(i, assumed); err != nil {
				return fmt.Errorf("%s: %w", p.Place("assume."+p.Names[i]), err)
			}
		}
	}
	if unset := binding.Unset(); len(unset) > 0 {
		return fmt.Errorf("%s: there is no parameter for the field %s of %s; add it to `params`, or let it stay zero with the tag `json:\"%s,omitempty\"`",
			p.Place("params"), event.List(unset, 10, strconv.Quote), f.Name, unset[0])
	}
	p.Spec = spec
	p.Signatures = []store.Signature{{Function: f.Name, Params: params, Results: f.Results}}
	return nil
}

func (p *Plan) planDriver() (err error) {
	if p.Task != "" {
		return fmt.Errorf("%s: this program has a driver, which chooses its own functions; remove `task`", p.Place("task"))
	}
	if p.Repeat != 1 {
		return fmt.Errorf("%s: this program has a driver, which makes replicates by submitting equal parameters again; remove `repeat`", p.Place("repeat"))
	}
	p.Constants, err = p.Sweep.Constants()
	if err != nil {
		return err
	}
	p.Spec = new(task.DriverFunctions)
	for _, f := range p.Program.Functions {
		p.Signatures = append(p.Signatures, store.Signature{Function: f.Name, Params: f.Params, Results: f.Results, Driven: true})
	}
	return nil
}
