package postgres

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/farmrun/farmrun/internal/clock"
	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/test/storetest"
	"github.com/farmrun/farmrun/internal/test/testbed"
)

// commitAfterOutage wants a batch of ten results to find the store away, and after repair to be stored once.
func commitAfterOutage(t *testing.T, c *storetest.Campaign, repair func(), words ...string) {
	t.Helper()
	stored := int(c.Owner.Campaign().LastSeq)
	batch := c.Batch(storetest.Results(stored, stored+10)...)
	_, err := c.Owner.Commit(t.Context(), batch)
	storetest.WantError(t, err, store.ErrAway, words...)
	repair()
	receipt, err := c.Owner.Commit(t.Context(), batch)
	storetest.Check(t, err)
	storetest.Equal(t, receipt, store.Receipt{Results: 10, LastSeq: int64(stored + 10)})
	c.WantCounts(store.Counts{Done: int64(stored + 10)})
}

func TestLostCommitReplyStoresBatchOnce(t *testing.T) {
	t.Parallel()
	proxy := testbed.NewProxy(t, testbed.Database(t))
	c := storetest.Start(t, proxy.URL())
	proxy.LoseCommitReply()
	commitAfterOutage(t, c, func() {})
	c.Signatures = []store.Signature{storetest.Signature("x:int", "added:int")}
	proxy.LoseCommitReply()
	commitAfterOutage(t, c, func() {})
	storetest.Equal(t, c.Owner.Campaign().Tables, c.Describe().Tables)

	proxy.LoseCommitReply()
	storetest.Check(t, c.Owner.Drop(t.Context()))
	_, err := c.Store.Campaign(t.Context())
	storetest.WantError(t, err, store.ErrNoCampaign)
	storetest.Equal(t, proxy.LostReplies(), 3)
}

func TestForgetWithLostReplyTellsWhatItRemoved(t *testing.T) {
	t.Parallel()
	proxy := testbed.NewProxy(t, testbed.Database(t))
	c := storetest.Start(t, proxy.URL())
	c.Commit(storetest.Results(0, 3)...)
	proxy.LoseCommitReply()
	results, _, err := c.Owner.Forget(t.Context(), nil)
	storetest.Check(t, err)
	storetest.Equal(t, []int64{results, int64(proxy.LostReplies())}, []int64{3, 1})
}

func TestReadGoesOnAfterCutUnlessItsRowsChanged(t *testing.T) {
	t.Parallel()
	address := testbed.Database(t)
	c := storetest.Start(t, address)
	c.Commit(storetest.Results(0, 4)...)
	proxy := testbed.NewProxy(t, address)
	reader := storetest.Open(t, proxy.URL(), "c")
	cutEach := func(step func()) {
		for point, more := 1, true; more; point++ {
			came := proxy.CutAt(point)
			step()
			more = came()
		}
	}
	cutEach(func() { reader.WantRows(store.Query{}, "0 0", "1 10", "2 20", "3 30") })
	cutEach(func() { reader.WantSelect("SELECT x FROM c ORDER BY x", "0", "1", "2", "3") })
	cutEach(func() { reader.WantCounts(store.Counts{Done: 4}) })

	c.Commit(storetest.Results(4, 20_000)...) // more than the sockets hold
	const wide = "SELECT x, repeat('x', 2000) FROM c ORDER BY x"
	admin := user(t, address)
	err := reader.Store.Select(t.Context(), wide, nil, func(row []any) error {
		if row[0] == int64(0) {
			run(t, admin, "DELETE FROM c WHERE x = 0")
			proxy.Cut()
			proxy.Mend()
		}
		return nil
	})
	storetest.WantError(t, err, store.ErrAway, "rows have changed")
}

func TestOwnerOutlivesKilledServer(t *testing.T) {
	t.Parallel()
	pg := testbed.NewPostgres(t)
	c := storetest.Start(t, pg.URL())
	c.Commit(storetest.Result(0))
	c.WantCounts(store.Counts{Done: 1})
	pg.Kill()
	commitAfterOutage(t, c, pg.Start, "cannot reach")
	testbed.Eventually(t, "the owner shows as live again", func() bool { return c.Describe().Running != nil })
}

func TestCutOffOwnerIsFenced(t *testing.T) {
	t.Parallel()
	address := testbed.Database(t)
	proxy := testbed.NewProxy(t, address)
	old := storetest.Start(t, proxy.URL())
	proxy.Cut()
	next := storetest.Start(t, address)
	proxy.Mend()
	_, err := old.Owner.Commit(t.Context(), old.Batch(storetest.Result(0)))
	storetest.WantError(t, err, store.ErrFenced)
	next.WantCounts(store.Counts{})
}

func TestFrozenOwnerLosesItsLease(t *testing.T) {
	t.Parallel()
	c := storetest.Open(t, testbed.Database(t), "c")
	p := storetest.StartOwner(t, c.Address)
	storetest.Check(t, p.Process.Signal(syscall.SIGSTOP))
	c.WantSelect("SELECT lease_seconds FROM farmrun_runs", fmt.Sprint(clock.Lease.Seconds()))
	run(t, user(t, c.Address), "UPDATE farmrun_runs SET lease_seconds = 0.5")
	testbed.Eventually(t, "the lease runs out", func() bool { return c.Describe().Running == nil })
	c.Own().Define(storetest.Signature("x:int", "y:int")).Commit(storetest.Result(1))
	storetest.Check(t, p.Process.Signal(syscall.SIGCONT))
	storetest.WantError(t, p.Finish(), nil, store.ErrFenced.Error())
	c.WantRows(store.Query{}, "0 0", "1 10")
}

