package postgres

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/farmrun/farmrun/internal/clock"
	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/test/storetest"
	"github.com/farmrun/farmrun/internal/test/testbed"
)

const (
	sessions       = " FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'farmrun'"
	loadedSessions = sessions + " AND state = 'idle in transaction' AND query LIKE 'COPY%'"
)

// batchesOfTen returns n batches of ten results.
func batchesOfTen(c *storetest.Campaign, n int) (batches []*store.Batch) {
	for i := range n {
		batches = append(batches, c.Batch(storetest.Results(10*i, 10*i+10)...))
	}
	return batches
}

func awaitCount(t *testing.T, admin *pgconn.PgConn, from, want string) {
	t.Helper()
	testbed.Eventually(t, want+from, func() bool { return run(t, admin, "SELECT count(*)"+from) == want })
}

// preloadTwo returns four batches, of which the server has loaded the first two.
func preloadTwo(t *testing.T, c *storetest.Campaign, admin *pgconn.PgConn) []*store.Batch {
	t.Helper()
	batches := batchesOfTen(c, 4)
	for _, b := range batches {
		c.Owner.Preload(t.Context(), b)
	}
	awaitCount(t, admin, loadedSessions, "2")
	return batches
}

// wantInOrder wants each of the first n results once, with no gap in the sequence.
func wantInOrder(c *storetest.Campaign, n string) {
	c.T.Helper()
	c.WantSelect("SELECT count(*), count(DISTINCT x) FILTER (WHERE _seq = x + 1) FROM c", n+" "+n)
}

func TestPreloadedRowsAreTheOnesCommittedAndUnseenUntilThen(t *testing.T) {
	t.Parallel()
	c := storetest.Start(t, testbed.Database(t))
	admin := user(t, c.Address)
	batches := preloadTwo(t, c, admin)
	c.WantCounts(store.Counts{})
	if statement := run(t, admin, "SELECT query"+loadedSessions); !strings.Contains(statement, "_attempts") {
		t.Errorf("%s leaves a column to its default", statement)
	}
	loaders := run(t, admin, "SELECT string_agg(backend_xid::text, ',')"+loadedSessions)
	storetest.Equal(t, c.Pipeline(batches...)[3], store.Receipt{Results: 10, LastSeq: 40})
	wantInOrder(c, "40")
	c.WantSelect("SELECT count(*) FROM c WHERE xmin::text::bigint IN ("+loaders+")", "20")
	c.WantSelect("SELECT DISTINCT _replicate, _run, _rank, _attempts FROM c", "2 1 3 1")
}

// The tables that earlier releases made have defaults.
func TestChangedDefaultReachesNoRow(t *testing.T) {
	t.Parallel()
	for _, change := range []string{"SET DEFAULT 9", "DROP DEFAULT"} {
		c := storetest.Start(t, testbed.Database(t))
		run(t, user(t, c.Address), "ALTER TABLE c ALTER _attempts "+change)
		c.Pipeline(batchesOfTen(c, 3)...)
		wantInOrder(c, "30")
		c.WantSelect("SELECT DISTINCT _attempts FROM c", "1")
	}
}

func TestTriggerSeesEachRowOnceAndAllEarlierOnes(t *testing.T) {
	t.Parallel()
	c := storetest.Start(t, testbed.Database(t))
	run(t, user(t, c.Address), `CREATE SEQUENCE calls; CREATE FUNCTION tally() RETURNS trigger LANGUAGE plpgsql AS
		$$BEGIN PERFORM nextval('calls'); new.y := (SELECT count(*) FROM c); RETURN new; END$$;
		CREATE TRIGGER tally BEFORE INSERT ON c FOR EACH ROW EXECUTE FUNCTION tally()`)
	c.Pipeline(batchesOfTen(c, 4)...)
	c.WantSelect("SELECT count(*), (SELECT last_value FROM calls) FROM c WHERE x = y", "40 40")
}

