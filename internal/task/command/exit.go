package command

import (
	"errors"
	"syscall"

	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/task"
)

// exitUnfinished is how a command that names {_checkpoint} asks to go on later: EX_TEMPFAIL.
const exitUnfinished = 75

// An exitError is the status of a command that did not succeed.
type exitError syscall.WaitStatus

func (e exitError) Error() string { return task.ExitError(syscall.WaitStatus(e)).Error() }

// failure adds to an attempt's error how the program ended, and the end of what it printed.
func (p *process) failure(err error) *task.Error {
	e := &task.Error{Failure: event.Failure{Kind: event.FailError, Error: err.Error(), Stderr: p.printed(err)}}
	if exit, ok := errors.AsType[exitError](err); ok {
		ended := task.ExitError(syscall.WaitStatus(exit))
		e.Signal, e.Failure.Kind = ended.Signal, ended.Failure.Kind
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