// No timeout of the server's ends a session that waits inside COPY.
func TestOwnerFrozenInCopyIsTakenOver(t *testing.T) {
	t.Parallel()
	c := storetest.Start(t, testbed.Database(t))
	storetest.Check(t, c.Store.Close())
	frozen, admin := user(t, c.Address), user(t, c.Address)
	run(t, admin, "UPDATE farmrun_runs SET seen = seen - interval '1 day'")
	run(t, frozen, "BEGIN; SELECT pg_advisory_lock_shared(owner), pg_advisory_lock_shared(-owner) FROM farmrun_campaigns FOR UPDATE")
	rows, wake := io.Pipe()
	ended := make(chan error)
	go func() {
		_, err := frozen.CopyFrom(t.Context(), rows, "COPY c FROM STDIN")
		ended <- err
	}()
	testbed.Eventually(t, "the COPY starts", func() bool {
		return run(t, admin, "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND query LIKE 'COPY%' AND wait_event = 'ClientRead'") == "1"
	})
	storetest.Start(t, c.Address).Commit(storetest.Result(0))
	storetest.Check(t, wake.Close())
	if <-ended == nil {
		t.Error("the frozen COPY went through")
	}
}

func TestFrozenServerHangsNoCommit(t *testing.T) {
	c := storetest.Start(t, testbed.Database(t))
	admin := user(t, c.Address)
	writers := strings.Replace(lockedSessions, "$1", "(SELECT -owner FROM farmrun_campaigns)", 1)
	usual := clock.Silence
	defer func() { clock.Silence = usual }()
	clock.Silence = 200 * time.Millisecond
	endSessions(t, admin, writers) // the next connection has the short silence
	run(t, admin, `CREATE FUNCTION slow() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN PERFORM pg_sleep(0.6); RETURN new; END$$;
		CREATE TRIGGER slow BEFORE INSERT ON c EXECUTE FUNCTION slow()`)
	storetest.Check(t, c.CommitWithRetries(storetest.Result(0))) // a server that is silent because it works is waited for
	run(t, admin, "DROP TRIGGER slow ON c")

	clock.Silence = usual
	awaitCount(t, admin, writers, "1")
	pid, err := strconv.Atoi(run(t, admin, "SELECT pid"+writers))
	storetest.Check(t, err)
	storetest.Check(t, syscall.Kill(pid, syscall.SIGSTOP))
	defer func() { storetest.Check(t, syscall.Kill(pid, syscall.SIGCONT)) }()
	c.Commit(storetest.Result(1))
	c.WantCounts(store.Counts{Done: 2})
}

func TestNewColumnWaitsForNoReader(t *testing.T) {
	t.Parallel()
	c := storetest.Start(t, testbed.Database(t))
	reader := user(t, c.Address)
	run(t, reader, "BEGIN; SELECT * FROM c")
	c.Commit(storetest.Result(0))
	c.Signatures = []store.Signature{storetest.Signature("x:int", "added:int")}
	commitAfterOutage(t, c, func() { run(t, reader, "COMMIT") }, "another session")
}

func TestCancelledCommitCanBeRepeated(t *testing.T) {
	t.Parallel()
	c := storetest.Start(t, testbed.Database(t))
	other := user(t, c.Address)
	run(t, other, "BEGIN; LOCK c")
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	batch := c.Batch(storetest.Result(0))
	_, err := c.Owner.Commit(ctx, batch)
	storetest.WantError(t, err, context.DeadlineExceeded)
	run(t, other, "COMMIT")
	_, err = c.Owner.Commit(t.Context(), batch)
	storetest.Check(t, err)
	c.WantCounts(store.Counts{Done: 1})
}

func TestServerFaultsAreTransient(t *testing.T) {
	t.Parallel()
	u := parse(t, testbed.Database(t))
	admin, role := user(t, u.String()), "role_"+strings.TrimPrefix(u.Path, "/")
	run(t, admin, fmt.Sprintf(`CREATE ROLE %s LOGIN; GRANT ALL ON SCHEMA public TO %[1]s; ALTER ROLE %[1]s SET statement_timeout = '1s';
		ALTER ROLE %[1]s SET idle_in_transaction_session_timeout = '1s'; ALTER ROLE %[1]s SET synchronous_commit = off`, role))
	c := storetest.Start(t, strings.Replace(u.String(), u.User.String()+"@", role+"@", 1))
	c.WantSelect("SELECT current_setting('statement_timeout'), current_setting('idle_in_transaction_session_timeout'), current_setting('synchronous_commit')", "0 0 on")
	alter := func(change string) func() {
		return func() { run(t, admin, "ALTER ROLE "+role+" "+change) }
	}
	disconnect := func() {
		endSessions(t, admin, " FROM pg_stat_activity WHERE usename = '"+role+"'")
	}
	alter("SET default_transaction_read_only = on")()
	disconnect()
	commitAfterOutage(t, c, alter("RESET default_transaction_read_only"), "read-only")
	alter("CONNECTION LIMIT 0")()
	disconnect()
	commitAfterOutage(t, c, alter("CONNECTION LIMIT -1"), "too many connections")

	run(t, admin, `CREATE FUNCTION fill() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN RAISE disk_full; END$$;
		CREATE TRIGGER fill BEFORE INSERT ON c EXECUTE FUNCTION fill()`)
	commitAfterOutage(t, c, func() { run(t, admin, "DROP TRIGGER fill ON c") }, "free some space")

	run(t, admin, "REVOKE INSERT ON c FROM "+role)
	if _, err := c.Owner.Commit(t.Context(), c.Batch(storetest.Result(99))); err == nil || errors.Is(err, store.ErrAway) {
		t.Errorf("a missing right gave %v, want a lasting error", err)
	}
}
