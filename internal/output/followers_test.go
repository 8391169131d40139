package output

import (
	"context"
	"errors"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/farmrun/farmrun/internal/test/testbed"
	tc "github.com/farmrun/farmrun/internal/test/testcampaign"
	"github.com/farmrun/farmrun/sink"
)

func TestCheckNamesEachMistakeAndChangesNothing(t *testing.T) {
	dir := t.TempDir()
	must(t, errors.Join(os.WriteFile(dir+"/mine.csv", []byte("a\n"), 0o600), os.Symlink("a.csv", dir+"/link.csv")))
	for sinks, want := range map[string]string{
		"{type: cvs, path: a.csv}":      `did you mean "csv"`,
		"{type: kafka}":                 "farm.Sink",
		"{type: csv}":                   `"path" must name`,
		"{type: csv, pth: a.csv}":       "pth",
		"{type: csv, path: mine.csv}":   "not be overwritten",
		"{type: csv, path: .}":          "not a regular file",
		"{type: csv, path: mine.csv/a}": "not a directory",
		"{type: csv, path: a.csv}, {type: jsonl, path: ./a.csv}": "its own path",
		"{type: csv, path: a.csv}, {type: csv, path: link.csv}":  "its own path",
		"{type: exec}":                       `"command" must be`,
		"{type: exec, command: [./missing]}": "cannot run",
	} {
		err := CheckSinks(load(t, dir, sinks), nil)
		wantError(t, err, want)
		if strings.Count(err.Error(), "demo.yaml:2") == 0 {
			t.Errorf("no place in %q", err)
		}
	}
	wantError(t, CheckSinks(load(t, dir, ""), map[string]sink.Opener{"csv": nil}), "built-in")
	must(t, CheckSinks(load(t, dir, "{type: csv, path: new/a.csv}, {type: exec, command: [head, -n, 010]}"), nil))
	if files, _ := os.ReadDir(dir); len(files) != 3 {
		t.Errorf("the folder holds %v", files)
	}
}

func TestStuckSinkHoldsUpNobodyAndCatchesUpInLargeBatches(t *testing.T) {
	onBothStores(t, "{type: slow}, {type: quick}", func(s *fixture) {
		stuck, free := make(chan struct{}, 9), make(chan struct{})
		slow := &recorder{before: func(context.Context, sink.Batch) error {
			stuck <- struct{}{}
			<-free
			return nil
		}}
		s.register("slow", slow)
		s.register("quick", &recorder{})
		g := s.start()
		g.Advance(s.Add(0, 10, square))
		<-stuck
		for i := int64(10); i < 20010; i += 1000 {
			g.Advance(s.Add(i, i+1000, square))
		}
		testbed.Eventually(s.T, "the quick sink", func() bool { return g.Lag()["quick"] == 0 })
		reported := g.Lag()["slow"]
		close(free)
		must(s.T, s.finish(g))
		slow.want(s.T, 1, 20010)
		if reported != 20010 || !slices.Equal(slow.sizes, []int{10, 20000}) || slow.closed != 1 {
			s.Errorf("%d behind, batches of %v, closed %d times", reported, slow.sizes, slow.closed)
		}
	})
}

func TestBatchesAreBoundedInBytes(t *testing.T) {
	onBothStores(t, "{type: mine}", func(s *fixture) {
		r := &recorder{}
		s.register("mine", r)
		s.Add(0, 40, func(int64) any { return tc.Fields{"s": strings.Repeat("x", 1<<20)} })
		s.run()
		r.want(s.T, 1, 40)
		if slices.Max(r.sizes) > pageBytes>>20 {
			s.Errorf("batches of %v", r.sizes)
		}
	})
}

func TestTablesOfADriverComeInOneSequence(t *testing.T) {
	onBothStores(t, "{type: mine}, "+allFiles, func(s *fixture) {
		r := &recorder{before: func(_ context.Context, b sink.Batch) error {
			var p struct{ I int }
			if err := b.Params(b.Len()-1, &p); err != nil || b.Table() != []string{"demo_fit", "demo_score"}[p.I/3%2] {
				s.Errorf("task %d came as %s: %v", p.I, b.Table(), err)
			}
			return nil
		}}
		s.register("mine", r)
		for _, span := range [][2]int64{{0, 2}, {2, 20}, {20, 21}, {21, 40}} {
			s.Add(span[0], span[1], square)
			s.run()
		}
		r.want(s.T, 1, 40)
		if !s.matchStore("out_fit", "fit") || !s.matchStore("out_score", "score") {
			s.Errorf("the files differ from the store:\n%s", s.read("out_fit.csv"))
		}
	}, tc.Function("fit"), tc.Function("score"))
}

func TestCursorOutlastsTheRunAndItsLossOnlyRepeats(t *testing.T) {
	s := newFixture(t, "{type: mine}, {type: mine}")
	runWant := func(first, last int64) {
		var all []*recorder
		s.custom = map[string]sink.Opener{"mine": func(context.Context, sink.Spec) (sink.Sink, error) {
			all = append(all, &recorder{})
			return all[len(all)-1], nil
		}}
		s.run()
		all[0].want(t, first, last)
		all[1].want(t, first, last)
	}
	runWant(1, s.Add(0, 5, square))
	runWant(6, s.Add(5, 9, square))
	runWant(10, 9)
	must(t, Forget(s.cfg, s.Owner.Campaign().UUID))
	runWant(1, 9)
}

