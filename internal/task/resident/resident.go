package resident

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/farmrun/farmrun/internal/clock"
	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/task"
	"github.com/farmrun/farmrun/internal/task/command"
	"github.com/farmrun/farmrun/internal/value"
)

func init() { task.Register(new(Spec)) }

// A Spec is a program that reads a task a line, and writes an answer a line.
type Spec struct {
	Program command.Spec // with no parameter
	Params  []value.Column
}

// StallHint is part of task.Hinter.
func (*Spec) StallHint() string {
	return "a resident program must write one line to $FARM_TASK_OUTPUT for each task, and flush it; is the flush missing?"
}

// Open is part of task.Spec.
func (s *Spec) Open(slot *task.SlotInfo) (task.Runner, error) {
	return &runner{spec: s, slot: slot}, nil
}

type runner struct {
	spec    *Spec
	slot    *task.SlotInfo
	process *Process
	line    []byte
	begun   bool // the program has the space that begins a line, and not yet the rest
}

// Start returns once the program reads its input, which it learns from a space that the first
// line then begins with.
func (r *runner) Start(ctx context.Context) (err error) {
	if r.process.Running() {
		return nil
	}
	r.process.Close()
	cmd, err := r.spec.Program.Program(r.slot)
	if err != nil {
		return err
	}
	r.process, err = NewProcess(r.slot)
	if err != nil {
		return err
	}
	p := r.process
	cmd.Env = append(cmd.Env, "FARM_TASK_INPUT="+filepath.Join(p.Dir, inputPipe), "FARM_TASK_OUTPUT="+filepath.Join(p.Dir, outputPipe))
	if err := errors.Join(p.Send([]byte{' '}), p.Start(cmd)); err != nil {
		return err
	}
	defer p.EndWith(ctx)()
	r.begun = true
	if !p.awaitRead() {
		return fmt.Errorf("the resident program ended before it read $FARM_TASK_INPUT: %w", p.End())
	}
	return nil
}

// Run is part of task.Runner.
func (r *runner) Run(c *task.Context, params value.Value, dst []byte) ([]byte, error) {
	p := r.process
	defer p.EndWith(c)()
	if err := r.beginLine(); err != nil {
		return dst, err
	}
	r.line = r.appendTask(r.line[:0], c, params)
	sent := len(r.line)
	err := p.Send(r.line)
	if err == nil {
		err = r.readLine()
	}
	if err != nil {
		return dst, p.Blame(err, sent)
	}
	a, err := parseAnswer(r.line, c.ID)
	if err == nil && (clock.Readable(p.input, 0) || r.hasMore()) {
		err = errors.New("the program wrote more than one line for the task")
	}
	if err != nil {
		_ = p.End() // or its next line might be taken for the next task's answer
		return dst, fmt.Errorf(`%w; to each task it must write one line such as {"result": {"x": 1}} or {"error": "why"}, `+
			"and anything else to stdout or stderr. The line was: %.200s", err, bytes.TrimSpace(r.line))
	}
	if a.err != nil {
		return dst, a.err
	}
	return task.AppendColumns(dst, a.result, "")
}

func (r *runner) appendTask(line []byte, c *task.Context, params value.Value) []byte {
	line = task.AppendParamsJSON(append(c.ID.AppendString(append(line, `{"id":"`...)), `","params":`...), r.spec.Params, params)
	return fmt.Appendf(line, `,"seed":%d,"replicate":%d,"attempt":%d}`+"\n", c.ShortSeed(), c.Replicate, c.Attempt)
}

// readLine reads the next line that is not blank.
func (r *runner) readLine() error {
	for r.line = r.line[:0]; len(r.line) <= store.MaxTaskBytes; {
		part, err := r.process.Answers.ReadSlice('\n')
		r.line = append(r.line, part...)
		switch {
		case errors.Is(err, bufio.ErrBufferFull):
		case err != nil || len(bytes.TrimSpace(r.line)) > 0:
			return err
		}
	}
	_ = r.process.End()
	return task.Permanent(fmt.Errorf("the answer is over the limit of %d MiB; write the data to a file and return its path", store.MaxTaskBytes>>20))
}

// beginLine makes sure that no line of an earlier task can be taken for the next one's answer. Once
// the program has read a space, it has written all that it will for those.
func (r *runner) beginLine() error {
	p := r.process
	if !r.begun && p.Send([]byte{' '}) == nil {
		p.awaitRead()
	}
	r.begun = false
	if !r.hasMore() {
		return nil
	}
	_ = p.End()
	err := errors.New("the resident program wrote more than one line for a task, of which the first was taken; it must write one")
	fmt.Fprintln(os.Stderr, "farmrun:", err) // a fault of the set-up is shown only if it lasts
	return &task.SetupError{Err: err}
}

// hasMore reports whether the program has written more than white space.
func (r *runner) hasMore() bool {
	p := r.process
	for p.Answers.Buffered() > 0 || clock.Readable(p.output, 0) {
		if b, _ := p.Answers.ReadByte(); b > ' ' {
			return true
		}
	}
	return false
}

// Close is part of task.Runner.
func (r *runner) Close() error {
	if r.begun && r.process.Running() { // it would take that space for a last line
		_ = r.process.End()
	}
	r.process.Close()
	return nil
}

// An answer is a task's result, or its failure.
type answer struct {
	result value.Value
	err    error
}

// noErrors are what languages write for "none", beside a result.
var noErrors = []string{"", "false", "{}", "[]"}

// parseAnswer fails for a line that is no answer to the task.
func parseAnswer(line []byte, id value.ID) (a answer, err error) {
	object, rest, err := value.ParseResult(nil, line)
	if err != nil {
		return a, fmt.Errorf("the program's answer is %w", err)
	}
	entries := map[string]value.Value{}
	for key, item := range value.Value(object).Entries() {
		entries[string(key)] = item
	}
	switch {
	case len(rest) > 0:
		return a, errors.New("the program's answer goes on after its JSON")
	case entries["id"] != nil && entries["id"].String() != id.String():
		return a, errors.New("the program's answer has the id of another task")
	case entries["error"].Kind() != value.KindNull && (entries["result"] == nil || !slices.Contains(noErrors, entries["error"].String())):
		a.err = errors.New(entries["error"].String())
		if entries["permanent"].Bool() {
			a.err = task.Permanent(a.err)
		}
	case entries["result"] == nil:
		return a, errors.New(`the program's answer is not an object with "result" or "error"`)
	}
	a.result = entries["result"]
	return a, nil
}