func TestPreloadTouchesNoForeignTable(t *testing.T) {
	t.Parallel()
	c := storetest.Start(t, testbed.Database(t))
	run(t, user(t, c.Address), "ALTER TABLE c RENAME TO old; CREATE TABLE c (LIKE old INCLUDING DEFAULTS)")
	batch := batchesOfTen(c, 1)[0]
	c.Owner.Preload(t.Context(), batch)
	awaitCount(t, user(t, c.Address), sessions+" AND state = 'idle in transaction' AND query NOT LIKE 'BEGIN%'", "1")
	_, err := c.Owner.Commit(t.Context(), batch)
	storetest.WantError(t, err, nil, "did not create")
	c.WantSelect("SELECT pg_relation_size('c')", "0")
}

func TestRefusalInOnePreloadLeavesNoGapBeforeTheNext(t *testing.T) {
	t.Parallel()
	c := storetest.Start(t, testbed.Database(t))
	run(t, user(t, c.Address), "ALTER TABLE c ADD CHECK (x <> 3)")
	storetest.Equal(t, c.Pipeline(batchesOfTen(c, 2)...), []store.Receipt{{Results: 9, Failures: 1, LastSeq: 9}, {Results: 10, LastSeq: 19}})
	c.WantSelect("SELECT count(DISTINCT _seq), max(_seq) FROM c", "19 19")
}

// The first preload waits for the second's row, and the second for the first's commit.
func TestEarlierBatchWinsAUniqueKeyWhicheverLoadsFirst(t *testing.T) {
	t.Parallel()
	c := storetest.Start(t, testbed.Database(t))
	admin, gate := user(t, c.Address), user(t, c.Address)
	run(t, admin, `CREATE FUNCTION gate(x bigint) RETURNS bool LANGUAGE plpgsql AS
		$$BEGIN IF x = 0 THEN PERFORM pg_advisory_xact_lock_shared(7); END IF; RETURN true; END$$;
		ALTER TABLE c ADD CHECK (gate(x)), ADD UNIQUE (y)`)
	run(t, gate, "SELECT pg_advisory_lock(7)")
	twin := storetest.Result(1)
	twin.Body = storetest.Result(0).Body
	first, second := c.Batch(storetest.Result(0)), c.Batch(twin)
	c.Owner.Preload(t.Context(), first)
	c.Owner.Preload(t.Context(), second)
	awaitCount(t, admin, loadedSessions, "1")
	run(t, gate, "SELECT pg_advisory_unlock(7)")
	storetest.Equal(t, c.Pipeline(first, second), []store.Receipt{{Results: 1, LastSeq: 1}, {Failures: 1, LastSeq: 1}})
	c.WantRows(store.Query{}, "0 0")
}

func TestLostReplyToAPreloadedCommitStoresBatchOnce(t *testing.T) {
	t.Parallel()
	address := testbed.Database(t)
	proxy := testbed.NewProxy(t, address)
	c := storetest.Start(t, proxy.URL())
	batches := preloadTwo(t, c, user(t, address))
	proxy.LoseCommitReply()
	storetest.Equal(t, c.Pipeline(batches...)[0], store.Receipt{Results: 10, LastSeq: 10})
	storetest.Equal(t, proxy.LostReplies(), 1)
	wantInOrder(c, "40")
}

func TestKilledPreloadsCostNothingAndPreloadingResumes(t *testing.T) {
	t.Parallel()
	c := storetest.Start(t, testbed.Database(t))
	admin := user(t, c.Address)
	batches := batchesOfTen(c, 70)
	c.Owner.Preload(t.Context(), batches[0])
	awaitCount(t, admin, loadedSessions, "1")
	endSessions(t, admin, loadedSessions)
	c.Pipeline(batches[:69]...)
	c.Owner.Preload(t.Context(), batches[69])
	awaitCount(t, admin, loadedSessions, "1")
	c.Pipeline(batches[69])
	wantInOrder(c, "700")
}

