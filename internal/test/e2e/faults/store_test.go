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

func (s *scene) proxy() *testbed.Proxy {
	proxy := testbed.NewProxy(s.t, s.Store)
	s.Store = proxy.URL()
	return proxy
}

// spool returns the spool's files, oldest first.
func (s *scene) spool() []string {
	files, _ := filepath.Glob(s.Path(".farm/sweep.spool/*"))
	return files
}

func (s *scene) spoolSize() (size int64) {
	for _, file := range s.spool() {
		if info, err := os.Stat(file); err == nil {
			size += info.Size()
		}
	}
	return size
}

// outage checks that workers compute through a fault of the store, and that it costs nothing.
func (s *scene) outage(begin, end func(), cause string) {
	s.t.Helper()
	p := s.startUpTo(20)
	begin()
	s.openGate()
	p.AwaitStderr(cause + ".*" + spooling)
	p.Await("all tasks are computed and some spooled", func() bool { return len(s.journal("end")) == s.total && s.spoolSize() > 0 })
	end()
	p.Expect(0, "the store is back")
	s.expectUnharmed()
	s.expect("tasks that ran again", s.repeats(), 0)
}

func TestWorkersComputeWhilePostgresIsDead(t *testing.T) {
	t.Parallel()
	s, pg := newScene(t, 300, ""), testbed.NewPostgres(t)
	s.Store = pg.URL()
	s.outage(pg.Kill, pg.Start, "")
}

func TestReadersLockCostsNothing(t *testing.T) {
	t.Parallel()
	s := newScene(t, 300, "")
	reader, err := pgx.Connect(t.Context(), s.Store)
	s.must(err)
	defer reader.Close(t.Context())
	exec := func(sql string) func() {
		return func() {
			_, err := reader.Exec(t.Context(), sql)
			s.must(err)
		}
	}
	s.outage(exec("BEGIN; LOCK TABLE sweep IN SHARE MODE"), exec("COMMIT"), "lock")
}

// The server gives the answer of a full disk. The next test fills a real one.
func TestFullDiskUnderPostgresCostsNothing(t *testing.T) {
	t.Parallel()
	s := newScene(t, 300, "")
	s.outage(func() {
		s.Query(`CREATE FUNCTION no_room() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE disk_full; END $$`)
		s.Query(`CREATE TRIGGER no_room BEFORE INSERT ON sweep EXECUTE FUNCTION no_room()`)
	}, func() { s.Query(`DROP TRIGGER no_room ON sweep`) }, "free some space")
}

func TestFullDiskUnderSQLiteCostsNothing(t *testing.T) {
	t.Parallel()
	s := newScene(t, 300, "  pad: 5000")
	s.Store = ""
	s.gate(20)
	p := s.Exec("unshare", "--map-root-user", "--mount", "sh", "-ec", `mkdir disk; mount -t tmpfs -o size=8m none disk
		"$0" sweep.yaml --launcher local -np 4 --store sqlite:disk/sweep.db; cp disk/sweep.db .`, s.Farmrun)
	s.awaitGate(p, 20)
	filler := fmt.Sprintf("/proc/%d/cwd/disk/filler", p.PID)
	if err := os.WriteFile(filler, make([]byte, 8<<20), 0o666); err == nil {
		t.Fatal("the disk is not full")
	}
	s.openGate()
	p.AwaitStderr("full.*" + spooling)
	s.must(os.Remove(filler))
	p.Expect(0, "the store is back")
	s.expectUnharmed()
	s.expect("tasks that ran again", s.repeats(), 0)
}

func TestFullSpoolHoldsWorkersBack(t *testing.T) {
	t.Parallel()
	s := newScene(t, 2000, "  pad: 20000\nqueue: 1MiB\nspool: 2MiB")
	proxy := s.proxy()
	p := s.startUpTo(20)
	proxy.Cut()
	s.openGate()
	p.AwaitStderr("the spool is full; workers now wait")
	p.AwaitStderr("the store is away, .* spooled") // the next line of progress
	if size, ended := s.spoolSize(), len(s.journal("end")); size > 2<<20 || ended > s.total/2 {
		t.Errorf("the spool has %d bytes, and %d tasks have finished", size, ended)
	}
	proxy.Mend()
	p.Expect(0)
	s.expectUnharmed()
	s.expect("tasks that ran again", s.repeats(), 0)
}

