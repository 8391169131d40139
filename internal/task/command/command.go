// Package command runs a program or a shell line as one attempt at a task.
package command

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/task"
	"github.com/farmrun/farmrun/internal/task/child"
	"github.com/farmrun/farmrun/internal/task/folder"
	"github.com/farmrun/farmrun/internal/transport/mpi"
	"github.com/farmrun/farmrun/internal/value"
)

// defaultMaxOutput is the limit on stdout for a Spec that sets none.
const defaultMaxOutput = 16 << 20

// largeOutput is the stdout from which this process's own memory would blur the next attempt's figure.
const largeOutput = 2 << 20

const (
	outputText = "text"
	outputJSON = "json"
	outputNone = "none"

	lineParam    = "command"
	stdoutColumn = "stdout"
)

// A Command is the task.Runner of a Spec.
type Command struct {
	spec       Spec
	columns    []value.Column // the parameters
	system     *system
	plan       plan // empty under FromParam
	line       int  // the parameter that holds the line, under FromParam
	warnings   []string
	warned     map[string]bool // the job variables that warnings name
	buffer     []byte          // for each attempt's reads in turn
	scripts    map[lookup]bool
	lastOutput int // the bytes of stdout that the last attempt kept

	templates                            []template       // of Spec.Templates
	patterns                             []*regexp.Regexp // of Spec.Extract
	places                               *Places
	usesOut, usesScratch, usesCheckpoint bool
	usesRows                             bool
	alwaysLaunches                       bool // the command or a template names {_mpirun}
}

// New checks the command and works out how to run it. It starts no attempt and leaves no file.
func New(s Spec) (*Command, error) {
	s.Output = cmp.Or(s.Output, outputText)
	if s.Output != outputText && s.Output != outputJSON && s.Output != outputNone {
		return nil, fmt.Errorf("output is %q, and must be text, json or none", s.Output)
	}
	if s.MaxOutput <= 0 {
		s.MaxOutput = defaultMaxOutput
	}
	s.MaxOutput = min(s.MaxOutput, store.MaxTaskBytes)
	var err error
	s.Dir, err = filepath.Abs(s.Dir)
	if err != nil {
		return nil, err
	}
	_, launches := s.Launched("")
	if launches && s.Launcher == nil {
		return nil, errors.New("{_mpirun} is for a `command`, `commands` or a template, which run once for each task")
	} else if launches {
		s.fillLauncher()
	}
	c := &Command{spec: s, alwaysLaunches: launches, warned: map[string]bool{}, scripts: map[lookup]bool{}, system: newSystem(s.Dir, baseEnv(s.Env, s.Dir)), buffer: make([]byte, readBytes)}
	for _, name := range s.Params {
		c.columns = append(c.columns, value.Column{Name: name, Type: s.Types[name]})
	}
	if s.FromParam {
		c.line = slices.Index(s.Params, lineParam)
		if c.line < 0 {
			return nil, fmt.Errorf("there is no parameter %q to run", lineParam)
		}
		return c, c.planFolder()
	}
	scan, err := newScanner(s)
	if err != nil {
		return nil, err
	}
	if err := c.planSpec(s, scan); err != nil {
		return nil, err
	}
	c.warnings = scan.warnings
	return c, c.planFolder()
}

// baseEnv keeps the last entry of each name, since programs differ on which one counts.
func baseEnv(env []string, dir string) []string {
	if env == nil {
		env = os.Environ()
	}
	cmd := exec.Cmd{Env: append(slices.Clip(env), "PWD="+dir)}
	return slices.DeleteFunc(cmd.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains(taskVariables[:], name)
	})
}

// Warnings returns what looks like a mistake in the command, but may be meant.
func (c *Command) Warnings() []string { return c.warnings }

// UsesOut reports whether each task has a lasting folder.
func (c *Command) UsesOut() bool { return c.usesOut }

