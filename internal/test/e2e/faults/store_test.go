package faults_test

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/farmrun/farmrun/internal/test/e2e"
	"github.com/farmrun/farmrun/internal/test/testbed"
)

const spooling = "results wait in"

func (f *fixture) proxy() *testbed.Proxy {
	proxy := testbed.NewProxy(f.t, f.Store)
	f.Store = proxy.URL()
	return proxy
}

// spool returns the spool's files, oldest first.
func (f *fixture) spool() []string {
	files, _ := filepath.Glob(f.Path(".farm/sweep.spool/*"))
	return files
}

func (f *fixture) spoolSize() (size int64) {
	for _, file := range f.spool() {
		if info, err := os.Stat(file); err == nil {
			size += info.Size()
		}
	}
	return size
}

// outage checks that workers compute through a fault of the store, and that it costs nothing.
func (f *fixture) outage(begin, end func(), cause string) {
	f.t.Helper()
	p := f.startUpTo(20)
	begin()
	f.openGate()
	p.AwaitStderr(cause + ".*" + spooling)
	p.Await("all tasks are computed and some spooled", func() bool { return len(f.journal("end")) == f.total && f.spoolSize() > 0 })
	end()
	p.Expect(0, "the store is back")
	f.expectNoAttemptLost()
	f.expect("tasks that ran again", f.repeats(), 0)
}

func TestWorkersComputeWhilePostgresIsDead(t *testing.T) {
	t.Parallel()
	f, pg := newFixture(t, 300, ""), testbed.NewPostgres(t)
	f.Store = pg.URL()
	f.outage(pg.Kill, pg.Start, "")
}

func TestReadersLockCostsNothing(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 300, "")
	reader, err := pgx.Connect(t.Context(), f.Store)
	f.must(err)
	defer reader.Close(t.Context())
	exec := func(sql string) func() {
		return func() {
			_, err := reader.Exec(t.Context(), sql)
			f.must(err)
		}
	}
	f.outage(exec("BEGIN; LOCK TABLE sweep IN SHARE MODE"), exec("COMMIT"), "lock")
}

// The server gives the answer of a full disk. The next test fills a real one.
func TestFullDiskUnderPostgresCostsNothing(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 300, "")
	f.outage(func() {
		f.Query(`CREATE FUNCTION no_room() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE disk_full; END $$`)
		f.Query(`CREATE TRIGGER no_room BEFORE INSERT ON sweep EXECUTE FUNCTION no_room()`)
	}, func() { f.Query(`DROP TRIGGER no_room ON sweep`) }, "free some space")
}

func TestFullDiskUnderSQLiteCostsNothing(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 300, "  pad: 5000")
	f.Store = ""
	f.gate(20)
	p := f.Exec("unshare", "--map-root-user", "--mount", "sh", "-ec", `mkdir disk; mount -t tmpfs -o size=8m none disk
		"$0" sweep.yaml --launcher local -np 4 --store sqlite:disk/sweep.db; cp disk/sweep.db .`, f.Farmrun)
	f.awaitGate(p, 20)
	filler := fmt.Sprintf("/proc/%d/cwd/disk/filler", p.PID)
	if err := os.WriteFile(filler, make([]byte, 8<<20), 0o666); err == nil {
		t.Fatal("the disk is not full")
	}
	f.openGate()
	p.AwaitStderr("full.*" + spooling)
	f.must(os.Remove(filler))
	p.Expect(0, "the store is back")
	f.expectNoAttemptLost()
	f.expect("tasks that ran again", f.repeats(), 0)
}

func TestFullSpoolHoldsWorkersBack(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 2000, "  pad: 20000\nqueue: 1MiB\nspool: 2MiB")
	proxy := f.proxy()
	p := f.startUpTo(20)
	proxy.Cut()
	f.openGate()
	p.AwaitStderr("the spool is full; workers now wait")
	p.AwaitStderr("the store is away, .* spooled") // the next line of progress
	if size, ended := f.spoolSize(), len(f.journal("end")); size > 2<<20 || ended > f.total/2 {
		t.Errorf("the spool has %d bytes, and %d tasks have finished", size, ended)
	}
	proxy.Mend()
	p.Expect(0)
	f.expectNoAttemptLost()
	f.expect("tasks that ran again", f.repeats(), 0)
}

func TestFullSpoolAndLostStoreEndTheRun(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1000, "  pad: 20000\nqueue: 1MiB\nspool: 2MiB", fifth)
	proxy := f.proxy()
	p := f.startUpTo(20)
	proxy.Cut()
	f.openGate()
	p.Expect(69, "gave up after", "safe in", "will run again")
	proxy.Mend()
	f.resume().Expect(0, "from an earlier run's spool")
	f.expectNoAttemptLost()
}

