package command

import (
	"errors"
	"fmt"
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/file"
	"github.com/farmrun/farmrun/internal/task"
)

// An exitError is the status of a command that did not succeed.
type exitError syscall.WaitStatus

func (e exitError) Error() string {
	status := syscall.WaitStatus(e)
	if status.Signaled() {
		return "killed by " + describe(status.Signal())
	}
	text := fmt.Sprintf("exit status %d", status.ExitStatus())
	switch code := status.ExitStatus(); {
	case code == 126:
		return text + ", which from a shell means that a program is not executable"
	case code == 127:
		return text + ", which from a shell means that a program was not found"
	case code > 128 && code < 128+16:
		return text + ", which from a shell means " + describe(syscall.Signal(code-128))
	}
	return text
}

func describe(s syscall.Signal) string {
	switch name := unix.SignalName(s); {
	case s == syscall.SIGKILL:
		return name + " (often for lack of memory)"
	case name != "":
		return fmt.Sprintf("%s (%v)", name, s)
	}
	return s.String()
}

func (p *process) startError(err error) error {
	remedy := ""
	_, dirErr := os.Stat(p.dir)
	switch {
	case dirErr != nil:
		return &task.SetupError{Err: fmt.Errorf("cannot enter the config's folder on this host: %w", dirErr)}
	case errors.Is(err, syscall.EAGAIN) || errors.Is(err, syscall.ENOMEM):
		return &task.SetupError{Err: fmt.Errorf("cannot start a command: %w; the host is short of memory, or of processes (`ulimit -u`)", err)}
	case errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE):
		return &task.SetupError{Err: fmt.Errorf("cannot start a command: %w", file.ExplainLimit(err, 0, 64))}
	case errors.Is(err, syscall.E2BIG):
		remedy = "; pass long values in a file"
	case errors.Is(err, syscall.EACCES):
		remedy = "; does it need chmod +x?"
	case errors.Is(err, syscall.ENOENT):
		remedy = "; if it is there, its #! line names a missing program or ends as on Windows"
	}
	return fmt.Errorf("cannot run %q: %w%s", p.argv[0], err, remedy)
}

// failure adds to an attempt's error how the program ended, and the end of what it printed.
func (p *process) failure(err error) *task.Error {
	e := &task.Error{Failure: event.Failure{Kind: event.FailError, Error: err.Error(), Stderr: p.printed(err)}}
	if exit, ok := errors.AsType[exitError](err); ok {
		status := syscall.WaitStatus(exit)
		e.Signal = task.SignalOf(status)
		e.Failure.Kind = event.FailExit
		if status.Signaled() {
			e.Failure.Kind = event.FailSignal
		}
	}
	return e
}

// printed returns the ends of both streams, which share the room: many programs complain on stdout.
func (p *process) printed(err error) string {
	const marks = 64
	stdout, stderr := &p.tails[0], &p.tails[1]
	if len(stdout.data) == 0 || errors.Is(err, errBinary) {
		return stderr.last(tailBytes)
	}
	room := tailBytes - marks
	out := stdout.last(max(room/2, room-len(stderr.data)))
	return event.JoinStreams(out, stderr.last(room-len(out)))
}
