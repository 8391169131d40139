package output

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/farmrun/farmrun/internal/clock"
	"github.com/farmrun/farmrun/internal/transport/mpi"
)

const shell = "/bin/sh"

// guardScript leads the command's process group, and kills it once its own input ends, which
// happens however this process dies. Unlike Pdeathsig it reaches a whole pipeline.
// The pause lets the command finish the lines that it has been given.
const guardScript = `trap '' HUP INT TERM; read _; sleep "$0"; kill -s KILL 0`

func drainTime() time.Duration { return clock.Kill / 4 }

// A process is a running command with its guard.
type process struct {
	input      *os.File
	guard      *exec.Cmd
	guardInput io.Closer
	ended      chan struct{}
	err        error // the command's, once ended is closed
}

func startProcess(argv []string, dir string) (*process, error) {
	p := &process{ended: make(chan struct{})}
	p.guard = exec.Command(shell, "-c", guardScript, fmt.Sprintf("%.3f", drainTime().Seconds()))
	p.guard.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	guardInput, err := p.guard.StdinPipe()
	if err != nil {
		return nil, err
	}
	p.guardInput = guardInput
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
	_ = p.guardInput.Close()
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