// Results returns the columns of the list that Run appends. Under output: json it appends a map,
// and none is known.
func (c *Command) Results() (columns []value.Column) {
	if c.spec.Output == outputJSON {
		return nil
	}
	if c.spec.Output == outputText {
		columns = append(columns, value.Column{Name: stdoutColumn, Type: value.Text})
	}
	for _, e := range c.spec.Extract {
		columns = append(columns, value.Column{Name: e.Column})
	}
	if c.usesOut {
		columns = append(columns, value.Column{Name: folder.Column, Type: value.Text})
	}
	return columns
}

// Close is part of task.Runner. A command holds no descriptor between attempts.
func (*Command) Close() error { return nil }

// An attempt is one run of the command.
type attempt struct {
	*task.Context
	list    value.Value   // of the parameters
	params  []value.Value // in the order of Spec.Params, and then a stage's input
	note    string        // of its plan
	folders folders
	process process
}

// Run makes one attempt and appends its result to dst. When t ends it stops the command and
// fails. Every error is a *task.Error, a *task.SetupError or task.ErrUnfinished, and no process of the attempt outlives the call.
func (c *Command) Run(t *task.Context, params value.Value, dst []byte) ([]byte, error) {
	if c.lastOutput > largeOutput {
		child.ForgetPeak()
	}
	a := newAttempt(t, params)
	defer func() {
		c.lastOutput = len(a.process.stdout)
		_ = folder.Remove(a.folders.leftovers()...) // no reason to fail a task; RemoveUnfinished tries again
		t.Track(0, nil)
	}()
	result, err := c.run(a, dst)
	if errors.As(err, new(*task.SetupError)) {
		return dst, err
	}
	if exit, _ := errors.AsType[exitError](err); a.folders.checkpoint != "" && syscall.WaitStatus(exit).ExitStatus() == exitUnfinished {
		return dst, task.ErrUnfinished
	}
	if err != nil {
		failed := a.process.failure(a.explain(err))
		failed.Failure.Out = c.keepFailed(a)
		return dst, failed
	}
	t.Usage.Stderr = a.process.tails[1].last(store.StderrBytes)
	return result, nil
}

func newAttempt(t *task.Context, params value.Value) *attempt {
	a := &attempt{Context: t, list: params}
	for _, item := range params.Items() {
		a.params = append(a.params, item)
	}
	return a
}

func (c *Command) workingFolder(a *attempt) string {
	if c.spec.moves() {
		return c.taskFolder(a)
	}
	return c.spec.Dir
}

func (c *Command) run(a *attempt, dst []byte) ([]byte, error) {
	if a.Err() != nil {
		return nil, stopped(a)
	}
	if expected := len(c.spec.Params) + c.spec.Upstream.inputs(); len(a.params) != expected {
		return nil, fmt.Errorf("the task has %d parameters, and the command expects %d", len(a.params), expected)
	}
	if err := c.checkResult(a); err != nil {
		return nil, err
	}
	if err := c.makeFolders(a); err != nil {
		return nil, err
	}
	argv, err := c.arguments(a)
	if err != nil {
		return nil, err
	}
	path, err := c.system.locate(argv[0])
	if err != nil {
		return nil, err
	}
	line := c.spec.Line
	if c.spec.FromParam {
		line = a.params[c.line].String()
	}
	a.process = process{path: path, argv: argv, env: c.environment(a), dir: c.workingFolder(a), buffer: c.buffer, stopFor: a.StopFor,
		maxOutput: c.spec.MaxOutput, discard: c.spec.Output == outputNone, forks: hasAmpersand(line) || c.launches(a), marked: a.folders.launcher}
	searches := c.newExtraction()
	if err := c.runProcess(a, searches[""]); err != nil {
		return nil, err
	}
	extracted, err := searches.values(c.spec.Extract, c.taskFolder(a))
	if err != nil {
		return nil, err
	}
	start := len(dst)
	dst, err = c.appendResult(dst, a.process.stdout, extracted, a.folders.place)
	if err == nil && c.usesRows { // its path differs with each attempt, and `wc -l` prints it
		dst = append(dst[:start], folder.Relocate(dst[start:], a.folders.rows, c.spec.Upstream.Stage+rowsExtension)...)
	}
	if err != nil || !c.usesOut {
		return dst, err
	}
	return append(dst[:start], folder.Relocate(dst[start:], a.folders.unpublished, a.folders.place)...), a.keepOut()
}

