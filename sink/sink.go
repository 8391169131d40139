// Package sink is what a custom sink implements, to receive a campaign's results as they
// are stored. Add one to a program with farm.Sink, and test it with package sinktest.
//
// A store is not a sink. A campaign has one store, PostgreSQL or SQLite, and it is the record:
// a task is done once its row is committed there, a later run resumes from it, and it holds
// the failures too. Packages postgres and sqlite are those two stores, and neither is a [Sink].
// A campaign has any number of sinks. Each gets a copy of the results, and decides nothing
// about which tasks run.
//
// A sink follows the store at its own pace, on the master. It sees only committed results,
// in sequence, each at least once; a [Resumer] sees each exactly once. A slow or failing
// sink delays neither the workers nor the other sinks.
package sink

import (
	"context"
	"path/filepath"

	"github.com/farmrun/farmrun/internal/store"
)

// A Sink receives results. Its methods are never called at the same time.
type Sink interface {
	// Write takes the next results. Returning nil says that they are safe: they do not come
	// again, even if the process is killed before Close. (A [Resumer] may buffer.)
	//
	// After an error the same results come again, after a wait that grows, in a batch that
	// may be larger. After a panic the sink gets no more in this run, and catches up in
	// the next. The context ends when the run can wait no longer.
	Write(ctx context.Context, batch Batch) error

	// Close is called once, at the end of a run that was not killed.
	Close() error
}

// A Resumer is a Sink that knows how far it has come, and so gets each result exactly once
// however often the run is killed. Its duty is to save that number atomically with the
// results: in one transaction, or in one file that it renames into place.
type Resumer interface {
	Sink

	// LastSeq returns the sequence number of the last result that the sink holds, or 0.
	// It is asked after the sink is opened and after each error from Write, and the next
	// batch starts with the first result after it.
	LastSeq(ctx context.Context) (int64, error)
}

// An Opener opens a sink, once in each run and before any task starts. It must keep what
// earlier runs wrote. An error ends the run with exit code 2.
type Opener func(ctx context.Context, spec Spec) (Sink, error)

// A Spec is a sink's entry in the config. The zero Spec is an entry with no options.
type Spec store.OpaqueEntry

func (s Spec) entry() store.SinkEntry { return store.OpaqueEntry(s).Get() }

// Decode fills the struct or map that v points to from the entry's options: all its keys
// but "type". A field's name is its json or yaml tag, else its Go name in any letter case.
// An option with no field is an error, and a field with no option keeps its value, so
// v may hold defaults.
func (s Spec) Decode(v any) error {
	if s.entry().Decode == nil {
		return nil
	}
	return s.entry().Decode(v)
}

// Campaign returns the campaign's name.
func (s Spec) Campaign() string {
	if s.entry().Campaign == nil {
		return ""
	}
	return s.entry().Campaign.Name
}

// Path returns the place of a file that the config names: a relative name starts at the
// config's folder, whatever the working directory is.
func (s Spec) Path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(s.entry().Dir, name)
}