func TestResumerThatFailsHalfWayGetsEachResultOnce(t *testing.T) {
	s := newFixture(t, "{type: mine}")
	r := &recorder{}
	r.before = func(_ context.Context, b sink.Batch) error {
		if len(r.sizes) >= 3 {
			return nil
		}
		r.take(b, b.Len()/2)
		return errBroken
	}
	s.register("mine", resumer{r})
	s.Add(0, 100, square)
	s.run()
	r.want(t, 1, 100)
	if !s.noticed("sink mine: out of order; trying again") {
		t.Errorf("notices: %q", s.notices)
	}

	r.seqs = []int64{101}
	_, err := Follow(t.Context(), s.Store, s.cfg, s.custom, nil, s.notice)
	wantError(t, err, "up to number 101", "move the sink's output away")
}

func TestSinkIsTriedForAsLongAsTheRunLasts(t *testing.T) {
	s := newFixture(t, "{type: mine}")
	var tries atomic.Int64
	r := &recorder{before: func(context.Context, sink.Batch) error {
		if tries.Add(1) <= maxFinalTries+1 {
			return errBroken
		}
		return nil
	}}
	s.register("mine", r)
	g := s.start()
	g.Advance(s.Add(0, 5, square))
	testbed.Eventually(t, "the sink", func() bool { return g.Lag()["mine"] == 0 })
	must(t, s.finish(g))
	r.want(t, 1, 5)
}

func TestBrokenSinksAreNamedAndCatchUpInTheNextRun(t *testing.T) {
	s := newFixture(t, "{type: fails}, {type: panics}, {type: exits}, "+allFiles)
	broken := map[string]*recorder{
		"fails":  {before: func(context.Context, sink.Batch) error { return errBroken }},
		"panics": {before: func(context.Context, sink.Batch) error { panic("oops") }},
		"exits":  {before: func(context.Context, sink.Batch) error { runtime.Goexit(); return nil }},
	}
	for kind, r := range broken {
		s.register(kind, r)
	}
	g := s.start()
	g.Advance(s.Add(0, 5, square))
	err := s.finish(g)
	wantError(t, err, "sink fails keeps failing: out of order", "sink panics panicked: oops", "sink exits called")
	if !errors.Is(err, ErrSinkFailed) || strings.Contains(err.Error(), "csv") || !s.noticed("followers_test.go") {
		t.Errorf("got %v, with the notices %q", err, s.notices)
	}
	s.wantFilesMatchStore()
	for _, r := range broken {
		r.before = nil
	}
	s.run()
	for _, r := range broken {
		r.want(t, 1, 5)
	}
}

func TestFinishReturnsThoughASinkHangs(t *testing.T) {
	setKillTime(t, 20*time.Millisecond)
	s := newFixture(t, "{type: mine}")
	ctx, cancel := context.WithCancel(t.Context())
	free := make(chan struct{})
	defer close(free)
	s.register("mine", resumer{&recorder{before: func(context.Context, sink.Batch) error {
		cancel()
		<-free
		return nil
	}}})
	s.Add(0, 5, square)
	err := s.start().Finish(ctx)
	wantError(t, err, "sink mine was left 5 results behind")
	if !errors.Is(err, context.Canceled) || errors.Is(err, ErrSinkFailed) {
		t.Errorf("got %v", err)
	}
}

func TestFailedOpenerClosesTheOthersUnfed(t *testing.T) {
	setKillTime(t, time.Minute)
	s := newFixture(t, "{type: good}, {type: bad}")
	good := &recorder{}
	s.register("good", good)
	s.Add(0, 5, square)
	for want, open := range map[string]sink.Opener{
		"out of order":   func(context.Context, sink.Spec) (sink.Sink, error) { return &recorder{}, errBroken },
		"panicked: oops": func(context.Context, sink.Spec) (sink.Sink, error) { panic("oops") },
		"neither a sink": func(context.Context, sink.Spec) (sink.Sink, error) { return nil, nil },
	} {
		s.custom["bad"] = open
		_, err := Follow(t.Context(), s.Store, s.cfg, s.custom, nil, s.notice)
		wantError(t, err, "demo.yaml:2", "sink bad", want)
	}
	if good.closed != 3 || len(good.seqs) != 0 {
		t.Errorf("the other sink was closed %d times, and got %v", good.closed, good.seqs)
	}
}

func TestExecStartsAgainFromWhatItsCommandConfirmed(t *testing.T) {
	s := newFixture(t, `{type: exec, command: "cat >> got; test -e flag || { touch flag; exit 3; }"}`)
	s.Add(0, 2, square)
	s.run()
	s.Add(2, 3, square)
	s.run()
	s.run()
	lines := strings.Split(s.read("got"), "\n")
	if len(lines) != 6 || lines[0] != lines[2] || !strings.HasPrefix(lines[4], `{"i":2,"n":4,"_id":"`) ||
		!strings.HasSuffix(lines[4], `"_seq":3}`) || !s.noticed("exit status 3") {
		t.Errorf("got %q, with the notices %q", lines, s.notices)
	}
}

func TestExecThatDoesNotTakeItsInputFails(t *testing.T) {
	setKillTime(t, time.Minute)
	for command, want := range map[string]string{"exit 4": "exit status 4", "head -n 1 >/dev/null": "stopped reading"} {
		s := newFixture(t, `{type: exec, command: "`+command+`"}`)
		s.Add(0, 5000, square)
		wantError(t, s.finish(s.start()), "sink exec keeps failing", want)
	}
}
