package run

import (
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/farmrun/farmrun/internal/protocol"
	"github.com/farmrun/farmrun/master"
)

// A stopper turns the supervisor's signals into one request to stop, which outlasts each job.
type stopper struct {
	signals     chan os.Signal
	notice      func(string)
	request     *master.StopRequest // nil until the run is told to stop
	interrupted bool                // by a first Ctrl-C
}

func (s *stopper) listen() {
	s.signals = stopSignals()
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		signal.Notify(s.signals, syscall.SIGHUP)
	}
}

// stopSignals catches the signals that stop a run. It catches SIGPIPE too, and drops it: a
// closed stdout must not cost results.
func stopSignals() chan os.Signal {
	signals := make(chan os.Signal, 4)
	signal.Notify(signals, protocol.StopSignals...)
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	return signals
}

// stop keeps the first reason that it is given.
func (s *stopper) stop(reason string) {
	if s.request == nil {
		s.request = &master.StopRequest{Reason: reason}
	}
}

func (s *stopper) onSignal(sig os.Signal) {
	s.stop("stopped by " + protocol.SignalName(sig))
	if sig == os.Interrupt && s.interrupted {
		s.request.AtOnce = true
	} else if sig == os.Interrupt {
		s.interrupted = true
		s.notice("stopping; press Ctrl-C again to stop at once")
	}
}

// poll takes the signals that have come, and returns the request, if there is one.
func (s *stopper) poll() *master.StopRequest {
	for len(s.signals) > 0 {
		s.onSignal(<-s.signals)
	}
	return s.request
}

// sleep ends early on a signal.
func (s *stopper) sleep(d time.Duration) {
	select {
	case sig := <-s.signals:
		s.onSignal(sig)
	case <-time.After(d):
	}
}
