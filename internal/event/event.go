// Package event is what a run tells its user: notices, progress, failures and its outcome,
// with the wording that they share.
package event

import (
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// The exit codes.
const (
	ExitDone    = 0  // every task has a stored result
	ExitFailed  = 1  // every task was tried, and some failed; or a sink or the driver failed
	ExitRefused = 2  // nothing ran
	ExitGaveUp  = 69 // tasks are left, and a person should look
	ExitStopped = 75 // tasks are left, and the same command goes on
	ExitShared  = 76 // tasks are left, and other live runs hold them all
)

// A Listener takes a run's events. Any goroutine may call it, and it may block.
type Listener interface {
	Notice(text string)
	Progress(p Progress)
}

// Summary is the last line of stdout under --json. Scripts depend on its keys.
type Summary struct {
	Total     int64   `json:"total"`
	Done      int64   `json:"done"`
	Failed    int64   `json:"failed"`
	Blocked   int64   `json:"blocked"` // a stage's tasks that cannot run, since one that they come from has failed
	Ran       int64   `json:"ran"`
	Seconds   float64 `json:"seconds"`
	Workers   int     `json:"workers"`
	Relays    int     `json:"relays"`
	Transport string  `json:"transport"`
}

// Left returns the number of tasks that have yet to run.
func (s Summary) Left() int64 { return max(0, s.Total-s.Done-s.Failed-s.Blocked) }

// A StageSummary is a stage's part of a Summary.
type StageSummary struct {
	Stage string `json:"stage"`
	Summary
}

// Progress is a run's state at one moment. It is sent some times a second, and so also says
// that the master is alive.
type Progress struct {
	Summary
	Campaign string
	Run      int64   // its number in the store; 0 until the campaign is open
	Working  bool    // false while the campaign is being opened
	ToRun    int64   // tasks that this run has yet to finish; 0 under a driver, which cannot know
	Rate     float64 // tasks a second, lately
	State    string  // what holds the run up, if anything does

	LiveWorkers   int
	Queued, Queue int64 // bytes
	Spooled       int64 // results
	Commits       int64
	CommitTime    time.Duration // of all commits together
	SinkLag       map[string]int64
}

// An Outcome is how a run ended.
type Outcome struct {
	Code int
	Summary
	Message string // why, and what to do next; empty when all is done
	Where   string // the table and the store that hold the results
	Causes  []Cause
	// Relaunch says that the ranks failed and not the campaign, so that new ones may help.
	Relaunch bool
	// NoneFinished says that the walltime ended before this job had finished a task.
	NoneFinished bool
	// Advanced says that a checkpoint has changed, which is progress too.
	Advanced bool
	// Stop is the reason of a request to stop, even if all tasks were finished in spite of it.
	Stop string
	// Limited says that tasks are left, which only the limit on their number has kept from running. A check's is 0.
	Limited bool
	// Imports are the user's own files that a check has found a Python function to import, and
	// Results the columns of a result, or nil if only running tells them.
	Imports, Results []string
	// Digest is a check's of a stage, and Live the record of the code of a joined run that works on it.
	Digest, Live string
	Stages       []StageSummary
}

// AtLimit is the outcome of a run that --limit has stopped.
func AtLimit(ran int64) Outcome {
	return Outcome{Code: ExitStopped, Limited: true, Message: fmt.Sprintf("stopped after %s (--limit); run again to go on", Count(ran, "task"))}
}

// NothingFinished is the message of a run that a requeue would only repeat.
const NothingFinished = "the walltime ended before any task finished; allow more time than one task takes, or give tasks a checkpoint"

// Refusal is the outcome of a run that could not start.
func Refusal(err error) Outcome { return Outcome{Code: ExitRefused, Message: err.Error()} }

// Number writes n with commas between the thousands.
func Number(n int64) string { return humanize.Comma(n) }

// Count writes a number with its noun, such as "1 task" or "1,204 tasks".
func Count[N int | int64](n N, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return Number(int64(n)) + " " + noun + "s"
}

// Duration writes d as briefly as a person would.
func Duration(d time.Duration) string {
	switch {
	case d < time.Second:
		return d.Round(time.Millisecond).String()
	case d < 10*time.Second:
		return d.Round(100 * time.Millisecond).String()
	case d < time.Hour:
		return d.Round(time.Second).String()
	case d < 72*time.Hour:
		return strings.TrimSuffix(d.Round(time.Minute).String(), "0s")
	}
	return Count(int64(d.Hours()/24), "day")
}

// Seconds turns seconds into a Duration, or into a century if they are more.
func Seconds(s float64) time.Duration {
	const century = 100 * 365 * 24 * 3600
	return time.Duration(min(s, century) * float64(time.Second))
}

// List names the first items, up to most of them, and counts the rest.
func List[T any](items []T, most int, name func(T) string) string {
	var names []string
	for _, item := range items[:min(len(items), most)] {
		names = append(names, name(item))
	}
	if len(items) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names, ", "), len(items)-most)
	}
	return strings.Join(names, ", ")
}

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
	Out    string // the folder that was kept of it, from the config's, or ""
}

// A Cause is a group of failures whose errors differ at most in numbers other than a status.
type Cause struct {
	Count   int64
	Varied  bool    // the errors do differ
	Failure Failure // the group's first in the sweep
	Params  string  // of that one, as "T=1.5 size=16"
	ID      string  // likewise
}
