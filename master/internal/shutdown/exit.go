package shutdown

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/farmrun/farmrun/internal/event"
)

var noneFinished = event.Outcome{Code: event.ExitGaveUp, Message: event.NothingFinished, NoneFinished: true}

// An Ending is all that decides a run's exit code and last message.
type Ending struct {
	Summary    event.Summary
	Cause      *Cause // nil unless the run was stopped
	Unfinished bool   // tasks are left, or the driver has not returned
	Advanced   bool   // a checkpoint has changed
	Shared     bool   // the run is joined, and would have taken more tasks
	Config     string // as the user would type it
	RanEarlier int64  // tasks of earlier launches that count towards --limit

	StoreError string // why the writer gave up, and what became of the results
	Unstored   int64  // results that were spooled or lost

	Driven       bool
	DriverError  error
	SharingError bool // the driver's error is that its data could not be delivered

	SinkError  error
	SinkFailed bool // rather than ran out of time
}

// Request returns the reason of a stop that was asked for, by a signal or the walltime, and else "".
func (c *Cause) Request() string {
	if c == nil || c.Code != event.ExitStopped || c.Relaunch {
		return ""
	}
	return c.Reason
}

// Outcome returns how the run ended.
func (e Ending) Outcome() event.Outcome {
	o := e.ofTasks()
	o.Summary, o.Advanced, o.Stop = e.Summary, e.Advanced, e.Cause.Request()
	o.Relaunch = e.Unfinished && e.Cause != nil && e.Cause.Relaunch
	if e.SinkError == nil || e.StoreError != "" {
		return o
	}
	o.Message = strings.TrimSpace(o.Message + "\n" + e.SinkError.Error())
	if !e.Unfinished && e.SinkFailed {
		o.Code = event.ExitFailed
	} else if !e.Unfinished {
		o.Code = event.ExitStopped
	}
	return o
}

func (e Ending) ofTasks() event.Outcome {
	end := func(code int, message string) event.Outcome { return event.Outcome{Code: code, Message: message} }
	cause := cmp.Or(e.Cause, &Cause{})
	switch {
	case e.StoreError != "" && (e.Unstored > 0 || e.Unfinished):
		return end(cmp.Or(cause.Code, event.ExitGaveUp), e.StoreError)
	case e.Unfinished && cause.walltime && e.Summary.Ran == 0 && !e.Advanced:
		return noneFinished
	case e.Unfinished && cause.Code == event.ExitStopped && !cause.Relaunch:
		return end(cause.Code, cause.Reason+"; run the same command again to go on")
	case e.Unfinished && e.Cause != nil:
		return end(cause.Code, cause.Reason)
	case e.Unfinished && e.Shared:
		return end(event.ExitShared, fmt.Sprintf("other live runs hold the %s left", event.Count(e.Summary.Left(), "task")))
	case e.Unfinished:
		return event.AtLimit(e.RanEarlier + e.Summary.Ran)
	case e.SharingError:
		return end(event.ExitGaveUp, e.DriverError.Error())
	case e.DriverError != nil:
		return end(event.ExitFailed, fmt.Sprintf("the driver failed: %v", e.DriverError))
	case e.Summary.Failed > 0 && !e.Driven:
		return end(event.ExitFailed, fmt.Sprintf("`farmrun export --failed %s` lists the failures, and --retry-failed runs them again", e.Config))
	}
	if e.Summary.Blocked > 0 {
		return end(event.ExitFailed, "")
	}
	return end(event.ExitDone, "")
}

// NotOpened returns the outcome of a run whose campaign could not be opened, or was not in time.
func NotOpened(cause *Cause, err error) event.Outcome {
	switch {
	case cause == nil:
		return event.Refusal(err)
	case cause.walltime:
		return noneFinished
	}
	return event.Outcome{Code: cause.Code, Message: cause.Reason, Relaunch: cause.Relaunch}
}
