package command

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/farmrun/farmrun/internal/task/folder"
	"github.com/farmrun/farmrun/internal/value"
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

func publish(c *Command, rank int) error {
	return layoutOf(c).Publish(rank, value.ID{0xab}, final)
}

func TestOutShowsOneWholeAttempt(t *testing.T) {
	dir, tmp := t.TempDir(), t.TempDir()
	c := open(t, Spec{Line: "touch {_out}/{x} {_scratch}/f; chmod 500 {_scratch}; test {x} != bad", Output: "none", Dir: dir, Env: []string{"TMPDIR=" + tmp}})
	if _, failure := run(c, "bad"); failure == nil {
		t.Fatal("no failure")
	}
	wantFiles(t, filepath.Join(dir, "c.out"), ".unfinished", "failed")
	wantFiles(t, filepath.Join(dir, "c.out", "failed", filepath.Base(final)), "bad")
	for _, name := range []string{"first", "rerun"} {
		if got, failure := run(c, name); got != final {
			t.Fatal(got, failure)
		}
		must(t, publish(c, 5))
		wantFiles(t, filepath.Join(dir, final), name)
	}
	wantFiles(t, tmp)
	wantFiles(t, filepath.Join(dir, "c.out", ".unfinished"))
}

func TestOnlyTheAttemptThatTheMasterChoosesIsPublished(t *testing.T) {
	spec := Spec{Line: "touch {_out}/{x}; echo {}", Output: "json", Dir: t.TempDir()}
	c := open(t, spec)
	for _, order := range [][]int{{1, 2}, {2, 1}} {
		for _, rank := range order {
			a := newTask(t.Context(), nil)
			a.Rank = rank
			if got, failure := runTask(c, a, fmt.Sprint("by", rank)); got != `{"_out":"`+final+`"}` {
				t.Fatal(got, failure)
			}
		}
		must(t, publish(c, 2))
		wantFiles(t, filepath.Join(spec.Dir, final), "by2")
	}
	if publish(c, 3) == nil {
		t.Error("files that no attempt wrote were published")
	}
	wantFiles(t, filepath.Join(spec.Dir, final), "by2")
}

func TestOnlyUnpublishedFoldersAreRemoved(t *testing.T) {
	dir := t.TempDir()
	spec := folder.Layout{Dir: dir, Campaign: "c"}
	must(t, spec.RemoveUnfinished())
	for _, path := range []string{filepath.Join(dir, "c.out", ".unfinished", "A-1-elsewhere", "sub"), filepath.Join(dir, final)} {
		must(t, os.MkdirAll(path, 0o700))
	}
	must(t, spec.RemoveUnfinished())
	wantFiles(t, filepath.Join(dir, "c.out"), "ab")
}
