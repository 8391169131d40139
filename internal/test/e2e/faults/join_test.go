package faults_test

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/farmrun/farmrun/internal/test/e2e"
	"github.com/farmrun/farmrun/internal/test/testbed"
)

func (f *fixture) join(args ...string) *e2e.Process {
	f.t.Helper()
	return f.start(append(args, "--join")...)
}

// joinAtGate starts a run, and returns when all its workers wait at the gate.
func (f *fixture) joinAtGate(args ...string) *e2e.Process {
	f.t.Helper()
	before := len(f.journal("wait"))
	p := f.join(args...)
	p.Await("its workers wait", func() bool { return len(f.journal("wait")) >= before+workers })
	return p
}

// expectShared waits for runs, of which one at least must see the end.
func expectShared(t *testing.T, last int, runs ...*e2e.Process) (ran int) {
	t.Helper()
	var codes []int
	for _, p := range runs {
		codes = append(codes, p.Code())
		ran += int(p.Summary().Ran)
	}
	if !slices.Contains(codes, last) || slices.ContainsFunc(codes, func(code int) bool { return code != last && code != 76 }) {
		t.Fatalf("the exit codes are %v, want %d or 76, and not 76 alone", codes, last)
	}
	return ran
}

func freeze(p *e2e.Process, signal syscall.Signal) {
	p.Signal(signal)
	for _, q := range testbed.Descendants(p.PID) {
		q.Signal(signal)
	}
}

func TestRunsThatStartAtOnceOnAnEmptyDatabaseRunEachTaskOnce(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 300, "  ms: 5\nsinks: [{type: exec, command: cat >> fed}, {type: csv, path: out.csv}]")
	f.gate(0)
	runs := []*e2e.Process{f.join(), f.join(), f.join(), f.join()}
	runs[0].Await("every worker has a task", func() bool { return len(f.journal("wait")) == 4*workers })
	var status struct{ Runs []struct{ Workers int } }
	f.must(json.Unmarshal([]byte(f.Do("status", "--json").Expect(0).Stdout()), &status))
	f.expect("live runs", len(status.Runs), 4)
	f.expect("live runs in the report", strings.Count(f.Do("report", "-o", "-").Expect(0).Stdout(), "with 3 workers since"), 4)
	runs[0].Await("only the run that feeds the sinks has more than two connections", func() bool {
		return f.count("pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()") <= 4*2+2
	})
	f.openGate()
	f.expect("tasks that ran", expectShared(t, 0, runs...), f.total)
	f.expect("tasks that started", len(f.journal("start")), f.total)
	f.expectNoAttemptLost()
	f.expect("gaps in _seq", int(f.Number("SELECT max(_seq) FROM sweep")), f.total)
	f.expect("lines for the exec sink", strings.Count(f.Read("fed"), "\n"), f.total)
	f.expect("lines of the file sink", strings.Count(f.Read("out.csv"), "\n"), f.total+1)
}

func TestRunsUnderDifferentMPIsShareACampaign(t *testing.T) {
	f := newFixture(t, 50, "")
	f.gate(0)
	local := f.joinAtGate()
	for _, m := range testbed.MPIs(t) { // one MPI job at a time
		f.Launcher = e2e.Under(m)
		p := f.joinAtGate("--set", "stop_grace=100ms")
		p.Signal(syscall.SIGTERM)
		p.Expect(75)
	}
	f.openGate()
	local.Expect(0)
	f.expectNoAttemptLost()
}

func TestRunLeavesWhenALiveOneHoldsTheRestAndTakesItFromADeadOne(t *testing.T) {
	t.Parallel()
	f := newFixture(t, workers, "", half)
	f.gate(0)
	first := f.joinAtGate()
	f.join().Expect(76, "other live runs hold the 3 tasks left")
	f.start().Expect(2, "a run with --join works beside them")
	f.Do("forget", "--yes").Expect(2, "wait for the joined runs")
	f.join("--set", "i={range: [1, 4]}").Expect(2, "4 tasks here, and 3 there; they have `i: {range: \\[1, 3\\]}`")
	f.join("--set", "seed=1", "--rerun-stale").Expect(2, "the seed changed from 0 to 1")
	first.KillAll()
	f.openGate()
	f.join().Expect(0)
	f.expectComplete(0)
}

