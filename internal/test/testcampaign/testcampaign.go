// Package testcampaign fills a real store by hand, for the tests of what reads one.
package testcampaign

import (
	"context"
	"path/filepath"
	"testing"

	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/value"
	"github.com/farmrun/farmrun/internal/value/codec"

	_ "github.com/farmrun/farmrun/sink/postgres" // registers the store
	_ "github.com/farmrun/farmrun/sink/sqlite"   // registers the store
)

// Name is the name of every such campaign.
const Name = "demo"

// A Campaign is owned until Release or the end of the test.
type Campaign struct {
	Store store.Store
	Owner store.Owner

	t          testing.TB
	signatures []store.Signature
	batches    int64
	released   bool
}

// Fields are a result's discovered columns.
type Fields = map[string]any

// A Task is the task at position I, which is also its only parameter, "i".
type Task struct {
	I        int64
	Function uint16
	Result   any    // Fields, or a list for declared results
	Error    string // makes it a failure
	Outside  bool
}

// SQLite returns the address of a store in dir.
func SQLite(dir string) string { return "sqlite:" + filepath.Join(dir, Name+".db") }

// Function returns the signature of a function of "i".
func Function(name string, results ...value.Column) store.Signature {
	return store.Signature{Function: name, Params: []value.Column{{Name: "i", Type: value.Int}}, Results: results}
}

// Own starts a run. With no signature the campaign has one function whose results are
// discovered, and with several it has a driver.
func Own(t testing.TB, address string, signatures ...store.Signature) *Campaign {
	t.Helper()
	if len(signatures) == 0 {
		signatures = append(signatures, Function("f"))
	}
	def := store.Definition{Function: signatures[0].Function, Params: []string{"i"}, Driven: len(signatures) > 1}
	for i := range signatures {
		signatures[i].Driven = def.Driven
	}
	c := &Campaign{t: t, signatures: signatures}
	var err error
	c.Store, err = store.Open(t.Context(), address, Name)
	c.must(err)
	t.Cleanup(func() { _ = c.Store.Close() })
	c.Owner, err = c.Store.Own(t.Context(), &store.Run{})
	c.must(err)
	t.Cleanup(c.Release)
	c.must(c.Owner.Define(t.Context(), def, signatures, false))
	return c
}

func (c *Campaign) must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

// Release ends the run.
func (c *Campaign) Release() {
	if !c.released {
		c.released = true
		_ = c.Owner.Release(context.Background(), "done")
	}
}

// Commit stores the tasks as one batch, and returns the last sequence number.
func (c *Campaign) Commit(tasks ...Task) int64 {
	c.t.Helper()
	c.batches++
	b := &store.Batch{Number: c.batches, Run: c.Owner.Run(), Signatures: c.signatures}
	for _, task := range tasks {
		r := store.Record{Function: task.Function, Params: value.AppendInt(value.AppendList(nil, 1), task.I),
			Meta: store.Meta{ID: value.ID{}.Replicate(task.I), Position: task.I, Attempts: 1, Rank: 1,
				Started: 1_700_000_000_000_000 + task.I, Seconds: 0.25}}
		if task.Outside {
			r.Position = store.NoPosition
		}
		r.Failed = task.Error != ""
		if r.Failed {
			r.Body = store.AppendFailure(nil, event.Failure{Kind: event.FailError, Error: task.Error, Stderr: "last words", Host: "node1"})
		} else {
			var err error
			r.Body, err = codec.Marshal(nil, task.Result)
			c.must(err)
		}
		b.Records = r.Append(b.Records)
	}
	receipt, err := c.Owner.Commit(c.t.Context(), b)
	c.must(err)
	return receipt.LastSeq
}

// Add commits the tasks from one position up to before another.
func (c *Campaign) Add(from, to int64, result func(i int64) any) int64 {
	c.t.Helper()
	var tasks []Task
	for i := from; i < to; i++ {
		tasks = append(tasks, Task{I: i, Function: uint16(i / 3 % int64(len(c.signatures))), Result: result(i)})
	}
	return c.Commit(tasks...)
}
