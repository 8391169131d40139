// Package child starts the programs of tasks apart from their slot, and ends them with all that
// they have started.
package child

import (
	"syscall"
	"time"
)

const (
	// Linger is how long a filter such as >(tee log) may go on writing after a program has
	// ended, and then how long what is left has between SIGTERM and SIGKILL.
	Linger = 200 * time.Millisecond
	// PollInterval is the time between looks at processes that are not our children.
	PollInterval = 10 * time.Millisecond
)

// Mark returns the variable by which the processes of the attempt that owns a folder can be found.
func Mark(folder string) string { return "FARMRUN_ATTEMPT=" + folder }

// End sends all members a signal, and kills those that outlive the grace. It spends the time
// between its looks at them in pause.
func (f *Family) End(first syscall.Signal, grace time.Duration, pause func(time.Duration)) {
	for _, signal := range [...]syscall.Signal{first, syscall.SIGKILL} {
		for deadline := time.Now().Add(grace); f.Signal(signal) && time.Now().Before(deadline); {
			pause(PollInterval)
			if signal != syscall.SIGKILL {
				signal = 0 // a second one means "hurry" to mpirun, which then leaves its files
			}
		}
		grace = Linger
	}
}

// Pipe makes a pipe that no child inherits by accident.
func Pipe() (ends [2]int, err error) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	err = syscall.Pipe(ends[:])
	if err == nil {
		syscall.CloseOnExec(ends[0])
		syscall.CloseOnExec(ends[1])
	}
	return ends, err
}

// Close closes descriptors.
func Close(fds ...int) {
	for _, fd := range fds {
		_ = syscall.Close(fd)
	}
}
