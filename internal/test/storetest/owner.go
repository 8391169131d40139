package storetest

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"os/exec"
	"sync"
	"testing"

	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/test/testbed"
	"github.com/farmrun/farmrun/internal/value"
)

var ownerTests = map[string]func(*testing.T, Backend){
	"ReadingCreatesNothing":       testNoCampaign,
	"RepeatedBatchIsStoredOnce":   testRepeatedBatch,
	"SecondRunIsToldWhoHoldsIt":   testHeld,
	"KilledOwnerNeedsNoCleanUp":   testKilledOwner,
	"StaleOwnerIsFenced":          testFenced,
	"CampaignsStartAtOnce":        testStartAtOnce,
	"RunsAreRecorded":             testRuns,
	"DropLeavesOtherCampaignsBe":  testDrop,
	"MalformedBatchStoresNothing": testMalformedBatch,
}

const ownerVariable = "FARMRUN_STORETEST_OWNER"

// Main is the TestMain of a package that runs the suite, or calls StartOwner.
func Main(m *testing.M) {
	if address := os.Getenv(ownerVariable); address != "" {
		fmt.Println(runOwnerProcess(address))
		return
	}
	testbed.Main(m)
}

// runOwnerProcess stores a result, stops in the midst of loading rows until its stdin ends, and
// then tries to store another.
func runOwnerProcess(address string) error {
	ctx := context.Background()
	s, err := store.Open(ctx, address, "c")
	if err != nil {
		return err
	}
	o, err := s.Own(ctx, NewRun())
	if err != nil {
		return err
	}
	c := &Campaign{Owner: o, Signatures: []store.Signature{Signature("x:int", "y:int")}}
	if _, err := o.Commit(ctx, c.Batch(Result(0))); err != nil {
		return err
	}
	_ = o.Renumber(ctx, "stale", 1, func(yield func(value.ID, int64) bool) {
		fmt.Println("ready")
		_, _ = io.Copy(io.Discard, os.Stdin)
		yield(id(0), 77)
	}) // what counts is whether it took effect
	_, err = o.Commit(ctx, c.Batch(Result(666)))
	return err
}

// An OwnerProcess owns the campaign "c", and waits inside a transaction.
type OwnerProcess struct {
	*exec.Cmd
	stdin  io.Closer
	stdout *bufio.Reader
}

// StartOwner starts an OwnerProcess, and waits until it has stored Result(0).
func StartOwner(t testing.TB, address string) *OwnerProcess {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), os.Args[0])
	cmd.Env = append(os.Environ(), ownerVariable+"="+address)
	cmd.Stderr = os.Stderr
	stdin, err := cmd.StdinPipe()
	Check(t, err)
	stdout, err := cmd.StdoutPipe()
	Check(t, err)
	Check(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // it is killed
	p := &OwnerProcess{cmd, stdin, bufio.NewReader(stdout)}
	line, _ := p.stdout.ReadString('\n')
	Equal(t, line, "ready\n")
	return p
}

// Finish lets the process go on, and returns the error of its last commit.
func (p *OwnerProcess) Finish() error {
	_ = p.stdin.Close()
	line, _ := p.stdout.ReadString('\n')
	return errors.New(line)
}

func testNoCampaign(t *testing.T, b Backend) {
	c := Open(t, b.Address(t), "other")
	for range 2 {
		_, err := c.Store.Campaign(t.Context())
		WantError(t, err, store.ErrNoCampaign)
		_, err = c.Store.Count(t.Context())
		WantError(t, err, store.ErrNoCampaign)
		_, err = c.Store.Own(t.Context(), nil)
		WantError(t, err, store.ErrNoCampaign)
		WantError(t, c.tryRead(t.Context(), store.Query{}), store.ErrNoCampaign)
		Check(t, Start(t, c.Address).Store.Close())
	}
}

func testRepeatedBatch(t *testing.T, b Backend) {
	c := Start(t, b.Address(t))
	first, second := c.Batch(Result(0)), c.Batch(Result(1), failure(2, "no"))
	for i, batch := range []*store.Batch{first, second, second, first} {
		receipt, err := c.Owner.Commit(t.Context(), batch)
		Check(t, err)
		if i == 2 {
			Equal(t, receipt, store.Receipt{Results: 1, Failures: 1, LastSeq: 2})
		}
	}
	c.WantCounts(store.Counts{Done: 2, Failed: 1})
}

func testHeld(t *testing.T, b Backend) {
	c := Start(t, b.Address(t))
	second := Open(t, c.Address, "c")
	Equal(t, second.Describe().Running.PID, 4242)
	_, err := second.Store.Own(t.Context(), NewRun())
	WantError(t, err, store.ErrHeld, "node7", "4242", "kim", "991", "2023-11-1")
	c.Commit(Result(0))
	Check(t, c.Owner.Release(t.Context(), "done"))
	Equal(t, second.Describe().Running, nil)
	Equal(t, second.Own().Owner.Run(), 2)
}

