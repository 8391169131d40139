package command

import (
	"errors"
	"fmt"
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/farmrun/farmrun/internal/event"
)

// An exitError is the status of a command that did not succeed.
type exitError syscall.WaitStatus

func (e exitError) kind() event.FailureKind {
	if syscall.WaitStatus(e).Signaled() {
		return event.FailSignal
	}
	return event.FailExit
}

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

func startError(j *job, err error) error {
	remedy := ""
	switch _, dirErr := os.Stat(j.dir); {
	case dirErr != nil:
		return fmt.Errorf("cannot enter the config's folder on this host: %w", dirErr)
	case errors.Is(err, syscall.E2BIG):
		remedy = "; pass long values in a file"
	case errors.Is(err, syscall.EACCES):
		remedy = "; does it need chmod +x?"
	case errors.Is(err, syscall.ENOENT):
		remedy = "; if it is there, its #! line names a missing program or ends as on Windows"
	}
	return fmt.Errorf("cannot run %q: %w%s", j.argv[0], err, remedy)
}

// Abandon kills the processes of an attempt whose own process has died, and removes its
// folders. The arguments are those of Attempt.Started.
func Abandon(pgid int, leftovers []string) (err error) {
	if pgid > 1 {
		newFamily(pgid).signal(syscall.SIGKILL)
	}
	for _, path := range leftovers {
		err = errors.Join(err, removeTree(path))
	}
	return err
}