func TestFrozenRunLosesItsTasksAndDoublesNothingWhenItThaws(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 40, "sinks: [{type: csv, path: out.csv}]", fifth)
	f.gate(5)
	frozen := f.joinAtGate()
	freeze(frozen, syscall.SIGSTOP)
	f.openGate()
	f.join().Expect(0, "run 1 has fallen silent")
	f.expect("lines of the sink", strings.Count(f.Read("out.csv"), "\n"), f.total+1)
	freeze(frozen, syscall.SIGCONT)
	frozen.Expect(0)
	f.expectComplete(0)
	f.expect("lines of the sink", strings.Count(f.Read("out.csv"), "\n"), f.total+1)
}

func TestRunThatWasCutOffLosesNothingIfNoOtherNeededItsTasks(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 40, "", fifth)
	f.gate(0)
	database, proxy := f.Store, testbed.NewProxy(t, f.Store)
	f.Store = proxy.URL()
	away := f.joinAtGate()
	f.Store = database
	other := f.joinAtGate()
	proxy.Cut()
	other.Await("the first run's lease has run out", func() bool {
		return f.count("farmrun_runs WHERE number = 1 AND seen < now() - interval '7 seconds'") == 1
	})
	proxy.Mend()
	other.Await("it is back", func() bool {
		return f.count("farmrun_runs WHERE number = 1 AND seen > now() - interval '1 second'") == 1
	})
	f.openGate()
	expectShared(t, 0, away, other)
	f.expect("tasks that started", len(f.journal("start")), f.total)
	f.expectNoAttemptLost()
}

func TestLostReplyToAJoinedCommitStoresItOnce(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 40, "")
	f.gate(0)
	proxy := testbed.NewProxy(t, f.Store)
	f.Store = proxy.URL()
	p := f.joinAtGate()
	proxy.LoseCommitReply()
	f.openGate()
	f.expect("tasks that ran", int(p.Expect(0).Summary().Ran), f.total)
	f.expect("lost replies", proxy.LostReplies(), 1)
	f.expectNoAttemptLost()
}

func TestNewcomerRetriesTheFailuresOfLiveRuns(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 5, "")
	f.Write("faults", "1=permanent 2=permanent")
	f.gate(2)
	first := f.joinAtGate()
	first.Await("the failures are stored", func() bool { return f.count(e2e.Failures) == 2 })
	f.Write("faults", "2=permanent")
	f.expect("retried tasks", int(f.join("--retry-failed").Expect(76).Summary().Ran), 2)
	f.openGate()
	first.Expect(1)
	f.expectComplete(1)
}

func TestJoinedRunGivesUpOnlyOnAProgramThatFailsAllOverTheSweep(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 100_000, "retries: 0")
	f.Write("faults", "*=error")
	f.join().Expect(69, "as did as many from all over the sweep")
	if failed, last := f.count(e2e.Failures), f.Number("SELECT max(i) FROM sweep_failures"); failed > 10_000 || last < 90_000 {
		t.Errorf("%d tasks have failed, up to number %v", failed, last)
	}
}

func TestJoinedRunGetsPastABadStartOfTheSweep(t *testing.T) {
	t.Parallel()
	c := e2e.New(t, "", "params: {i: {range: [0, 599]}}\ncommand: test {i} -ge 250\nretries: 0")
	c.Store = testbed.Database(t)
	if s := c.Run("--join").Expect(1).Summary(); s.Done != 350 {
		t.Errorf("the summary is %+v", s)
	}
}

func TestRunGivesBackItsReserveWhenTasksBecomeSlow(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1000+4*workers, "", half)
	f.gate(1000)
	first := f.joinAtGate()
	first.Await("it holds little more than its workers do", func() bool {
		return f.Number(`SELECT coalesce(sum((s->>1)::int - (s->>0)::int), 0) FROM farmrun_leases, json_array_elements(nullif(leases, '')::json->'held'->'1') s`) <= 2*workers
	})
	second := f.joinAtGate()
	f.openGate()
	expectShared(t, 0, first, second)
	f.expect("tasks that started", len(f.journal("start")), f.total)
}

