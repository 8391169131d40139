// Package faults_test harms real runs, on real MPI and real PostgreSQL, in each way that
// docs/failures.md lists.
package faults_test

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/farmrun/farmrun/internal/clock"
	"github.com/farmrun/farmrun/internal/test/e2e"
	"github.com/farmrun/farmrun/internal/test/testbed"
)

func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "8") // the parallel tests mostly wait; -parallel still overrides
	testbed.Main(m)
}

const (
	workers = 3

	// A test shortens farmrun's waits only as far as it must, since a busy machine can miss a
	// short one. Tests that hold the MPI lock delay all others, so they take the shortest; those
	// that run in parallel can afford to wait.
	half      = clock.ScaleVariable + "=0.5"
	fifth     = clock.ScaleVariable + "=0.2"
	tenth     = clock.ScaleVariable + "=0.1"
	twentieth = clock.ScaleVariable + "=0.05"

	// walltime leaves a busy machine 20 s to start a run, and 2 s to end it.
	walltime = 25 * time.Second
)

// A fixture is a campaign of testdata/faulty in PostgreSQL, with the tasks i = 1 to total.
type fixture struct {
	*e2e.Campaign
	t     *testing.T
	total int

	waitsBeforeGate int // entries of the journal that belong to earlier gates
}

// newFixture appends more to the config, right after the parameters.
func newFixture(t *testing.T, total int, more string, env ...string) *fixture {
	t.Helper()
	c := e2e.New(t, "./internal/test/e2e/faults/testdata/faulty", fmt.Sprintf("params:\n  i: {range: [1, %d]}\n%s", total, more))
	c.Store = testbed.Database(t)
	c.Env = env
	return &fixture{Campaign: c, t: t, total: total}
}

// eachLauncher runs test under each MPI, and under none.
func eachLauncher(t *testing.T, test func(*testing.T, e2e.Launcher)) {
	eachMPI(t, test)
	t.Run("local", func(t *testing.T) { test(t, e2e.Launcher{}) })
}

func eachMPI(t *testing.T, test func(*testing.T, e2e.Launcher)) {
	e2e.EachMPI(t, func(t *testing.T, m testbed.MPI) { test(t, e2e.Under(m)) })
}

func (f *fixture) start(args ...string) *e2e.Process {
	f.t.Helper()
	return f.Start(append([]string{"-np", strconv.Itoa(workers + 1)}, args...)...)
}

// startUpTo starts a run, and returns when every worker waits in a task after the given one.
func (f *fixture) startUpTo(last int) *e2e.Process {
	f.t.Helper()
	f.gate(last)
	p := f.start()
	f.awaitGate(p, last)
	f.awaitStored(p)
	return p
}

// gate makes the tasks after the given one wait.
func (f *fixture) gate(last int) {
	f.waitsBeforeGate = len(f.journal("wait"))
	f.Write("gate.new", strconv.Itoa(last))
	f.must(os.Rename(f.Path("gate.new"), f.Path("gate")))
}

func (f *fixture) openGate() { f.must(os.Remove(f.Path("gate"))) }

func (f *fixture) awaitGate(p *e2e.Process, last int) {
	f.t.Helper()
	p.Await("every worker waits at the gate", func() bool {
		ranks := map[int]bool{}
		for _, e := range f.journal("wait")[f.waitsBeforeGate:] {
			if e.task > last {
				ranks[e.rank] = true
			}
		}
		return len(ranks) >= min(workers, f.total-last)
	})
}

func (f *fixture) awaitStored(p *e2e.Process) {
	f.t.Helper()
	p.Await("what has finished is stored", func() bool { return f.Stored() >= len(f.journal("end")) })
}

type entry struct {
	task, rank int
	at         time.Time
}

// journal returns the entries of one kind: start, wait, cancel or end.
func (f *fixture) journal(kind string) (entries []entry) {
	for line := range strings.Lines(f.Read("journal")) {
		var e entry
		var micros int64
		if _, err := fmt.Sscanf(line, kind+" %d %d %d\n", &e.task, &e.rank, &micros); err == nil {
			e.at = time.UnixMicro(micros)
			entries = append(entries, e)
		}
	}
	return entries
}

func (f *fixture) journalOf(kind string, task int) []entry {
	return slices.DeleteFunc(f.journal(kind), func(e entry) bool { return e.task != task })
}

// repeats counts the tasks that ran to their end once more than was needed.
func (f *fixture) repeats() int {
	ends, tasks := f.journal("end"), map[int]bool{}
	for _, e := range ends {
		tasks[e.task] = true
	}
	return len(ends) - len(tasks)
}

func (f *fixture) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) expect(what string, got, want int) {
	f.t.Helper()
	if got != want {
		f.t.Errorf("%s: %d, want %d", what, got, want)
	}
}

func (f *fixture) count(from string) int {
	f.t.Helper()
	return int(f.Number("SELECT count(*) FROM " + from))
}

// expectComplete checks that every task has one right result or one failure, that so many
// have failed, and that the run left no process and no spool.
func (f *fixture) expectComplete(failures int) {
	f.t.Helper()
	f.ExpectEachTaskOnce(f.total)
	f.expect("failures", f.count(e2e.Failures), failures)
	f.expect("wrong results", f.count(e2e.Results+" WHERE square <> i * i"), 0)
	f.expect("spool files", len(f.spool()), 0)
	f.ExpectNoProcess()
}

// expectNoAttemptLost is expectComplete where no task has lost even an attempt.
func (f *fixture) expectNoAttemptLost() {
	f.t.Helper()
	f.expectComplete(0)
	f.expect("tasks that lost an attempt", f.count(e2e.Results+" WHERE _attempts > 1"), 0)
}

// resume finishes a stopped campaign. It needs no MPI, since only the store is in question.
func (f *fixture) resume(args ...string) *e2e.Process {
	f.t.Helper()
	f.must(os.RemoveAll(f.Path("gate")))
	f.must(os.RemoveAll(f.Path("faults")))
	f.Launcher = e2e.Launcher{}
	return f.start(args...).Expect(0)
}