func TestSpoolOutlivesTheRun(t *testing.T) {
	t.Parallel()
	const torn = 9
	for name, damage := range map[string]func([]byte) []byte{
		"whole":  func(b []byte) []byte { return b },
		"torn":   func(b []byte) []byte { return b[:len(b)-torn] },
		"zeroed": func(b []byte) []byte { return append(b[:len(b)-torn], make([]byte, 4096)...) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t, 100, "  pad: 50", fifth)
			proxy := f.proxy()
			p := f.startUpTo(20)
			proxy.Cut()
			stored := len(f.journal("end"))
			f.gate(60)
			p.Await("a first batch is spooled", func() bool { return f.spoolSize() > 0 })
			f.openGate()
			p.Expect(69, fmt.Sprintf(`%d results safe in .*sweep\.spool; run the same command again`, f.total-stored))

			last := f.spool()[len(f.spool())-1]
			content, err := os.ReadFile(last)
			f.must(err)
			f.must(os.WriteFile(last, damage(content), 0o666))
			proxy.Mend()
			p = f.resume().Expect(0, `stored [1-9]\d* results? from an earlier run's spool`)
			f.expectNoAttemptLost()
			if name == "whole" {
				f.expect("tasks that ran again", f.repeats(), 0)
				return
			}
			p.Expect(0, "their tasks run again")
			if f.repeats() == 0 || f.repeats() >= f.total-stored {
				t.Errorf("%d of %d spooled tasks ran again, want only the last batch", f.repeats(), f.total-stored)
			}
		})
	}
}

func TestForgettingTwoRowsKeepsTheRestOfTheSpool(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 100, "", tenth)
	proxy := f.proxy()
	p := f.startUpTo(20)
	proxy.Cut()
	f.openGate()
	p.Expect(69, "safe in")
	proxy.Mend()
	f.Do("forget", "--where", "i = 1", "--yes").Expect(0, "from an earlier run's spool", "removed 1 result")
	f.Do("forget", "--where", "i = 100", "--yes").Expect(0, "removed 1 result")
	f.expect("tasks that ran again", int(f.resume().Summary().Ran), 2)
	f.expectNoAttemptLost()
}

func TestLostStoreAtTheWalltimeLeavesASpool(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 100, "walltime: "+walltime.String())
	proxy := f.proxy()
	p := f.startUpTo(20)
	proxy.Cut()
	f.openGate()
	p.Expect(75, "walltime", "safe in")
	proxy.Mend()
	f.expect("tasks left for the next run", int(f.resume().Summary().Ran), 0)
	f.expectNoAttemptLost()
}

func TestLostCommitReplyStoresBatchOnce(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 100, "")
	proxy := f.proxy()
	p := f.startUpTo(20)
	proxy.LoseCommitReply()
	f.openGate()
	f.expect("tasks in the summary", int(p.Expect(0).Summary().Done), f.total)
	f.expectNoAttemptLost()
	f.expect("lost replies", proxy.LostReplies(), 1)
}

func TestRefusedRowFailsAlone(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 300, "")
	p := f.startUpTo(20)
	f.Query("ALTER TABLE sweep ADD CONSTRAINT unlucky CHECK (i <> 113)")
	f.openGate()
	f.expect("failures in the summary", int(p.Expect(1, `1 failure \(refused\).*unlucky`).Summary().Failed), 1)
	f.expectComplete(1)
	f.expect("failures of that task", f.count(e2e.Failures+" WHERE i = 113"), 1)
}

func TestLastingErrorOfTheStoreEndsTheRun(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 300, "")
	p := f.startUpTo(20)
	f.Query("ALTER TABLE sweep RENAME TO elsewhere")
	f.gate(40)
	p.Expect(69, `"sweep" has been dropped`, "safe in")
	f.Query("ALTER TABLE elsewhere RENAME TO sweep")
	f.resume()
	f.expectNoAttemptLost()
}

func TestSecondRunNamesTheOwner(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 60, "")
	p := f.startUpTo(20)
	host, _ := os.Hostname()
	f.start().Expect(2, "another run holds", host, fmt.Sprint(testbed.Descendants(p.PID)[0].PID))
	f.openGate()
	p.Expect(0)
	f.expectNoAttemptLost()
}

func TestFrozenMasterLosesItsLeaseAndStoresNothing(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 60, "", tenth)
	stale := f.startUpTo(20)
	frozen := f.Marker.Processes()
	for _, q := range frozen {
		q.Signal(syscall.SIGSTOP)
	}
	f.openGate()
	testbed.Eventually(t, "the lease runs out", func() bool { return f.start("--limit", "10").Code() == 75 })
	stored := f.Stored()
	for _, q := range frozen {
		q.Signal(syscall.SIGCONT)
	}
	stale.Expect(69, "another run has taken over")
	f.expect("results after the old master woke", f.Stored(), stored)
	f.resume()
	f.expectNoAttemptLost()
}
