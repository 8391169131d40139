// Package python runs a Python function as a resident process. The other end is the module in the
// folder python at the top of the repository.
//
// Both ends write frames, with numbers in little-endian order. A task is the size of its parameters
// (4 bytes), its identity (16), the seed of its random streams (16), its replicate (8), short seed
// (4), attempt (4) and From (8), and then the parameters as a list. An answer is the size of its value (4), a
// status (1), a bit for each folder that the task has made (1), and the value: a map of columns, or
// a list of an error and its traceback. The first answer, with no task, says that the import is over;
// for a check, its value lists the user's files.
package python

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/task"
	"github.com/farmrun/farmrun/internal/task/command"
	"github.com/farmrun/farmrun/internal/task/folder"
	"github.com/farmrun/farmrun/internal/task/resident"
	"github.com/farmrun/farmrun/internal/value"
)

// The statuses of an answer.
const (
	done = iota
	failed
	failedForGood
	unfinished
	setupFault
)

// The folders that a task can make.
const (
	madeOut = 1 << iota
	madeScratch
)

const answerHeader = 6

var le = binary.LittleEndian

func init() { task.Register(new(Spec)) }

// A Spec is a function in a Python module.
type Spec struct {
	Interpreter      command.Spec // with no parameter
	Module, Function string       // FILE.py or package.module, and a name in it
	Params           []value.Column
	Inherited        int    // so many of the first need no argument
	Out              string // the pattern of the folders' places
}

// Open is part of task.Spec.
func (s *Spec) Open(slot *task.SlotInfo) (task.Runner, error) { return s.open(slot) }

func (s *Spec) open(slot *task.SlotInfo) (r *runner, err error) {
	r = &runner{spec: s, slot: slot, scratch: folder.ScratchName(slot.Folders.Dir, slot.Getenv("TMPDIR"))}
	for _, param := range s.Params {
		r.names = append(r.names, param.Name)
	}
	r.places, err = command.NewPlaces(s.Out, r.names)
	return r, err
}

// Check imports the function, and returns the user's own files that it imports, at once or later.
func (s *Spec) Check(ctx context.Context, slot *task.SlotInfo) (imports []string, err error) {
	r, err := s.open(slot)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	r.checking = true
	err = r.Start(ctx)
	for _, name := range r.imports.Items() {
		imports = append(imports, name.String())
	}
	return imports, err
}

type runner struct {
	spec    *Spec
	slot    *task.SlotInfo
	process *resident.Process
	scratch string
	frame   []byte
	names   []string // of the parameters
	places  *command.Places

	checking bool
	imports  value.Value // a list, if checking
}

// Start returns once the interpreter has imported the function, and found that it fits the parameters.
func (r *runner) Start(ctx context.Context) (err error) {
	if r.process.Running() {
		return nil
	}
	r.process.Close()
	r.process, err = r.startInterpreter()
	if err != nil {
		return err
	}
	defer r.process.EndWith(ctx)()
	status, _, body, err := r.readAnswer(nil)
	if err != nil {
		return fmt.Errorf("%s ended before it had imported %s: %w\n%s", r.spec.Interpreter.Args[0], r.spec.Module, err, r.stack())
	}
	if status != done {
		return errors.New(failureIn(body).Error)
	}
	r.imports = body
	return nil
}

// Run is part of task.Runner.
func (r *runner) Run(c *task.Context, params value.Value, dst []byte) (out []byte, err error) {
	defer r.process.EndWith(c)()
	r.frame = r.appendTask(r.frame[:0], c, params)
	var status, made byte
	err = r.process.Send(r.frame)
	if err == nil {
		status, made, out, err = r.readAnswer(dst)
	}
	if err != nil {
		made = madeOut | madeScratch
		if ended, ok := errors.AsType[*task.Error](err); ok {
			ended.Failure.Stderr = r.stack()
			ended.Failure.Error += r.lastOwnLine(ended.Failure.Stderr)
		}
		err = r.process.Blame(err, len(r.frame))
	} else if status != done {
		err = errorOf(status, failureIn(out[len(dst):]))
	}
	if made&madeScratch != 0 {
		_ = folder.Remove(r.scratch) // no reason to fail a task
	}
	if made&madeOut != 0 {
		return r.settleOut(c, params, dst, out, err)
	}
	return out, err
}

