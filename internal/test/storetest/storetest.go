// Package storetest is the conformance suite and the benchmarks that both stores run.
package storetest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/value"
)

// A Backend is a kind of store under test.
type Backend struct {
	// Address returns the address of an empty database.
	Address func(testing.TB) string
	// Exec runs SQL as a user would, from outside farmrun.
	Exec func(t testing.TB, address, sql string)
	// Triggers each make table "c" reject, in their own way, the rows whose y is a multiple of 3.
	Triggers map[string]string
}

// Run runs the suite.
func Run(t *testing.T, b Backend) {
	for _, tests := range []map[string]func(*testing.T, Backend){rowTests, valueTests, arrayTests, schemaTests, ownerTests} {
		for name, test := range tests {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				test(t, b)
			})
		}
	}
}

// A Campaign is a store with its owner, whose methods fail the test on any error.
type Campaign struct {
	T          testing.TB
	Address    string
	Store      store.Store
	Owner      store.Owner
	Signatures []store.Signature
	batches    int64
}

// Open opens a campaign, until the test ends, without owning it.
func Open(t testing.TB, address, name string) *Campaign {
	t.Helper()
	s, err := store.Open(t.Context(), address, name)
	Check(t, err)
	t.Cleanup(func() { Check(t, s.Close()) })
	return &Campaign{T: t, Address: address, Store: s}
}

// Start opens and owns the campaign "c", with the parameter x and the result y, both whole numbers.
func Start(t testing.TB, address string) *Campaign {
	t.Helper()
	return Open(t, address, "c").Own().Define(Signature("x:int", "y:int"))
}

// NewRun returns the record of a run.
func NewRun() *store.Run {
	return &store.Run{Host: "node7", PID: 4242, User: "kim", Job: "991", Started: time.Unix(1_700_000_000, 0), Workers: 3}
}

// Own starts a run, after ending any earlier one.
func (c *Campaign) Own() *Campaign {
	c.T.Helper()
	if c.Owner != nil {
		Check(c.T, c.Owner.Release(c.T.Context(), "done"))
	}
	var err error
	c.Owner, err = c.Store.Own(c.T.Context(), NewRun())
	Check(c.T, err)
	c.batches = 0
	return c
}

// Signature makes the signature of function f from lists such as "x:int T:float".
func Signature(params, results string) store.Signature {
	columns := func(list string) (out []value.Column) {
		for word := range strings.FieldsSeq(list) {
			name, kind, _ := strings.Cut(word, ":")
			out = append(out, value.Column{Name: name, Type: value.Type(kind)})
		}
		return out
	}
	return store.Signature{Function: "f", Params: columns(params), Results: columns(results)}
}

// Define defines the campaign by its signatures.
func (c *Campaign) Define(signatures ...store.Signature) *Campaign {
	c.T.Helper()
	c.Signatures = signatures
	Check(c.T, c.Owner.Define(c.T.Context(), store.Definition{Function: "f", Driven: signatures[0].Driven}, signatures, false))
	return c
}

// Batch returns the run's next batch.
func (c *Campaign) Batch(records ...store.Record) *store.Batch {
	c.batches++
	b := &store.Batch{Number: c.batches, Run: c.Owner.Run(), Signatures: c.Signatures}
	for i := range records {
		b.Records = records[i].Append(b.Records)
	}
	return b
}

// Commit commits the records as the next batch.
func (c *Campaign) Commit(records ...store.Record) store.Receipt {
	c.T.Helper()
	receipt, err := c.Owner.Commit(c.T.Context(), c.Batch(records...))
	Check(c.T, err)
	return receipt
}

// RetryWhileAway repeats a call for up to a minute, as a run does. It serves where a busy machine
// alone may make a wait for a lock or an answer time out.
func RetryWhileAway(call func() error) error {
	for deadline := time.Now().Add(time.Minute); ; {
		if err := call(); !errors.Is(err, store.ErrAway) || time.Now().After(deadline) {
			return err
		}
	}
}

// CommitWithRetries commits the records as the next batch, under RetryWhileAway.
func (c *Campaign) CommitWithRetries(records ...store.Record) error {
	batch := c.Batch(records...)
	return RetryWhileAway(func() error {
		_, err := c.Owner.Commit(c.T.Context(), batch)
		return err
	})
}