func testKilledOwner(t *testing.T, b Backend) {
	c := Open(t, b.Address(t), "c")
	p := StartOwner(t, c.Address)
	Equal(t, c.Describe().Running.Number, 1)
	Check(t, p.Process.Kill())
	c.Own().Define(Signature("x:int", "y:int")).Commit(Result(1))
	c.WantRows(store.Query{}, "0 0", "1 10")
	Check(t, c.Owner.Release(t.Context(), "done"))

	Check(t, StartOwner(t, c.Address).Process.Kill())
	testbed.Eventually(t, "the owner shows as dead", func() bool { return c.Describe().Running == nil })
}

func testFenced(t *testing.T, b Backend) {
	c := Start(t, b.Address(t))
	b.Exec(t, c.Address, "UPDATE farmrun_campaigns SET epoch = epoch + 1")
	_, err := c.Owner.Commit(t.Context(), c.Batch(Result(0)))
	WantError(t, err, store.ErrFenced)
	WantError(t, c.tryDefine(c.Signatures[0]), store.ErrFenced)
	WantError(t, c.Owner.Drop(t.Context()), store.ErrFenced)
	WantError(t, c.Owner.Release(t.Context(), "done"), store.ErrFenced)
	c.WantCounts(store.Counts{})
}

func testStartAtOnce(t *testing.T, b Backend) {
	address, names := b.Address(t), []string{"a", "b", "c", "d", "d"}
	errs := make([]error, len(names))
	var started sync.WaitGroup
	for i, name := range names {
		c := Open(t, address, name)
		c.Signatures = []store.Signature{Signature("x:int", "y:int")}
		started.Go(func() {
			errs[i] = RetryWhileAway(func() (err error) {
				c.Owner, err = c.Store.Own(t.Context(), NewRun())
				return err
			})
			if errs[i] == nil {
				errs[i] = c.CommitWithRetries(Result(i))
			}
		})
	}
	started.Wait()
	Check(t, errors.Join(errs[:3]...))
	if errs[3] != nil && errs[4] != nil {
		t.Fatalf("neither run got the campaign: %v", errs[3:])
	}
	WantError(t, errors.Join(errs[3:]...), store.ErrHeld)
	for _, name := range names {
		Open(t, address, name).WantCounts(store.Counts{Done: 1})
	}
}

func testRuns(t *testing.T, b Backend) {
	c := Start(t, b.Address(t))
	c.Owner.Report(store.Progress{Ran: 5, Rate: math.NaN()})
	testbed.Eventually(t, "a renewal saves the progress", func() bool { return c.Describe().Running.Progress.Ran == 5 })
	Check(t, c.Owner.Release(t.Context(), "stopped"))
	owner, err := c.Store.Own(t.Context(), nil)
	Check(t, err)
	runs, err := c.Store.Runs(t.Context())
	Check(t, err)
	Check(t, owner.Release(t.Context(), ""))
	want := *NewRun()
	want.Number, want.Outcome, want.Progress.Ran, want.Seen, want.Ended = 1, "stopped", 5, runs[0].Seen, runs[0].Ended
	Equal(t, runs, []store.Run{want})
	if !want.Ended.After(want.Started) || !want.Seen.After(want.Started) {
		t.Errorf("the run lacks its times: %+v", want)
	}
}

func testDrop(t *testing.T, b Backend) {
	c := Start(t, b.Address(t))
	other := Open(t, c.Address, "other").Own().Define(c.Signatures...)
	c.Commit(Result(0), failure(1, "no"))
	other.Commit(Result(0))
	uuid := c.Describe().UUID
	Check(t, c.Owner.Drop(t.Context()))
	_, err := c.Store.Campaign(t.Context())
	WantError(t, err, store.ErrNoCampaign)
	other.WantCounts(store.Counts{Done: 1})
	c.Own().Define(c.Signatures...).WantCounts(store.Counts{})
	if c.Describe().UUID == uuid || c.Owner.Run() != 1 {
		t.Errorf("the new campaign continues the dropped one: %+v", c.Describe())
	}
}

func testMalformedBatch(t *testing.T, b Backend) {
	c := Start(t, b.Address(t))
	batch := c.Batch(Result(0), Result(1))
	batch.Records = batch.Records[:len(batch.Records)-1]
	_, err := c.Owner.Commit(t.Context(), batch)
	WantError(t, err, store.ErrBadRecord)
	c.WantCounts(store.Counts{})
}
