package event

// FailureKind tells how an attempt failed. Stores keep these names.
type FailureKind string

// The kinds of failure.
const (
	FailError   FailureKind = "error"
	FailPanic   FailureKind = "panic"
	FailExit    FailureKind = "exit"
	FailSignal  FailureKind = "signal"
	FailTimeout FailureKind = "timeout"
	FailRefused FailureKind = "refused" // the store cannot hold the result
)

// A Failure is the last attempt of a task that has no result.
type Failure struct {
	Kind   FailureKind
	Error  string
	Stderr string // the end of what the attempt printed, or its stack
	Host   string
}

// A Cause is a group of failures whose errors differ at most in their numbers.
type Cause struct {
	Count   int64
	Failure Failure // the group's first in the sweep
	Params  string  // of that one, as "T=1.5 size=16"
}