// runProcess hands the streams to all that want them. inStdout may be nil.
func (c *Command) runProcess(a *attempt, inStdout *search) (err error) {
	p := &a.process
	if inStdout != nil {
		p.copies[0] = append(p.copies[0], inStdout)
	}
	closeLogs := func() error { return nil }
	if c.spec.Logs {
		closeLogs, err = a.openLogs()
		if err != nil {
			return err
		}
	}
	if a.Terminal {
		p.useTerminal(c.spec.Output == outputJSON)
	}
	err = p.run(a, func(group int) { a.Track(group, a.folders.leftovers()) })
	if c.launches(a) { // the ranks need their memory at once, and the largest stands for each
		p.usage.Memory *= int64(c.spec.Launcher.Ranks)
	}
	a.Usage.Add(p.usage)
	if lost := errors.Join(p.copyErr, closeLogs()); err == nil && lost != nil {
		return fmt.Errorf("cannot write the task's logs: %w", lost)
	}
	return err
}

func stopped(ctx context.Context) error { return fmt.Errorf("stopped: %w", context.Cause(ctx)) }

func init() { task.Register(new(Spec)) }

// A Spec describes a campaign's command. It has one of Line, Args and FromParam.
type Spec struct {
	Line      string   // a shell line
	Args      []string // a program and its arguments
	FromParam bool     // the line is the parameter "command", and has no placeholders
	Pipefail  bool     // a pipeline fails when any of its commands does
	Output    string   // text (the default), json or none
	MaxOutput int64    // the most bytes of stdout
	Dir       string   // the config's folder
	Params    []string
	Types     map[string]value.Type // of each parameter's column
	Shared    map[string]string     // each name's path on this host
	Env       []string              // nil stands for this process's own
	Launcher  *Launcher             // for {_mpirun}; nil unless that is named

	Workdir    string // out or scratch; else the command runs in Dir
	Templates  []Template
	Inputs     []Input
	Out        string // the pattern of the folders' places
	Extract    []Extract
	Logs       bool
	PathParams []string // whose values are paths from Dir
	Upstream   Upstream
}

// Open prepares the command with a slot's environment, and its host's copies of the shared files.
func (s *Spec) Open(slot *task.SlotInfo) (task.Runner, error) {
	local := *s
	local.Env = slot.Env
	local.Shared = maps.Clone(s.Shared)
	for name := range local.Shared {
		path, err := slot.SharedPath(name)
		if err != nil {
			return nil, err
		}
		local.Shared[name] = path
	}
	// An MPI program that inherits the launcher's descriptors takes itself for one of our ranks.
	mpi.CloseOnExec()
	c, err := New(local)
	if err != nil || !c.usesScratch {
		return c, err
	}
	scratch, err := c.makeScratch() // a host that has none is best refused at once
	if err != nil {
		return nil, err
	}
	return c, os.Remove(scratch)
}

// Program returns how to start a command that stands for no one task, and so has no parameter.
func (s *Spec) Program(slot *task.SlotInfo) (*exec.Cmd, error) {
	opened, err := s.Open(slot)
	if err != nil {
		return nil, err
	}
	c := opened.(*Command)
	if c.plan.has(func(ph placeholder) bool { return ph.source != fromShared && ph.source != fromConfig }) {
		return nil, errors.New("the program starts once and serves many tasks, so its only placeholders are {_config} and those of shared files")
	}
	argv, err := c.arguments(new(attempt))
	if err != nil {
		return nil, err
	}
	path, err := c.system.locate(argv[0])
	return &exec.Cmd{Path: path, Args: argv, Env: slices.Clone(c.system.env), Dir: c.spec.Dir}, err
}
