// Package execsink is the exec sink, which feeds results to a command as JSON Lines.
package execsink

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

// Command returns the arguments of the sink's command, with the program's place first.
func Command(spec sink.Spec) ([]string, error) {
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

// Open is a sink.Opener. The command starts with the first result.
func Open(_ context.Context, spec sink.Spec) (sink.Sink, error) {
	argv, err := Command(spec)
	if err != nil {
		return nil, err
	}
	return &feeder{argv: argv, dir: spec.Path(".")}, nil
}

// A feeder is a store.Confirmer: a pipe does not tell what its reader has made safe, so
// only the command's exit with status 0 does.
type feeder struct {
	argv    []string
	dir     string
	process *process
}

// atomicWrite is PIPE_BUF on Linux. A kill cannot cut a write of that size, so the command
// is not left with half a line.
const atomicWrite = 4096

func (f *feeder) Write(ctx context.Context, batch sink.Batch) (err error) {
	if f.process == nil {
		if f.process, err = start(f.argv, f.dir); err != nil {
			return err
		}
	}
	defer context.AfterFunc(ctx, f.process.interrupt)()
	if err := f.feed(store.OpaquePage(batch).Get()); err != nil {
		p := f.process
		f.process = nil
		if err := p.stop(); err != nil {
			return err
		}
		return errors.New("the command stopped reading before the end of its input")
	}
	return nil
}

func (f *feeder) feed(page store.Page) error {
	lines := flat.NewLines(flat.JSONL, page.Table, flat.Options{Keys: true})
	var row store.Row
	var buf []byte
	for i := range page.Results {
		whole := len(buf)
		if buf = lines.Append(buf, page.Results[i].Fill(&row)); len(buf) > atomicWrite && whole > 0 {
			if _, err := f.process.input.Write(buf[:whole]); err != nil {
				return err
			}
			buf = append(buf[:0], buf[whole:]...)
		}
	}
	_, err := f.process.input.Write(buf)
	return err
}

func (f *feeder) Confirm(ctx context.Context) error {
	p := f.process
	if f.process = nil; p == nil {
		return nil
	}
	return p.finish(ctx)
}

// Close ends a command that was not confirmed. Its results come again in the next run.
func (f *feeder) Close() error {
	if f.process != nil {
		_ = f.process.stop()
	}
	return nil
}
