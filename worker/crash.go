package worker

import (
	"fmt"
	"regexp"
	"syscall"

	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/protocol"
	"github.com/farmrun/farmrun/internal/task"
	"github.com/farmrun/farmrun/worker/internal/taskprocess"
)

// goCrash matches the line with which Go's runtime begins its report of a crash, which is all
// that tells one from os.Exit(2). The group matches if the cause was a signal.
var goCrash = regexp.MustCompile(`(?m)^(?:(SIG[A-Z]+: |fatal error: fault)|panic: |fatal error: ).*$`)

// failure tells why the process ended, and by which signal if by any.
func (p *process) failure() (event.Failure, syscall.Signal) {
	printed := p.printed()
	f := event.Failure{Kind: event.FailExit, Error: "the task's goroutine was ended", Stderr: lastBytes(printed)}
	if p.cause != nil {
		f.Kind, f.Error = p.cause.Kind, p.cause.Error
		return f, 0
	}
	state := p.state.Load()
	if state == nil {
		return f, 0
	}
	status := state.Sys().(syscall.WaitStatus)
	f.Error = fmt.Sprintf("the process exited with code %d", state.ExitCode())
	if status.Signaled() {
		f.Kind, f.Error = event.FailSignal, "the process was killed by "+protocol.SignalName(status.Signal())
		if status.Signal() == syscall.SIGKILL {
			f.Error += " (out of memory?)"
		}
	} else if at := goCrash.FindStringSubmatchIndex(printed); at != nil && state.ExitCode() == 2 {
		f.Kind, f.Error = event.FailPanic, printed[at[0]:at[1]]
		if at[2] >= 0 {
			f.Kind = event.FailSignal
		}
		from := max(0, at[0]-taskprocess.LongestOutput/8) // the first stack is the one that matters
		f.Stderr = printed[from:min(len(printed), from+taskprocess.LongestOutput)]
	}
	return f, task.SignalOf(status)
}