func TestFencedOwnerCommitsNoPreload(t *testing.T) {
	t.Parallel()
	c := storetest.Start(t, testbed.Database(t))
	admin := user(t, c.Address)
	batches := preloadTwo(t, c, admin)
	run(t, admin, "UPDATE farmrun_campaigns SET epoch = epoch + 1")
	_, err := c.Owner.Commit(t.Context(), batches[0])
	storetest.WantError(t, err, store.ErrFenced)
	c.WantCounts(store.Counts{})
}

func TestPreloadCommitsOnlyWhereItAssumedItWould(t *testing.T) {
	t.Parallel()
	c := storetest.Start(t, testbed.Database(t))
	admin := user(t, c.Address)
	batches := preloadTwo(t, c, admin)
	run(t, admin, "UPDATE farmrun_campaigns SET last_seq = 100")
	c.Pipeline(batches...)
	c.WantSelect("SELECT count(*) FROM c WHERE _seq = x + 101", "40")
}

func TestNextOwnerEndsThePreloadsOfASilentOne(t *testing.T) {
	t.Parallel()
	c := storetest.Start(t, testbed.Database(t))
	admin := user(t, c.Address)
	preloadTwo(t, c, admin)
	run(t, admin, "UPDATE farmrun_runs SET seen = seen - interval '1 day'; CREATE RULE silent AS ON UPDATE TO farmrun_runs WHERE old.number = 1 DO INSTEAD NOTHING")
	next := storetest.Open(t, c.Address, "c").Own().Define(storetest.Signature("x:int", "y:int added:int"))
	next.WantCounts(store.Counts{})
	awaitCount(t, admin, loadedSessions, "0")
}

func TestReleaseRollsPreloadsBack(t *testing.T) {
	t.Parallel()
	c := storetest.Start(t, testbed.Database(t))
	admin := user(t, c.Address)
	preloadTwo(t, c, admin)
	storetest.Check(t, c.Owner.Release(t.Context(), "stopped"))
	awaitCount(t, admin, sessions, "0")
	c.WantCounts(store.Counts{})
}

func TestPreloadsLeaveTheLastConnectionsAlone(t *testing.T) {
	t.Parallel()
	for _, limit := range []struct {
		of        string
		n         int
		preloaded bool
	}{{"ROLE", 2, false}, {"ROLE", 6, false}, {"DATABASE", 7, false}, {"ROLE", 7, true}} {
		u := parse(t, testbed.Database(t))
		admin, name := user(t, u.String()), strings.TrimPrefix(u.Path, "/")
		run(t, admin, "CREATE ROLE "+name+" LOGIN; GRANT ALL ON SCHEMA public TO "+name)
		c := storetest.Start(t, strings.Replace(u.String(), u.User.String()+"@", name+"@", 1))
		awaitCount(t, admin, sessions, "2")
		own := run(t, admin, "SELECT string_agg(pid::text, ',')"+sessions)
		run(t, admin, fmt.Sprintf("ALTER %s %s CONNECTION LIMIT %d", limit.of, name, limit.n))
		run(t, admin, "ALTER TABLE c ADD loader int DEFAULT pg_backend_pid()")
		c.Pipeline(batchesOfTen(c, 1)...)
		if preloaded := run(t, admin, "SELECT count(*) FROM c WHERE loader NOT IN ("+own+")") == "10"; preloaded != limit.preloaded {
			t.Errorf("under %+v, preloaded is %t", limit, preloaded)
		}
		storetest.Equal(t, run(t, admin, "SELECT count(*) FROM c"), "10")
		awaitCount(t, admin, sessions+" AND pid IN ("+own+")", "2")
		storetest.Check(t, c.Store.Close())
	}
}

func TestIdlePreloadsGiveTheirConnectionsBack(t *testing.T) {
	usual := clock.Heartbeat
	t.Cleanup(func() { clock.Heartbeat = usual }) // after the store has closed
	clock.Heartbeat = 20 * time.Millisecond
	c := storetest.Start(t, testbed.Database(t))
	admin := user(t, c.Address)
	c.Pipeline(preloadTwo(t, c, admin)...)
	awaitCount(t, admin, sessions, "2")
}
