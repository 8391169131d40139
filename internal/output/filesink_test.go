package output

import (
	"io"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/test/testbed"
	tc "github.com/farmrun/farmrun/internal/test/testcampaign"
	"github.com/farmrun/farmrun/internal/value"
)

// An array is a farm.Array, which lies above this package.
type array struct {
	Shape []int
	Data  []float32 `farm:"array"`
}

func TestFilesFollowColumnsThatAppearAndWiden(t *testing.T) {
	onBothStores(t, allFiles, func(s *fixture) {
		g := s.start()
		for i, fields := range []tc.Fields{
			{"z": 1}, {"z": 2}, {"z": 3, "a": nil}, {"a": true}, {"z": 2.5}, {"z": "text"},
			{"u": uint64(math.MaxUint64)}, {"u": 1}, {"u": -1}, {"u": 2},
			{"v": array{}}, {"v": array{[]int{2, 1}, []float32{1, 2}}}, {"v": array{[]int{1, 0}, nil}}, {"v": array{nil, []float32{3}}},
		} {
			g.Advance(s.Commit(tc.Task{I: int64(i), Result: fields}))
			testbed.Eventually(s.T, "the files", func() bool { return s.matchStore("out", "") })
		}
		must(s.T, s.finish(g))
		s.Add(14, 16, square)
		s.run()
		s.wantFilesMatchStore()
		if hidden, _ := filepath.Glob(s.path(".out*")); len(hidden) != 3 || len(s.notices) != 0 {
			s.Errorf("left %q, with the notices %q", hidden, s.notices)
		}
	})
}

func TestRunWithNothingNewLeavesFilesAlone(t *testing.T) {
	s := newFixture(t, allFiles)
	s.Add(0, 5, square)
	s.run()
	before, _ := os.Stat(s.path("out.parquet"))
	s.run()
	if after, _ := os.Stat(s.path("out.parquet")); !os.SameFile(before, after) || !after.ModTime().Equal(before.ModTime()) {
		t.Error("the file was written again")
	}
}

func TestOpenReaderSeesEveryLine(t *testing.T) {
	s := newFixture(t, "{type: csv, path: out.csv}")
	s.run()
	s.Add(0, 1, square)
	s.run()
	tail, err := os.Open(s.path("out.csv"))
	must(t, err)
	defer tail.Close()
	g := s.start()
	for i := int64(1); i < 4; i++ {
		g.Advance(s.Add(i, i+1, square))
		testbed.Eventually(t, "a line", func() bool { return int64(strings.Count(s.read("out.csv"), "\n")) == i+2 })
	}
	must(t, s.finish(g))
	if got, _ := io.ReadAll(tail); string(got) != "i,n\n0,0\n1,1\n2,4\n3,9\n" {
		t.Errorf("got %q", got)
	}
}

func TestDeletedFilesAreFilledAgain(t *testing.T) {
	s := newFixture(t, allFiles)
	s.Add(0, 5, square)
	s.run()
	must(t, os.Remove(s.path("out.parquet")))
	s.write("out.jsonl", "")
	g := s.start()
	must(t, os.Remove(s.path("out.csv")))
	g.Advance(s.Add(5, 9, square))
	must(t, s.finish(g))
	s.wantFilesMatchStore()
}

func TestEditedFileIsNeverOverwritten(t *testing.T) {
	s := newFixture(t, allFiles)
	s.Add(0, 5, square)
	s.run()
	written := s.read("out.csv")
	for _, edited := range []string{written + "9,9\n", written[:len(written)-5], strings.Replace(written, "16", "61", 1)} {
		s.write("out.csv", edited)
		wantError(t, CheckSinks(s.cfg, nil), "out.csv has changed", "move it away")
		_, err := Follow(t.Context(), s.Store, s.cfg, nil, nil, s.notice)
		wantError(t, err, "out.csv has changed")
	}

	s.write("out.csv", written)
	g := s.start()
	s.write("edited.csv", "edited during the run\n") // written in place, it would be empty for a moment
	must(t, os.Rename(s.path("edited.csv"), s.path("out.csv")))
	g.Advance(s.Add(5, 9, square))
	wantError(t, s.finish(g), "sink csv out.csv keeps failing", "has changed")
	must(t, os.Rename(s.path("out.csv"), s.path("mine.csv")))
	s.run()
	s.wantFilesMatchStore()
	if s.read("mine.csv") != "edited during the run\n" {
		t.Errorf("the edited file holds %q", s.read("mine.csv"))
	}

	other := *s.cfg
	other.Name = "other"
	wantError(t, CheckSinks(&other, nil), "of campaign demo")
}

func TestRebuildDropsForgottenRows(t *testing.T) {
	onBothStores(t, allFiles+", {type: unknown-to-forget}", func(s *fixture) {
		s.Add(0, 9, square)
		must(s.T, Rebuild(s.Context(), s.Store, s.cfg, s.notice))
		for _, from := range []int64{7, 0} {
			_, _, err := s.Owner.Forget(s.Context(), []store.Condition{{Column: "i", Op: ">=", Value: value.AppendInt(nil, from)}})
			must(s.T, err)
			must(s.T, Rebuild(s.Context(), s.Store, s.cfg, s.notice))
			s.wantFilesMatchStore()
			if int64(strings.Count(s.read("out.csv"), "\n")) != 1+from {
				s.Errorf("got %q", s.read("out.csv"))
			}
		}
	})
}

func TestDroppedCampaignsFilesAreKeptAside(t *testing.T) {
	s := newFixture(t, allFiles)
	for _, aside := range []string{"out.csv.old", "out.csv.old2"} {
		s.Add(0, int64(len(aside)), square)
		s.run()
		old, uuid := s.read("out.csv"), s.Owner.Campaign().UUID
		must(t, s.Owner.Drop(t.Context()))
		s.Release()
		must(t, Forget(s.cfg, uuid))
		s.Campaign = tc.Own(t, tc.SQLite(s.cfg.Dir))
		s.run()
		s.wantFilesMatchStore()
		if s.read(aside) != old || !s.noticed("it is now "+aside) {
			t.Errorf("%s holds %q; the notices are %q", aside, s.read(aside), s.notices)
		}
	}
}
