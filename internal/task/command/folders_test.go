package command

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/farmrun/farmrun/internal/event"
)

const final = "c.out/ab/ab000000-0000-0000-0000-000000000000"

func wantFiles(t *testing.T, dir string, want ...string) {
	t.Helper()
	var got []string
	entries, _ := os.ReadDir(dir)
	for _, e := range entries {
		got = append(got, e.Name())
	}
	if !slices.Equal(got, want) {
		t.Fatalf("%s holds %v, want %v", dir, got, want)
	}
}

func TestOutShowsOneWholeAttempt(t *testing.T) {
	dir, tmp := t.TempDir(), t.TempDir()
	c := open(t, Spec{Line: "touch {_out}/{x} {_scratch}/f; chmod 500 {_scratch}; test {x} != bad", Output: "none", Dir: dir, Env: []string{"TMPDIR=" + tmp}})
	if _, failure := run(c, "bad"); failure == nil {
		t.Fatal("no failure")
	}
	wantFiles(t, filepath.Join(dir, "c.out"), unfinishedFolder)
	for _, name := range []string{"first", "rerun"} {
		if got, failure := run(c, name); got != final {
			t.Fatal(got, failure)
		}
		wantFiles(t, filepath.Join(dir, final), name)
	}
	wantFiles(t, tmp)
	wantFiles(t, filepath.Join(dir, "c.out", unfinishedFolder))
}

func TestFirstOfTwoAttemptsAtATaskKeepsItsFolder(t *testing.T) {
	spec := Spec{Line: "touch {_out}/{x}; echo {}", Output: "json", Dir: t.TempDir()}
	slow, quick := open(t, spec), open(t, spec)
	for _, name := range []string{"quick", "quick again"} {
		var failure *event.Failure
		var got string
		a := newTask(t.Context(), func(int, []string) { got, failure = run(quick, name) })
		if _, late := runTask(slow, a, "slow"); late != nil || got != `{"_out":"`+final+`"}` {
			t.Fatal(got, failure, late)
		}
		wantFiles(t, filepath.Join(spec.Dir, final), name)
	}
}

func TestOnlyTheUnfinishedFoldersOfTheDeadAreRemoved(t *testing.T) {
	dir := t.TempDir()
	spec := Spec{Dir: dir, Campaign: "c"}
	must(t, spec.RemoveUnfinished())
	parent := filepath.Join(dir, "c.out", unfinishedFolder)
	live := unfinishedName(parent)
	for _, path := range []string{live, filepath.Join(parent, "A-1-elsewhere", "sub"), filepath.Join(dir, final)} {
		must(t, os.MkdirAll(path, 0o700))
	}
	must(t, spec.RemoveUnfinished())
	wantFiles(t, parent, filepath.Base(live))
	wantFiles(t, filepath.Join(dir, "c.out"), unfinishedFolder, "ab")
}
