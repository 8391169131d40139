package store

import (
	"time"

	"github.com/farmrun/farmrun/internal/value"
)

// A Campaign is what a store knows about a campaign, apart from its rows.
type Campaign struct {
	Name       string
	UUID       string
	Definition Definition
	Tables     []Table // a sweep has one; a driver has one for each function
	Sweep      string  // the fingerprint of the sweep that the positions belong to
	Total      int64   // the tasks in that sweep
	LastSeq    int64   // the highest sequence number committed; they start at 1 and never repeat
	Forgets    int64   // how often rows were forgotten
	Rewrites   int64   // how often stored rows changed: forgotten, filled by assume, or widened
	Running    *Run    // the first of Live, or nil
	Live       []Run   // the runs that own it: one, or several that are joined
}

// A Definition is what stored results depend on, beyond each task's identity.
type Definition struct {
	Function string                 `json:"function"`
	Command  string                 `json:"command"`
	Output   string                 `json:"output"` // of the command
	Seed     int64                  `json:"seed"`
	Params   []string               `json:"params"`
	Assume   map[string]value.Value `json:"assume"`
	Shared   map[string]string      `json:"shared"` // name to the digest of its content
	// LHSSamples is the number of samples under Latin hypercube sampling, else 0.
	LHSSamples int64  `json:"lhs_samples"`
	Driven     bool   `json:"driven"`
	Program    string `json:"program"` // its digest
	// Settings holds those that shape a command's folder or its columns, where they are set.
	Settings    map[string]string `json:"settings,omitempty"`
	Fingerprint *Fingerprint      `json:"fingerprint,omitempty"` // nil if it is turned off, or was not yet known
	Stage       string            `json:"stage,omitempty"`       // its name, which enters identities
	Upstream    *Upstream         `json:"upstream,omitempty"`
}

// An Upstream is the stage that another comes from, as it was when the other's rows were last held
// against its results. While it stays the same, none of them is outdated.
type Upstream struct {
	UUID    string `json:"uuid"`
	LastSeq int64  `json:"last_seq"`
	Forgets int64  `json:"forgets"`
	Sweep   string `json:"sweep"` // stands for its tasks, their identities, and how they are grouped
	Tasks   string `json:"tasks"` // the fingerprint of the other's sweep
}

// A Fingerprint stands for the code that made the results. It is never changed in place.
type Fingerprint struct {
	Files  map[string]string `json:"files"`            // digests, by their names in the config's folder
	Built  bool              `json:"built,omitempty"`  // Definition.Program counts too
	Inputs map[string]string `json:"inputs,omitempty"` // digests of files that glob parameters name
	Taken  int64             `json:"taken"`            // nanoseconds since 1970
	// Edited names a file that changed during the run, after the result numbered EditedAfter.
	Edited      string `json:"edited,omitempty"`
	EditedAfter int64  `json:"edited_after,omitempty"`
}

// StaleRows are the results with a sequence number above After, and the rows of these tasks.
type StaleRows struct {
	After int64
	IDs   []value.ID
}

// A Table holds the results of one function.
type Table struct {
	Function string `json:"function"`
	Name     string `json:"name"` // in SQL, unquoted
	Driven   bool   `json:"driven"`
	Stage    bool   `json:"stage,omitempty"`
	// Failures names the table of failures, which a campaign's functions share. Its column
	// _function holds a driver's function, and is NULL for a sweep.
	Failures string `json:"failures"`
	// Measured says that the rows, and the failures, have columns for a Usage.
	Measured bool `json:"measured,omitempty"`
	// Columns come in the order of an export: the parameters and then the results, each as
	// last declared, followed by those that are no longer declared or were discovered, by name.
	Columns []Column `json:"columns"`
}

// A Column is a parameter or result field as a table holds it.
type Column struct {
	value.Column
	SQL   string `json:"sql"` // its name in SQL, unquoted
	Param bool   `json:"param"`
	// FailureSQL is a parameter's name in the table of failures, unquoted.
	FailureSQL string `json:"failure_sql,omitempty"`
	// MinDimensions and MaxDimensions span the arrays that have been stored in the column, apart
	// from empty ones of one dimension. Both are 0 until there is one.
	MinDimensions int `json:"min_dimensions,omitempty"`
	MaxDimensions int `json:"max_dimensions,omitempty"`
}

// A Run is the record of one run.
type Run struct {
	Number    int64 // from 1; set by the store
	Started   time.Time
	Ended     time.Time // zero while it runs, and after a kill
	Seen      time.Time // its last commit or renewal
	Host      string
	PID       int
	User      string
	Job       string // the batch job, if any
	Config    string // with passwords removed
	Program   string // the digests of its code, as JSON
	Version   string // of farmrun
	Transport string
	Workers   int
	Joined    bool // given for a run that is to start, and for a live one
	Opening   bool // of a live one: it is the first to join, and may not have defined the campaign yet
	Progress  Progress
	Outcome   string // how it ended, in a few words
}

// Progress is what a run last said of itself.
type Progress struct {
	Slots     int64   `json:"slots"`
	Ran       int64   `json:"ran"`
	Submitted int64   `json:"submitted,omitempty"` // the tasks that a driver has asked for so far
	Rate      float64 `json:"rate"`                // tasks a second, lately
	// Seconds counts from the first dispatch. StoreWait is the slot-seconds of that time
	// which were spent waiting for room in the queue.
	Seconds   float64       `json:"seconds"`
	StoreWait float64       `json:"store_wait"`
	Blocked   int64         `json:"blocked,omitempty"` // as in event.Summary
	Tasks     []RunningTask `json:"tasks,omitempty"`   // those that have been running longest
}

// A RunningTask is one that a slot is working on.
type RunningTask struct {
	Function string  `json:"function,omitempty"` // of a driver
	Params   Fields  `json:"params"`
	Host     string  `json:"host"`
	Rank     int     `json:"rank"`
	Seconds  float64 `json:"seconds"`
}

// Counts are a campaign's rows.
type Counts struct {
	Done          int64 // results with a position
	Failed        int64 // failures with a position
	Outside       int64 // results with none
	FailedOutside int64
}
