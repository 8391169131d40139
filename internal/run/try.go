package run

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/farmrun/farmrun/internal/campaign"
	"github.com/farmrun/farmrun/internal/config"
	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/task"
	"github.com/farmrun/farmrun/internal/task/command"
	"github.com/farmrun/farmrun/internal/task/folder"
	"github.com/farmrun/farmrun/internal/ui/console"
	"github.com/farmrun/farmrun/internal/value"
)

// A TryRequest is `farmrun try`. A program gets it in its role, since stdin is the task's.
type TryRequest struct {
	Request
	Where []string
	Print bool
}

// TryLine returns the command that tries a task of the request's campaign.
func (r *Request) TryLine() string {
	words := []string{"farmrun", "try", r.Config}
	if r.Stage != "" {
		words = append(words, "--stage", r.Stage)
	}
	for _, set := range r.Overrides.Set {
		if set == withoutPassword(set) {
			words = append(words, "--set", set)
		}
	}
	if r.Overrides.Store != "" {
		words = append(words, "--store", config.RedactStore(r.Overrides.Store))
	}
	return command.Quote(words...)
}

// Try runs one task in the foreground, and returns the exit code.
func Try(r TryRequest) int {
	cfg, err := config.Load(r.Config, r.Overrides)
	if err == nil {
		r.Stage = cmp.Or(r.Stage, cfg.Parts()[0].Stage)
	}
	role, _ := json.Marshal(r) // of text and numbers
	cfg, err = r.LoadStage()
	if err != nil {
		return Refuse(err)
	}
	binary, err := newSupervisor(false).prepare(cfg, true)
	if err != nil {
		return Refuse(err)
	}
	if withProgram(cfg).Program == "" {
		return tryTask(new(campaign.Program), r)
	}
	err = syscall.Exec(binary, []string{binary}, append(os.Environ(), roleEnv(roleTry+string(role))...))
	return Refuse(fmt.Errorf("cannot run %s: %w", binary, err))
}

func tryTask(program *campaign.Program, r TryRequest) int {
	conditions, err := store.ParseWhere(r.Where...)
	if err != nil {
		return Refuse(err)
	}
	cfg, err := r.LoadStage()
	if err != nil {
		return Refuse(err)
	}
	p, err := campaign.NewPlan(cfg, program)
	if err != nil {
		return Refuse(err)
	}
	defer p.Close()
	found, err := p.FindTrial(context.Background(), conditions)
	if err != nil {
		return Refuse(err)
	}
	t := &trial{Plan: p, Trial: found, slot: p.LocalSlot()}
	t.slot.Terminal, t.slot.Folders.Trial = true, true
	if t.slot.Getenv("OMP_NUM_THREADS") == "" {
		t.slot.Env = append(t.slot.Env, "OMP_NUM_THREADS="+strconv.Itoa(cfg.CPUs))
	}
	if err := task.CheckCores(cfg.Size, 1); err != nil && !r.Print {
		return Refuse(err)
	}
	t.runner, err = p.Spec.Open(t.slot)
	if err == nil && r.Print {
		err = t.print()
	}
	if err != nil {
		return Refuse(err)
	} else if r.Print {
		return event.ExitDone
	}
	return t.run()
}

// A trial is one task on the terminal.
type trial struct {
	*campaign.Plan
	*campaign.Trial
	slot   *task.SlotInfo
	runner task.Runner
}

func tell(format string, args ...any) {
	fmt.Fprintln(os.Stderr, "farmrun:", console.Printable(strings.TrimSpace(fmt.Sprintf(format, args...))))
}

func (t *trial) context() *task.Context {
	return &task.Context{Context: context.Background(), SlotInfo: t.slot, ID: t.ID, Replicate: t.Replicate, Attempt: 1, Function: t.Function}
}

func (t *trial) describe() string {
	params := t.Trial.Params.String()
	if !t.Driven() {
		params = string(task.AppendParamsJSON(nil, t.Sweep.Columns(), t.Trial.Params))
	}
	return fmt.Sprintf("%s, replicate %d, _id %s", params, t.Replicate, t.ID)
}

func (t *trial) print() error {
	if c, ok := t.runner.(*command.Command); ok {
		return c.Show(os.Stdout, t.context(), t.Trial.Params)
	}
	_, err := fmt.Println(t.Signatures[t.Function].Function, t.describe())
	return err
}

func (t *trial) run() int {
	defer t.slot.Folders.RemoveEmpty()
	defer t.runner.Close()
	if err := errors.Join(folder.Remove(t.slot.Folders.Root()), os.Chdir(t.Dir)); err != nil {
		return Refuse(err)
	}
	tell("trying %s", t.describe())
	if t.Config.Program == "" { // Ctrl-C is for the task's own process, which may be a debugger
		signal.Notify(make(chan os.Signal, 1), os.Interrupt)
	}
	if starter, ok := t.runner.(task.Starter); ok {
		if err := starter.Start(context.Background()); err != nil {
			return Refuse(err)
		}
	}
	if t.Timeout > 0 {
		defer time.AfterFunc(t.Timeout, func() { tell("a run would end the task now, at its timeout of %v", t.Timeout) }).Stop()
	}
	result, err := t.attempt()
	if known, ok := errors.AsType[*task.Error](err); ok {
		if t.Python.Name != "" { // its traceback; a command's output has been seen
			fmt.Fprint(os.Stderr, console.Printable(known.Failure.Stderr))
		}
		t.tellFolder(known.Failure.Out)
	}
	if err != nil {
		tell("the task failed: %v", err)
		return event.ExitFailed
	}
	t.tellResult(result)
	return event.ExitDone
}

// attempt goes on for as long as the task asks to, and gets further.
func (t *trial) attempt() (result value.Value, err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("panic: %v\n%s", p, debug.Stack())
		}
	}()
	for last := uint64(0); ; {
		result, err = t.runner.Run(t.context(), t.Trial.Params, nil)
		digest := folder.Digest(t.slot.Folders.Checkpoint(t.ID))
		if !errors.Is(err, task.ErrUnfinished) || digest == last {
			return result, err
		}
		last = digest
	}
}

func (t *trial) tellFolder(place string) {
	if place != "" {
		tell("its files are in %s, until the next try", t.Show(t.slot.Folders.Path(place)))
	}
}

func (t *trial) tellResult(result value.Value) {
	columns := map[string]value.Value{}
	for key, item := range result.Entries() {
		columns[string(key)] = item
	}
	for i, item := range result.Items() {
		columns[t.Signatures[t.Function].Results[i].Name] = item
	}
	if columns[folder.Column] != nil {
		t.tellFolder(t.slot.Folders.Unpublished(t.slot.Rank, t.ID))
	}
	delete(columns, folder.Column)
	if t.RunsCommands() && t.Output == "text" {
		delete(columns, "stdout") // it has been seen
	}
	if len(columns) > 0 {
		fmt.Printf("%s\n", value.Value(value.AppendEntries(nil, columns)).AppendJSON(nil))
	}
	tell("the task succeeded; nothing was stored")
}