func TestFullSpoolAndLostStoreEndTheRun(t *testing.T) {
	t.Parallel()
	s := newScene(t, 1000, "  pad: 20000\nqueue: 1MiB\nspool: 2MiB", tenth)
	proxy := s.proxy()
	p := s.startUpTo(20)
	proxy.Cut()
	s.openGate()
	p.Expect(69, "gave up after", "safe in", "will run again")
	proxy.Mend()
	s.resume().Expect(0, "from an earlier run's spool")
	s.expectUnharmed()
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
			s := newScene(t, 100, "  pad: 50", "FARMRUN_TIME_SCALE=0.05")
			proxy := s.proxy()
			p := s.startUpTo(20)
			proxy.Cut()
			stored := len(s.journal("end"))
			s.gate(60)
			p.Await("a first batch is spooled", func() bool { return s.spoolSize() > 0 })
			s.openGate()
			p.Expect(69, fmt.Sprintf(`%d results safe in .*sweep\.spool; run the same command again`, s.total-stored))

			last := s.spool()[len(s.spool())-1]
			content, err := os.ReadFile(last)
			s.must(err)
			s.must(os.WriteFile(last, damage(content), 0o666))
			proxy.Mend()
			p = s.resume().Expect(0, `stored [1-9]\d* results? from an earlier run's spool`)
			s.expectUnharmed()
			if name == "whole" {
				s.expect("tasks that ran again", s.repeats(), 0)
			} else if p.Expect(0, "their tasks run again"); s.repeats() == 0 || s.repeats() >= s.total-stored {
				t.Errorf("%d of %d spooled tasks ran again, want only the last batch", s.repeats(), s.total-stored)
			}
		})
	}
}

func TestLostStoreAtTheWalltimeLeavesASpool(t *testing.T) {
	t.Parallel()
	s := newScene(t, 100, "walltime: 8s")
	proxy := s.proxy()
	p := s.startUpTo(20)
	proxy.Cut()
	s.openGate()
	p.Expect(75, "walltime", "safe in")
	proxy.Mend()
	s.expect("tasks left for the next run", int(s.resume().Summary().Ran), 0)
	s.expectUnharmed()
}

func TestLostCommitReplyStoresBatchOnce(t *testing.T) {
	t.Parallel()
	s := newScene(t, 100, "")
	proxy := s.proxy()
	p := s.startUpTo(20)
	proxy.LoseCommitReply()
	s.openGate()
	s.expect("tasks in the summary", int(p.Expect(0).Summary().Done), s.total)
	s.expectUnharmed()
	s.expect("lost replies", proxy.LostReplies(), 1)
}

func TestRefusedRowFailsAlone(t *testing.T) {
	t.Parallel()
	s := newScene(t, 300, "")
	p := s.startUpTo(20)
	s.Query("ALTER TABLE sweep ADD CONSTRAINT unlucky CHECK (i <> 113)")
	s.openGate()
	s.expect("failures in the summary", int(p.Expect(1, `1 failure \(refused\).*unlucky`).Summary().Failed), 1)
	s.expectSettled(1)
	s.expect("failures of that task", s.count(e2e.Failures+" WHERE i = 113"), 1)
}

func TestLastingErrorOfTheStoreEndsTheRun(t *testing.T) {
	t.Parallel()
	s := newScene(t, 300, "")
	p := s.startUpTo(20)
	s.Query("ALTER TABLE sweep RENAME TO elsewhere")
	s.gate(40)
	p.Expect(69, `"sweep" has been dropped`, "safe in")
	s.Query("ALTER TABLE elsewhere RENAME TO sweep")
	s.resume()
	s.expectUnharmed()
}

func TestSecondRunNamesTheOwner(t *testing.T) {
	t.Parallel()
	s := newScene(t, 60, "")
	p := s.startUpTo(20)
	host, _ := os.Hostname()
	s.start().Expect(2, "another run holds", host, fmt.Sprint(testbed.Descendants(p.PID)[0].PID))
	s.openGate()
	p.Expect(0)
	s.expectUnharmed()
}

func TestFrozenMasterLosesItsLeaseAndStoresNothing(t *testing.T) {
	t.Parallel()
	s := newScene(t, 60, "", "FARMRUN_TIME_SCALE=0.05")
	stale := s.startUpTo(20)
	frozen := s.Marker.Processes()
	for _, q := range frozen {
		q.Signal(syscall.SIGSTOP)
	}
	s.openGate()
	testbed.Eventually(t, "the lease runs out", func() bool { return s.start("--limit", "10").Code() == 75 })
	stored := s.Stored()
	for _, q := range frozen {
		q.Signal(syscall.SIGCONT)
	}
	stale.Expect(69, "another run has taken over")
	s.expect("results after the old master woke", s.Stored(), stored)
	s.resume()
	s.expectUnharmed()
}