// Read returns the table of a query, and copies of its rows.
func (c *Campaign) Read(q store.Query) (table store.Table, rows []store.Row) {
	c.T.Helper()
	begin := func(t *store.Table) error {
		table = *t
		return nil
	}
	Check(c.T, c.Store.Read(c.T.Context(), q, begin, func(r *store.Row) error {
		row := *r
		row.Encoded, row.Cells = slices.Clone(r.Encoded), nil
		for _, cell := range r.Cells {
			row.Cells = append(row.Cells, slices.Clone(cell))
		}
		rows = append(rows, row)
		return nil
	}))
	return table, rows
}

// WantRows compares a query's rows with lines of JSON cells, such as `1 "a" null`.
func (c *Campaign) WantRows(q store.Query, want ...string) {
	c.T.Helper()
	_, rows := c.Read(q)
	var got []string
	for _, r := range rows {
		var cells []string
		for _, cell := range r.Cells {
			cells = append(cells, string(cell.AppendJSON(nil)))
		}
		got = append(got, strings.Join(cells, " "))
	}
	Equal(c.T, got, want)
}

// WantCounts compares the campaign's counts.
func (c *Campaign) WantCounts(want store.Counts) {
	c.T.Helper()
	got, err := c.Store.Count(c.T.Context())
	Check(c.T, err)
	Equal(c.T, got, want)
}

// WantSelect compares the rows of a user's query with lines such as "1 a".
func (c *Campaign) WantSelect(sql string, want ...string) {
	c.T.Helper()
	var got []string
	Check(c.T, c.Store.Select(c.T.Context(), sql, nil, func(row []any) error {
		got = append(got, strings.TrimSpace(fmt.Sprintln(row...)))
		return nil
	}))
	Equal(c.T, got, want)
}

// Describe returns the campaign as the store has it now.
func (c *Campaign) Describe() *store.Campaign {
	c.T.Helper()
	campaign, err := c.Store.Campaign(c.T.Context())
	Check(c.T, err)
	return campaign
}

func (c *Campaign) tryDefine(sig store.Signature) error {
	return c.Owner.Define(c.T.Context(), store.Definition{}, []store.Signature{sig}, false)
}

func (c *Campaign) tryRead(ctx context.Context, q store.Query) error {
	return c.Store.Read(ctx, q, func(*store.Table) error { return nil }, func(*store.Row) error { return nil })
}

// JSON returns the value of JSON text, in which numbers keep their spelling.
func JSON(format string, args ...any) value.Value {
	v, _, err := value.ParseJSON(nil, fmt.Appendf(nil, format, args...), true)
	if err != nil {
		panic(err)
	}
	return v
}

func list(items ...value.Value) value.Value {
	out := value.AppendList(nil, len(items))
	for _, item := range items {
		out = value.AppendValue(out, item)
	}
	return out
}

func id(n int) value.ID { return value.ID{}.Replicate(int64(n)) }

func record(n int, params, body value.Value) store.Record {
	return store.Record{Params: params, Body: body, Meta: store.Meta{
		ID: id(n), Position: int64(n), Replicate: 2, Started: 1_700_000_000_123_456, Seconds: 0.25, Rank: 3, Attempts: 1}}
}

// Result returns task n of Start's campaign: x is n, and y is 10n.
func Result(n int) store.Record { return record(n, JSON("[%d]", n), JSON("[%d]", 10*n)) }

// Results returns Result for the tasks from first up to, but not including, end.
func Results(first, end int) (records []store.Record) {
	for n := first; n < end; n++ {
		records = append(records, Result(n))
	}
	return records
}

func failure(n int, text string) store.Record {
	r := record(n, JSON("[%d]", n), store.AppendFailure(nil, event.Failure{Kind: event.FailError, Error: text, Stderr: "tail", Host: "node7"}))
	r.Failed = true
	return r
}

func retried(r store.Record) store.Record {
	r.Retried = true
	return r
}

// Check ends the test on an error.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Equal ends the test on a difference.
func Equal[T any](t testing.TB, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("(-want +got):\n%s", diff)
	}
}

// WantError wants an error with these words in it. It must be of the kind, or else lasting.
func WantError(t testing.TB, err, kind error, words ...string) {
	t.Helper()
	if err == nil || kind != nil && !errors.Is(err, kind) || kind == nil && errors.Is(err, store.ErrAway) {
		t.Fatalf("got the error %v, want one of the kind %v", err, kind)
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			t.Fatalf("the error %q lacks %q", err, word)
		}
	}
}