// settleOut keeps the task's folder, and names it in the result or the failure.
func (r *runner) settleOut(c *task.Context, params value.Value, dst, out []byte, err error) ([]byte, error) {
	var place string
	if err == nil {
		place, err = r.places.Of(c, params)
	}
	if err == nil {
		result := folder.Relocate(slices.Clone(out[len(dst):]), c.Folders.Unpublished(c.Rank, c.ID), place)
		out, err = task.AppendColumns(dst, result, place)
	}
	if err == nil {
		err = c.Folders.Keep(c.Rank, c.ID)
	}
	if failed, ok := errors.AsType[*task.Error](err); ok && !c.Stopped() {
		failed.Failure.Out = c.Folders.KeepFailed(c.Rank, c.ID)
	} else if err != nil {
		_ = folder.Remove(c.Folders.Unpublished(c.Rank, c.ID)) // the master tries again at the run's end
	}
	return out, err
}

func (r *runner) appendTask(frame []byte, c *task.Context, params value.Value) []byte {
	stream := c.ID.Rand(c.Seed)
	short := stream.Int32() // as ShortSeed gives it
	frame = append(append(frame, 0, 0, 0, 0), c.ID[:]...)
	frame = le.AppendUint64(le.AppendUint64(le.AppendUint64(frame, stream.Uint64()), stream.Uint64()), uint64(c.Replicate))
	frame = le.AppendUint32(le.AppendUint32(frame, uint32(short)), uint32(c.Attempt))
	frame = le.AppendUint64(frame, uint64(c.From))
	header := len(frame)
	frame = value.AppendList(frame, params.Len())
	for i, item := range params.Items() {
		frame = value.AppendValue(frame, item.AsTaskGets(r.spec.Params[i].Type))
	}
	le.PutUint32(frame, uint32(len(frame)-header))
	return frame
}

// readAnswer appends the answer's value to dst.
func (r *runner) readAnswer(dst []byte) (status, made byte, out []byte, err error) {
	answers := r.process.Answers
	header, err := answers.Peek(answerHeader)
	if err != nil {
		return 0, 0, dst, err
	}
	size := int(le.Uint32(header))
	status, made = header[4], header[5]
	if size > store.MaxTaskBytes {
		_ = r.process.End()
		return 0, 0, dst, task.Permanent(fmt.Errorf("the result is over the limit of %d MiB; write the data to a file in farmrun.task().out", store.MaxTaskBytes>>20))
	}
	_, _ = answers.Discard(answerHeader) // they are in the buffer
	out = slices.Grow(dst, size)[:len(dst)+size]
	if _, err := io.ReadFull(answers, out[len(dst):]); err != nil {
		return 0, 0, dst, err
	}
	if _, rest, err := value.Next(out[len(dst):]); size > 0 && (err != nil || len(rest) > 0) {
		_ = r.process.End()
		return 0, 0, dst, errors.New("the interpreter's answer is garbled; did the task change its result from another thread?")
	}
	return status, made, out, nil
}

func failureIn(body value.Value) event.Failure {
	message, rest, _ := value.Next(body.Body())
	return event.Failure{Kind: event.FailError, Error: message.String(), Stderr: value.Value(rest).String()}
}

func errorOf(status byte, failure event.Failure) error {
	switch status {
	case failedForGood:
		return task.Permanent(&task.Error{Failure: failure})
	case unfinished:
		return task.ErrUnfinished
	case setupFault:
		return &task.SetupError{Err: errors.New(failure.Error)}
	}
	return &task.Error{Failure: failure}
}

// stack returns where the interpreter was when a signal ended it, without farmrun's own frames.
func (r *runner) stack() string {
	text, _ := os.ReadFile(filepath.Join(r.process.Dir, "stack")) // it may not have got as far as making one
	own := filepath.Base(r.process.Dir)
	return strings.Join(slices.DeleteFunc(strings.SplitAfter(string(text), "\n"), func(line string) bool {
		return strings.Contains(line, own) || strings.Contains(line, `File "<frozen `) || strings.Contains(line, "/runpy.py")
	}), "")
}

var stackLine = regexp.MustCompile(`(?m)^  File "(.*)", line (\d+) in `)

// lastOwnLine returns the innermost line of a stack that lies in the config's folder, to follow an error.
func (r *runner) lastOwnLine(stack string) string {
	for _, frame := range stackLine.FindAllStringSubmatch(stack, -1) {
		if name, own := strings.CutPrefix(frame[1], r.slot.Folders.Dir+"/"); own && !strings.Contains(name, "-packages") {
			return fmt.Sprintf(" (%s:%s)", name, frame[2])
		}
	}
	return ""
}

// Close is part of task.Runner.
func (r *runner) Close() error {
	r.process.Close()
	return nil
}
