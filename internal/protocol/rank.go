package protocol

import (
	"io"
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/farmrun/farmrun/internal/clock"
	"github.com/farmrun/farmrun/internal/task"
	"github.com/farmrun/farmrun/internal/transport"
)

// A Rank is what a master or a worker is given by the process in which it runs.
type Rank struct {
	Endpoint  *transport.Endpoint
	Waker     *clock.Waker // wakes the rank's thread
	Host      string
	Functions []*task.Function
	Stderr    io.Writer
	Signals   <-chan os.Signal // those of StopSignals that reach the process; may be nil
	Abort     <-chan struct{}  // ends a worker whose master is in the same process; may be nil
}

// StopSignals ask a run to stop cleanly.
var StopSignals = []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGUSR1}

// SignalName returns a name such as SIGTERM.
func SignalName(signal os.Signal) string {
	if number, ok := signal.(syscall.Signal); ok && unix.SignalName(number) != "" {
		return unix.SignalName(number)
	}
	return signal.String()
}
