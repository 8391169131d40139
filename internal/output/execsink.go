package output

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"github.com/farmrun/farmrun/internal/clock"
	"github.com/farmrun/farmrun/internal/output/flat"
	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/transport/mpi"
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

// An execSink sends results to a command as JSON Lines. It is a store.Confirmer: a pipe does not tell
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

const shell = "/bin/sh"

// guardScript leads the command's process group, and kills it once its own input ends, which
// happens however this process dies. Unlike Pdeathsig it reaches a whole pipeline.
// The pause lets the command finish the lines that it has been given.
const guardScript = `trap '' HUP INT TERM; read _; sleep "$0"; kill -s KILL 0`

func drainTime() time.Duration { return clock.Kill / 4 }

// A process is a running command with its guard.
type process struct {
	input *os.File
	guard *exec.Cmd
	ended chan struct{}
	err   error // the command's, once ended is closed
}

func startProcess(argv []string, dir string) (*process, error) {
	p := &process{ended: make(chan struct{})}
	p.guard = exec.Command(shell, "-c", guardScript, fmt.Sprintf("%.3f", drainTime().Seconds()))
	p.guard.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if _, err := p.guard.StdinPipe(); err != nil { // the Cmd holds it open until Wait
		return nil, err
	}
	if err := p.guard.Start(); err != nil {
		return nil, err
	}
	stdin, input, err := os.Pipe()
	if err != nil {
		p.killGroup()
		return nil, err
	}
	defer stdin.Close()
	p.input = input
	cmd := exec.Command(argv[0], argv[1:]...)
	// The run's stdout carries its summary, so the command's goes to stderr.
	cmd.Dir, cmd.Stdin, cmd.Stdout, cmd.Stderr = dir, stdin, os.Stderr, os.Stderr
	cmd.Env = mpi.CleanEnv(cmd.Environ())
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: p.guard.Process.Pid}
	if err := cmd.Start(); err != nil {
		p.killGroup()
		_ = input.Close()
		return nil, err
	}
	go func() {
		defer close(p.ended)
		if err := cmd.Wait(); err != nil {
			p.err = fmt.Errorf("the command ended with %w", err)
		}
		p.interrupt() // a child that it left behind may hold the pipe open
	}()
	return p, nil
}

// interrupt makes writes to the command fail, also one that is waiting.
func (p *process) interrupt() { _ = p.input.SetWriteDeadline(time.Unix(0, 1)) }

// killGroup is safe from a reused process id, since the guard is not reaped until here.
func (p *process) killGroup() {
	_ = syscall.Kill(-p.guard.Process.Pid, syscall.SIGKILL)
	_ = p.guard.Wait()
}

// finish ends the command's input and waits for it, until ctx ends.
func (p *process) finish(ctx context.Context) error {
	_ = p.input.Close()
	defer p.killGroup()
	select {
	case <-p.ended:
		return p.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// stop gives the command a moment to end, and returns its own error if it has one.
func (p *process) stop() error {
	ctx, cancel := context.WithTimeout(context.Background(), drainTime())
	defer cancel()
	if err := p.finish(ctx); ctx.Err() == nil {
		return err
	}
	return nil
}
