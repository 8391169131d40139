package task

import (
	"errors"
	"fmt"
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/file"
)

// SignalOf returns the signal that ended a process, or 0. A shell reports such an end of its
// child as 128 plus the signal's number.
func SignalOf(status syscall.WaitStatus) syscall.Signal {
	switch {
	case status.Signaled():
		return status.Signal()
	case status.ExitStatus() > 128:
		return syscall.Signal(status.ExitStatus() - 128)
	}
	return 0
}

// ExitError returns the failure of an attempt whose program has ended with this status.
func ExitError(status syscall.WaitStatus) *Error {
	e := &Error{Failure: event.Failure{Kind: event.FailExit, Error: describeExit(status)}, Signal: SignalOf(status)}
	if status.Signaled() {
		e.Failure.Kind = event.FailSignal
	}
	return e
}

func describeExit(status syscall.WaitStatus) string {
	if status.Signaled() {
		return "killed by " + describeSignal(status.Signal())
	}
	text := fmt.Sprintf("exit status %d", status.ExitStatus())
	switch code := status.ExitStatus(); {
	case code == 126:
		return text + ", which from a shell means that a program is not executable"
	case code == 127:
		return text + ", which from a shell means that a program was not found"
	case code > 128 && code < 128+16:
		return text + ", which from a shell means " + describeSignal(syscall.Signal(code-128))
	}
	return text
}

func describeSignal(s syscall.Signal) string {
	switch name := unix.SignalName(s); {
	case s == syscall.SIGKILL:
		return name + " (often for lack of memory)"
	case name != "":
		return fmt.Sprintf("%s (%v)", name, s)
	}
	return s.String()
}

// StartError explains why a program could not be started in dir.
func StartError(program, dir string, err error) error {
	remedy := ""
	_, dirErr := os.Stat(dir)
	switch {
	case dirErr != nil:
		return &SetupError{Err: fmt.Errorf("cannot enter the config's folder on this host: %w", dirErr)}
	case errors.Is(err, syscall.EAGAIN) || errors.Is(err, syscall.ENOMEM):
		return &SetupError{Err: fmt.Errorf("cannot start a command: %w; the host is short of memory, or of processes (`ulimit -u`)", err)}
	case errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE):
		return &SetupError{Err: fmt.Errorf("cannot start a command: %w", file.ExplainLimit(err, 0, 64))}
	case errors.Is(err, syscall.E2BIG):
		remedy = "; pass long values in a file"
	case errors.Is(err, syscall.EACCES):
		remedy = "; does it need chmod +x?"
	case errors.Is(err, syscall.ENOENT):
		remedy = "; if it is there, its #! line names a missing program or ends as on Windows"
	}
	return fmt.Errorf("cannot run %q: %w%s", program, err, remedy)
}
