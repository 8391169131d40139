package output

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"

	"github.com/farmrun/farmrun/internal/output/flat"
	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/sink"
)

// execCommand returns the arguments of the sink's command, with the program's path first.
func execCommand(spec sink.Spec) ([]string, error) {
	var kind struct {
		Command any `json:"command"`
	}
	if err := spec.Decode(&kind); err != nil {
		return nil, err
	}
	if line, ok := kind.Command.(string); ok && strings.TrimSpace(line) != "" {
		return []string{shell, "-c", line}, nil
	}
	var list struct {
		Command []string `json:"command"`
	}
	if _, ok := kind.Command.([]any); !ok || spec.Decode(&list) != nil || len(list.Command) == 0 {
		return nil, errors.New(`"command" must be a shell line, or a list of a program and its arguments`)
	}
	program := list.Command[0]
	if strings.Contains(program, "/") {
		program = spec.Path(program)
	}
	program, err := exec.LookPath(program)
	if err != nil {
		return nil, fmt.Errorf("cannot run the command: %w", err)
	}
	return append([]string{program}, list.Command[1:]...), nil
}

// openExec opens the exec sink. Its command starts with the first result.
func openExec(_ context.Context, spec sink.Spec) (sink.Sink, error) {
	argv, err := execCommand(spec)
	if err != nil {
		return nil, err
	}
	return &execSink{argv: argv, dir: spec.Path(".")}, nil
}

// A execSink sends results to a command as JSON Lines. It is a store.Confirmer: a pipe does not tell
// what its reader has made safe, so only the command's exit with status 0 does.
type execSink struct {
	argv    []string
	dir     string
	process *process
}

// atomicWrite is PIPE_BUF on Linux. A kill cannot cut a write of that size, so the command
// is not left with half a line.
const atomicWrite = 4096

func (s *execSink) Write(ctx context.Context, batch sink.Batch) (err error) {
	if s.process == nil {
		s.process, err = startProcess(s.argv, s.dir)
		if err != nil {
			return err
		}
	}
	defer context.AfterFunc(ctx, s.process.interrupt)()
	if err := s.feed(store.OpaquePage(batch).Get()); err != nil {
		p := s.process
		s.process = nil
		if err := p.stop(); err != nil {
			return err
		}
		return errors.New("the command stopped reading before the end of its input")
	}
	return nil
}

func (s *execSink) feed(page store.Page) error {
	out := flat.NewWriter(s.process.input, flat.JSONL, page.Table, flat.Options{Keys: true, MaxWrite: atomicWrite})
	var row store.Row
	for i := range page.Results {
		if err := out.Write(page.Results[i].Fill(&row)); err != nil {
			return err
		}
	}
	return out.Close()
}

func (s *execSink) Confirm(ctx context.Context) error {
	p := s.process
	s.process = nil
	if p == nil {
		return nil
	}
	return p.finish(ctx)
}

// Close ends a command that was not confirmed. Its results come again in the next run.
func (s *execSink) Close() error {
	if s.process != nil {
		_ = s.process.stop()
	}
	return nil
}
