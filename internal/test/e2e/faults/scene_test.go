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
	_ = flag.Set("test.parallel", "5") // the parallel tests mostly wait; -parallel still overrides
	testbed.Main(m)
}

const (
	workers = 3
	// At a tenth, a rank is silent after 3 s, and a store is given up after 6 s.
	tenth   = clock.ScaleVariable + "=0.1"
	silence = 3 * time.Second
)

// A scene is a campaign of testdata/fickle in PostgreSQL, with the tasks i = 1 to total.
type scene struct {
	*e2e.Campaign
	t     *testing.T
	total int
}

// newScene appends more to the config, right after the parameters.
func newScene(t *testing.T, total int, more string, env ...string) *scene {
	t.Helper()
	c := e2e.New(t, "./internal/test/e2e/faults/testdata/fickle", fmt.Sprintf("params:\n  i: {range: [1, %d]}\n%s", total, more))
	c.Store, c.Env, c.Timeout = testbed.Database(t), env, time.Minute
	return &scene{c, t, total}
}

// eachLauncher runs test under each MPI, and under none.
func eachLauncher(t *testing.T, test func(*testing.T, e2e.Launcher)) {
	eachMPI(t, test)
	t.Run("local", func(t *testing.T) { test(t, e2e.Launcher{}) })
}

func eachMPI(t *testing.T, test func(*testing.T, e2e.Launcher)) {
	e2e.EachMPI(t, func(t *testing.T, m testbed.MPI) { test(t, e2e.Under(m)) })
}

func (s *scene) start(args ...string) *e2e.Process {
	s.t.Helper()
	return s.Start(append([]string{"-np", strconv.Itoa(workers + 1)}, args...)...)
}

// startUpTo starts a run, and returns when every worker waits in a task after the given one.
func (s *scene) startUpTo(last int) *e2e.Process {
	s.t.Helper()
	s.gate(last)
	p := s.start()
	s.awaitGate(p, last)
	s.awaitStored(p)
	return p
}

func (s *scene) gate(last int) {
	s.Write("gate.new", strconv.Itoa(last))
	s.must(os.Rename(s.Path("gate.new"), s.Path("gate")))
}

func (s *scene) openGate() { s.must(os.Remove(s.Path("gate"))) }

func (s *scene) awaitGate(p *e2e.Process, last int) {
	s.t.Helper()
	p.Await("every worker waits at the gate", func() bool {
		ranks := map[int]bool{}
		for _, e := range s.journal("wait") {
			if e.task > last {
				ranks[e.rank] = true
			}
		}
		return len(ranks) >= min(workers, s.total-last)
	})
}

func (s *scene) awaitStored(p *e2e.Process) {
	s.t.Helper()
	p.Await("what has finished is stored", func() bool { return s.Stored() >= len(s.journal("end")) })
}

type entry struct {
	task, rank int
	at         time.Time
}

// journal returns the entries of one kind: start, wait, cancel or end.
func (s *scene) journal(kind string) (entries []entry) {
	for line := range strings.Lines(s.Read("journal")) {
		var e entry
		var micros int64
		if _, err := fmt.Sscanf(line, kind+" %d %d %d\n", &e.task, &e.rank, &micros); err == nil {
			e.at = time.UnixMicro(micros)
			entries = append(entries, e)
		}
	}
	return entries
}

func (s *scene) journalOf(kind string, task int) []entry {
	return slices.DeleteFunc(s.journal(kind), func(e entry) bool { return e.task != task })
}

// repeats counts the tasks that ran to their end once more than was needed.
func (s *scene) repeats() int {
	ends, tasks := s.journal("end"), map[int]bool{}
	for _, e := range ends {
		tasks[e.task] = true
	}
	return len(ends) - len(tasks)
}

func (s *scene) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *scene) expect(what string, got, want int) {
	s.t.Helper()
	if got != want {
		s.t.Errorf("%s: %d, want %d", what, got, want)
	}
}

func (s *scene) count(from string) int {
	s.t.Helper()
	return int(s.Number("SELECT count(*) FROM " + from))
}

// expectSettled checks that every task has one right result or one failure, that so many
// have failed, and that the run left no process and no spool.
func (s *scene) expectSettled(failures int) {
	s.t.Helper()
	s.ExpectEachTaskOnce(s.total)
	s.expect("failures", s.count(e2e.Failures), failures)
	s.expect("wrong results", s.count(e2e.Results+" WHERE square <> i * i"), 0)
	s.expect("spool files", len(s.spool()), 0)
	s.ExpectNoProcess()
}

// expectUnharmed is expectSettled where no task has lost even an attempt.
func (s *scene) expectUnharmed() {
	s.t.Helper()
	s.expectSettled(0)
	s.expect("tasks that lost an attempt", s.count(e2e.Results+" WHERE _attempts > 1"), 0)
}

// resume finishes a stopped campaign. It needs no MPI, since only the store is in question.
func (s *scene) resume(args ...string) *e2e.Process {
	s.t.Helper()
	s.must(os.RemoveAll(s.Path("gate")))
	s.must(os.RemoveAll(s.Path("faults")))
	s.Launcher = e2e.Launcher{}
	return s.start(args...).Expect(0)
}
