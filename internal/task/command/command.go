// Package command runs a program or a shell line as one attempt at a task.
package command

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/value"
)

// DefaultMaxOutput is the limit on stdout for a Spec that sets none.
const DefaultMaxOutput = 16 << 20

const (
	outputText = "text"
	outputJSON = "json"
	outputNone = "none"

	lineParam    = "command"
	stdoutColumn = "stdout"
	outColumn    = "_out"
)

// An Attempt is one run of the command.
type Attempt struct {
	Params              value.Value // a list, in the order of Spec.Params
	ID                  value.ID
	Replicate, Seed     int64
	Attempt, Rank, Slot int
	// Started, if set, is called once the command runs. Should this process be killed,
	// another can pass the same arguments to Abandon.
	Started func(pgid int, leftovers []string)
}

// A Command runs one attempt at a time, so each slot needs its own.
type Command struct {
	spec     Spec
	system   *system
	plan     plan // nil under FromParam
	line     int  // the parameter that holds the line, under FromParam
	warnings []string
	runner   runner
	params   []value.Value
	signal   syscall.Signal // that ended the last failed attempt, if one did
}

// New checks the command and works out how to run it. It starts no attempt and leaves no file.
func New(s Spec) (*Command, error) {
	s.Output = cmp.Or(s.Output, outputText)
	if s.Output != outputText && s.Output != outputJSON && s.Output != outputNone {
		return nil, fmt.Errorf("output is %q, and must be text, json or none", s.Output)
	}
	if s.MaxOutput <= 0 {
		s.MaxOutput = DefaultMaxOutput
	}
	s.MaxOutput = min(s.MaxOutput, store.MaxTaskBytes)
	var err error
	if s.Dir, err = filepath.Abs(s.Dir); err != nil {
		return nil, err
	}
	c := &Command{spec: s, system: newSystem(s.Dir, baseEnv(s.Env, s.Dir))}
	if s.FromParam {
		c.line = slices.Index(s.Params, lineParam)
		if c.line < 0 {
			return nil, fmt.Errorf("there is no parameter %q to run", lineParam)
		}
		return c, nil
	}
	scan, err := newScanner(s.Params, s.Shared)
	if err != nil {
		return nil, err
	}
	if err := c.planSpec(s, scan); err != nil {
		return nil, err
	}
	c.warnings = scan.warnings
	return c, nil
}

// baseEnv keeps the last entry of each name, since programs differ on which one counts.
func baseEnv(env []string, dir string) []string {
	if env == nil {
		env = os.Environ()
	}
	kept, seen := []string{"PWD=" + dir}, map[string]bool{"PWD": true}
	for _, entry := range slices.Backward(env) {
		if name, _, _ := strings.Cut(entry, "="); !seen[name] && !slices.Contains(taskVariables[:], name) {
			kept, seen[name] = append(kept, entry), true
		}
	}
	slices.Reverse(kept)
	return slices.Clip(kept)
}

// Warnings returns what looks like a mistake in the command, but may be meant.
func (c *Command) Warnings() []string { return c.warnings }

// Results describes what Run returns: a list of these columns or, if open, a map.
func (c *Command) Results() (columns []value.Column, open bool) {
	if c.spec.Output == outputJSON {
		return nil, true
	}
	if c.spec.Output == outputText {
		columns = append(columns, value.Column{Name: stdoutColumn, Type: value.Text})
	}
	if c.plan.uses(fromOut) {
		columns = append(columns, value.Column{Name: outColumn, Type: value.Text})
	}
	return columns, false
}

// Close frees the descriptors that attempts share.
func (c *Command) Close() error { return c.runner.close() }

// Run makes one attempt and appends its result to dst; after a failure dst is as it was.
// When ctx ends it stops the command and fails. No process of the attempt outlives the call.
func (c *Command) Run(ctx context.Context, a *Attempt, dst []byte) (result []byte, failure *event.Failure) {
	var f folders
	defer f.remove()
	defer c.runner.forget()
	result, err := c.attempt(ctx, a, &f, dst)
	if err == nil {
		return result, nil
	}
	failure = &event.Failure{Kind: event.FailError, Error: err.Error(), Stderr: c.runner.stderr.String()}
	c.signal = 0
	if exit, ok := errors.AsType[exitError](err); ok {
		failure.Kind = exit.kind()
		c.signal = exit.signal()
	}
	if (failure.Stderr == "" || errors.Is(err, errNoObject)) && len(c.runner.stdout) > 0 {
		var end tail // many programs complain on stdout
		end.add(c.runner.stdout)
		failure.Stderr += "[the end of stdout]\n" + end.String()
	}
	return dst, failure
}

func (c *Command) attempt(ctx context.Context, a *Attempt, f *folders, dst []byte) ([]byte, error) {
	if ctx.Err() != nil {
		return nil, stopped(ctx)
	}
	c.params = c.params[:0]
	for _, item := range a.Params.Items() {
		c.params = append(c.params, item)
	}
	if len(c.params) != len(c.spec.Params) {
		return nil, fmt.Errorf("the task has %d parameters, and the command expects %d", len(c.params), len(c.spec.Params))
	}
	if err := c.makeFolders(f, a.ID); err != nil {
		return nil, err
	}
	argv, err := c.arguments(a, f)
	if err != nil {
		return nil, err
	}
	j := job{path: c.system.find(argv[0]), argv: argv, env: c.environment(a), dir: c.spec.Dir,
		maxOutput: c.spec.MaxOutput, merge: c.spec.Output == outputNone, forks: hasAmpersand(c.spec.Line)}
	if c.spec.FromParam {
		j.forks = hasAmpersand(c.params[c.line].String())
	}
	if j.path == "" {
		return nil, fmt.Errorf("cannot run %q: it is not on the PATH; a program in the config's folder is written ./NAME", argv[0])
	}
	if a.Started != nil {
		j.started = func(pgid int) { a.Started(pgid, f.leftovers()) }
	}
	if err := c.runner.run(ctx, &j); err != nil {
		return nil, err
	}
	if dst, err = appendResult(dst, c.spec.Output, c.runner.stdout, f.stored); err != nil {
		return nil, err
	}
	return dst, f.publish()
}

func stopped(ctx context.Context) error { return fmt.Errorf("stopped: %w", context.Cause(ctx)) }
