package worker

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/farmrun/farmrun/internal/clock"
	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/protocol"
	"github.com/farmrun/farmrun/internal/task"
	"github.com/farmrun/farmrun/internal/task/folder"
	"github.com/farmrun/farmrun/internal/test/testbed"
	"github.com/farmrun/farmrun/internal/transport"
	"github.com/farmrun/farmrun/internal/value"
	"github.com/farmrun/farmrun/worker/internal/taskprocess"
	"github.com/farmrun/farmrun/worker/internal/taskring"
)

func TestMain(m *testing.M) {
	task.Register(new(probeSpec))
	ServeIfTaskProcess(nil)
	testbed.Main(m)
}

// A probeSpec is a kind of task that the files in its folder steer, and so also shows that a new
// kind needs no change to the worker.
type probeSpec struct{ Dir string }

func (s *probeSpec) has(name string) bool {
	_, err := os.Stat(filepath.Join(s.Dir, name))
	return err == nil
}

func (s *probeSpec) Open(*task.SlotInfo) (task.Runner, error) { return s, nil }
func (s *probeSpec) Close() error                             { return nil }

func (s *probeSpec) Run(c *task.Context, _ value.Value, dst []byte) ([]byte, error) {
	if s.has("broken") {
		return dst, &task.SetupError{Err: errors.New("the scratch folder is missing")}
	}
	c.Track(os.Getpid(), nil)
	for s.has(fmt.Sprint("hold", c.Replicate)) {
		time.Sleep(time.Millisecond)
	}
	return value.AppendList(dst, 0), nil
}

func (s *probeSpec) abandon(memory *taskring.Memory) {
	if group, _ := memory.Tracked(); group == 0 {
		return
	}
	_ = os.WriteFile(filepath.Join(s.Dir, "abandoning"), nil, 0o666)
	for s.has("slow-disk") {
		time.Sleep(time.Millisecond)
	}
}

// A testSlot is a slot with real task processes, whose clock moves only when the test says so.
type testSlot struct {
	*slot
	t       *testing.T
	spec    *probeSpec
	now     time.Duration
	results []protocol.Result
}

func newTestSlot(t *testing.T, tasks int, files ...string) *testSlot {
	waker, err := clock.NewWaker()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(waker.Close)
	s := &testSlot{t: t, spec: &probeSpec{Dir: t.TempDir()}}
	for _, name := range files {
		if err := os.WriteFile(filepath.Join(s.spec.Dir, name), nil, 0o666); err != nil {
			t.Fatal(err)
		}
	}
	rank := &protocol.Rank{Endpoint: transport.New(transport.Local([]*clock.Waker{waker, waker})[1]), Waker: waker}
	s.slot = &slot{slotConfig: slotConfig{rank: rank, env: os.Environ(), setup: &protocol.Setup{Tasks: protocol.Spec{Spec: s.spec}, Folders: folder.Layout{Dir: s.spec.Dir}}}}
	abandon = s.spec.abandon
	t.Cleanup(func() { abandon = taskprocess.Abandon })
	t.Cleanup(s.close)
	var batch []byte
	for i := range int64(tasks) {
		batch = (&protocol.Task{Key: protocol.Key{Number: i}, Replicate: i, Params: value.AppendList(nil, 0)}).Append(batch)
	}
	if err := s.accept(&protocol.Assign{Credit: 1 << 20}, batch); err != nil {
		t.Fatal(err)
	}
	return s
}

func (s *testSlot) remove(name string) { _ = os.Remove(filepath.Join(s.spec.Dir, name)) }

// serveUntil returns the first error, or nil once done.
func (s *testSlot) serveUntil(what string, done func() bool) (err error) {
	s.t.Helper()
	testbed.Eventually(s.t, what, func() bool {
		_, err = s.serve(s.now, true)
		s.outbox.send(0, 0, func(_ protocol.Report, results []byte) {
			for rest := slices.Clone(results); len(rest) > 0; rest = rest[protocol.Size(rest):] {
				var r protocol.Result
				r.Read(rest[:protocol.Size(rest)])
				s.results = append(s.results, r)
			}
		})
		return err != nil || done()
	})
	return err
}

func (s *testSlot) claims() uint32 {
	if s.process == nil {
		return 0
	}
	claimed, _ := s.process.memory.Claims()
	return claimed
}

func (s *testSlot) expectSuccesses(n int) {
	s.t.Helper()
	err := s.serveUntil("all tasks end", func() bool { return len(s.results) == n })
	if err != nil || slices.ContainsFunc(s.results, func(r protocol.Result) bool { return r.Status != protocol.Succeeded }) {
		s.t.Fatalf("the results are %+v, and the error is %v", s.results, err)
	}
}

func TestKillThatComesAfterItsTaskHasEndedBlamesNoOther(t *testing.T) {
	s := newTestSlot(t, 2, "hold0", "hold1")
	_ = s.serveUntil("the first task runs", func() bool { return s.claims() == 1 })
	s.remove("hold0")
	testbed.Eventually(t, "the second task runs", func() bool { return s.claims() == 2 })
	first := s.process
	first.killFor(event.Failure{Kind: event.FailTimeout}, 1)
	_ = s.serveUntil("the process is replaced", func() bool { return s.process != first })
	s.remove("hold1")
	s.expectSuccesses(2)
}

func TestRankGoesOnWhileADeadTasksFilesAreRemoved(t *testing.T) {
	s := newTestSlot(t, 1, "hold0", "slow-disk")
	_ = s.serveUntil("the task runs", func() bool {
		if s.process == nil {
			return false
		}
		group, _ := s.process.memory.Tracked()
		return group != 0
	})
	s.reset()
	_ = s.serveUntil("the files are being removed", func() bool { return s.spec.has("abandoning") })
	if s.ready(s.now) {
		t.Error("the slot is ready before its files are gone")
	}
	s.remove("slow-disk")
	_ = s.serveUntil("the slot is ready", func() bool { return s.ready(s.now) })
}

func TestFaultOfTheSetUpCostsNoAttempt(t *testing.T) {
	s := newTestSlot(t, 2, "broken")
	_ = s.serveUntil("the first process ends", func() bool { return s.falseStarts == 1 })
	s.remove("broken")
	s.now = s.startAt
	s.expectSuccesses(2)
}

func TestLastingFaultOfTheSetUpIsTheWorkers(t *testing.T) {
	s := newTestSlot(t, 1, "broken")
	err := s.serveUntil("the slot gives up", func() bool {
		s.now = s.startAt
		return false
	})
	if fmt.Sprint(err) != "the scratch folder is missing" || len(s.results) > 0 {
		t.Errorf("the error is %v, with the results %+v", err, s.results)
	}
}

func TestFailedForkIsTriedAgain(t *testing.T) {
	s := newTestSlot(t, 1)
	env := s.env
	s.env = []string{string(make([]byte, 1))} // which no process can be given
	if err := s.serveUntil("the fork fails", func() bool { return s.falseStarts == 1 }); err != nil {
		t.Fatal(err)
	}
	for range mostFalseStarts {
		if err := s.falseStart(s.now, syscall.EAGAIN); err != nil {
			t.Fatalf("a shortage of processes is given up after %d tries", s.falseStarts)
		}
	}
	s.env, s.now = env, s.startAt
	s.expectSuccesses(1)
}
