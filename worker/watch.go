package worker

import (
	"errors"
	"fmt"
	"math"
	"os"
	"regexp"
	"strings"
	"syscall"
	"time"

	"github.com/farmrun/farmrun/internal/clock"
	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/protocol"
)

const (
	// mostMisses is how many processes in a row may die before they start a task.
	mostMisses = 5
	// signalSpread is how far apart the processes of one job may get the same signal.
	signalSpread = 250 * time.Millisecond
)

// slowestStart is how long a program may take to reach farm.Main.
var slowestStart = 10 * clock.Silence

var errScribbled = errors.New("a task overwrote the memory that its process shares with the rank")

// watch collects the process's results and sees to its end, its timeout and its slowness.
func (s *slot) watch() (moved bool, err error) {
	p := s.process
	ended := clock.Closed(p.ended) // asked first: all that it wrote before its end is then collected
	if moved, err = s.collect(ended); err != nil {
		p.cause = &event.Failure{Kind: event.FailError, Error: err.Error()}
		p.kill()
	}
	claimed, unclaimed := p.lane.Claims()
	if claimed != p.claimed || !p.lane.Busy.Load() {
		p.claimed, p.since = claimed, s.now
	}
	midTask := s.fed > unclaimed
	if midTask || unclaimed == 0 || moved {
		p.heeded = s.now
	}
	switch running := s.now - p.since; {
	case ended:
		return true, s.bury(midTask, running)
	case p.dismissed && s.now >= p.killAt:
		p.kill()
	case s.now-p.heeded > clock.Silence && p.lane.Ready.Load() || s.now-p.heeded > slowestStart:
		if !p.lane.Ready.Load() {
			s.misses = mostMisses // another would only take as long
		}
		p.cause = &event.Failure{Kind: event.FailTimeout, Error: "it took up no task for " + event.Duration(s.now-p.heeded)}
		p.kill()
	case !midTask:
	case s.setup.Timeout > 0 && running >= s.setup.Timeout+clock.Kill:
		p.cause = &event.Failure{Kind: event.FailTimeout, Error: timedOut(s.setup.Timeout) + ", and had to be killed"}
		p.kill()
	case running >= max(leastPatience, 3*s.mean) && s.giveBack(math.MaxInt) > 0:
		s.report.Stuck = true
	}
	return moved, nil
}

func timedOut(limit time.Duration) string {
	return fmt.Sprintf("did not end within the timeout of %v", limit)
}

// bury clears up after a process. Only the task that it had claimed loses an attempt.
func (s *slot) bury(midTask bool, running time.Duration) error {
	p := s.process
	failure := p.failure()
	p.close()
	s.process, s.results = nil, s.results[:s.whole]
	defer s.unfeed()
	switch {
	case midTask && p.dismissed:
		s.report.Returned = append(s.report.Returned, protocol.Number(s.pop()))
	case midTask:
		task := s.pop()
		s.misses = 0
		s.fail(protocol.Result{
			Number: protocol.Number(task), Started: time.Now().Add(-running).UnixMicro(), Took: running,
			ParamsBytes: len(task) - protocol.TaskHeader, Status: protocol.Failed,
		}, failure)
	case !p.dismissed:
		if s.misses++; s.misses >= mostMisses {
			return fmt.Errorf("the task process never gets to start a task (%s); "+
				"it is a copy of the program, whose main must reach farm.Main", strings.TrimSpace(failure.Error+"\n"+failure.Stderr))
		}
	}
	return nil
}

// crash matches the line with which the Go runtime begins its last words.
var crash = regexp.MustCompile(`(?m)^(panic: .*|fatal error: .*|SIG[A-Z]+: .*)$`)

// failure tells why the process ended.
func (p *process) failure() event.Failure {
	printed := p.printed()
	f := event.Failure{Kind: event.FailExit, Error: "the task's goroutine was ended", Stderr: lastBytes(printed)}
	if p.cause != nil {
		f.Kind, f.Error = p.cause.Kind, p.cause.Error
		return f
	}
	state := p.state.Load()
	if state == nil {
		return f
	}
	f.Error = fmt.Sprintf("the process exited with code %d", state.ExitCode())
	if signal, ok := killedBy(state); ok {
		f.Kind, f.Error = event.FailSignal, "the process was killed by "+protocol.SignalName(signal)
		if signal == syscall.SIGKILL {
			f.Error += " (out of memory?)"
		}
	} else if at := crash.FindStringIndex(printed); at != nil && state.ExitCode() == 2 {
		f.Kind, f.Error = event.FailPanic, printed[at[0]:at[1]]
		if strings.HasPrefix(f.Error, "SIG") || strings.HasPrefix(f.Error, "fatal error: fault") {
			f.Kind = event.FailSignal
		}
		from := max(0, at[0]-tailKept/8) // the first stack is the one that matters
		f.Stderr = printed[from:min(len(printed), from+tailKept)]
	}
	return f
}

func killedBy(state *os.ProcessState) (syscall.Signal, bool) {
	status, ok := state.Sys().(syscall.WaitStatus)
	return status.Signal(), ok && status.Signaled()
}

// stopSignal matches the errors of processes that died of a signal to stop, and of shells
// that report such a death as 128 plus its number.
var stopSignal = regexp.MustCompile(`SIG(TERM|INT|USR1)\b|\b(code|status) (130|138|143)\b`)

func byStopSignal(f event.Failure) bool {
	return (f.Kind == event.FailSignal || f.Kind == event.FailExit) && stopSignal.MatchString(f.Error)
}