func TestRunWaitsForTheTasksOfOneThatIsStopping(t *testing.T) {
	t.Parallel()
	f := newFixture(t, workers, "")
	f.gate(0)
	first := f.joinAtGate()
	first.Signal(syscall.SIGTERM)
	first.Await("it is leaving", func() bool { return f.count(`farmrun_leases WHERE leases LIKE '%"leaving":[1]%'`) == 1 })
	second := f.joinAtGate()
	first.Expect(75)
	f.openGate()
	second.Expect(0)
	f.expectNoAttemptLost()
}

func TestFailureThatAnotherRunRetriesIsNotTheEnd(t *testing.T) {
	t.Parallel()
	f := newFixture(t, workers, "")
	f.Write("faults", "*=permanent")
	f.join().Expect(1)
	f.Write("faults", "")
	f.gate(0)
	first := f.joinAtGate("--retry-failed")
	f.join().Expect(76)
	f.openGate()
	first.Expect(0)
}

func TestRunWaitsItsTurnAtAFullServer(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 30, "", half)
	admin := f.Store
	f.Query("CREATE ROLE few LOGIN CONNECTION LIMIT 3")
	f.Query("GRANT ALL ON SCHEMA public TO few")
	f.Store = regexp.MustCompile(`//\w+@`).ReplaceAllString(admin, "//few@")
	f.gate(0)
	first := f.joinAtGate()
	second := f.join()
	second.AwaitStderr("waiting for a free connection")
	f.openGate()
	expectShared(t, 0, first, second)
	f.Store = admin
	f.expectNoAttemptLost()
}

func TestJoinIsRefusedWithSQLite(t *testing.T) {
	t.Parallel()
	e2e.New(t, "", "command: touch ran").Run("--join").Expect(2, "needs a PostgreSQL store.*--store")
}

// Each task writes its own process's number, both to its folder and to its row, under a column of its own making.
const joinedFolders = `params: {i: {range: [1, 24]}}
output: json
stages:
  make:
    command: |
      echo {i} >> begun
      while [ ! -e open ]; do sleep 0.05; done
      echo $$ > {_out}/pid
      echo "{\"pid\": $$, \"c$(({i} % 5))\": {i}}"
  look: {after: make, command: 'echo "{\"right\": $(($(cat {make._out}/pid) == {make.pid}))}"'}
  count: {gather: look, command: 'grep -c "\"right\":1" {look}', output: text}`

func TestJoinedRunsGoThroughStagesWithFoldersAndDiscoveredColumns(t *testing.T) {
	t.Parallel()
	c := e2e.New(t, "", joinedFolders)
	c.Store, c.Env = testbed.Database(t), []string{half}
	var runs []*e2e.Process
	for np := 2; np <= 4; np++ {
		runs = append(runs, c.Start("--join", "-np", strconv.Itoa(np)))
	}
	runs[0].Await("every worker has a task", func() bool { return strings.Count(c.Read("begun"), "\n") == 6 })
	c.Run("--join", "--rerun-stale", "--set", "stages.count.command=true").Expect(2, "stage count differ from those of the live runs")
	c.Write("open", "")
	if ran := expectShared(t, 0, runs...); ran != 49 || c.Number("SELECT stdout FROM sweep_count") != 24 {
		t.Errorf("%d tasks ran, and the count is %v", ran, c.Query("SELECT * FROM sweep_count"))
	}
	if sum := c.Number("SELECT sum(coalesce(c0, c1, c2, c3, c4)) FROM sweep_make"); sum != 24*25/2 {
		t.Errorf("the discovered columns sum to %v", sum)
	}
}

func TestSpoolOfTheLastRunIsStoredWithItsFolders(t *testing.T) {
	t.Parallel()
	c := e2e.New(t, "", strings.Replace(joinedFolders, "[1, 24]", "[1, 3]", 1))
	database := testbed.Database(t)
	proxy := testbed.NewProxy(t, database)
	c.Store, c.Env = proxy.URL(), []string{fifth}
	p := c.Start("--join", "-np", "4")
	p.Await("every worker has a task", func() bool { return strings.Count(c.Read("begun"), "\n") == 3 })
	proxy.Cut()
	c.Write("open", "")
	p.Expect(69, "3 results safe in")
	c.Store = database
	c.Run("--join").Expect(0, "stored 3 results from an earlier run's spool")
	if got := fmt.Sprint(c.Query("SELECT stdout FROM sweep_count"), strings.Count(c.Read("begun"), "\n")); got != "[[3]] 3" {
		t.Errorf("the right folders and the tasks that began are %s", got)
	}
}
