package campaign

import (
	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/task/share"
	"github.com/farmrun/farmrun/internal/value"
)

// A Request is something that a driver asks of the master, which takes them in order and
// closes Done when one is fulfilled. It is a round of tasks, a team step or a piece of data.
type Request struct {
	Function int
	Shares   int // the pieces of shared data that came before
	Tasks    []DrivenTask
	Team     bool // Tasks has one for each worker, and all run together

	Piece    *share.Piece  // to be on every host
	Obsolete []share.Piece // which no task will ask for again
	Err      error         // why the piece did not reach every host

	Done chan struct{}
}

// A DrivenTask is one that has to run, and the place for its outcome.
type DrivenTask struct {
	Task
	*Outcome
	// Stored marks a member of a team step that runs only because the others must.
	Stored bool
}

// An Outcome is a task's result or its failure.
type Outcome struct {
	Result  value.Value
	Failure *event.Failure
}

// Set keeps a copy of a result's or a failure's encoding.
func (o *Outcome) Set(body value.Value, failed bool) {
	if failed {
		failure := store.ReadFailure(body)
		o.Failure = &failure
	} else {
		o.Result = append(value.Value(nil), body...)
	}
}
