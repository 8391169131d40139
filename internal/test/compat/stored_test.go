package compat

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	_ "modernc.org/sqlite"

	"github.com/farmrun/farmrun/farm"
	"github.com/farmrun/farmrun/internal/output"
	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/test/testbed"
)

// format names the folder that -record fills. Raise it with the version of any stored format.
const format = "format2"

// The programs and configs below made the fixtures, and so must not change.

type params struct {
	T    float64
	Name string `json:"name"`
}

type result struct {
	Draw   uint64         `json:"draw"`
	T      float64        `json:"t"`
	Raw    []byte         `json:"raw"`
	When   time.Time      `json:"when"`
	Nested map[string]any `json:"nested"`
}

const sweepConfig = `name: sweep
seed: 7
retries: 0
params:
  T: {linspace: [0, 1, %d]}
  name: [a, "b, c", broken]
repeat: 2
sinks: [{type: jsonl, path: sweep.jsonl}]
`

func measure(before func()) *farm.Task[params, result] {
	return farm.Func("measure", func(ctx context.Context, p params) (result, error) {
		before()
		if p.Name == "broken" {
			return result{}, errors.New("broken on purpose")
		}
		return result{
			Draw: farm.Rand(ctx).Uint64(), T: p.T / math.Floor(p.T), Raw: []byte{0, 255},
			When: time.Unix(1e9, 5000).UTC(), Nested: map[string]any{"list": []float64{p.T, 2}},
		}, nil
	})
}

// rounds runs a driver, and returns its answer and the summary.
func rounds(t *testing.T, dir string) (answer uint64, s farm.Summary) {
	draw := farm.Func("draw", func(ctx context.Context, p struct{ N uint64 }) (uint64, error) {
		return farm.Rand(ctx).Uint64() ^ p.N + uint64(len(farm.Shared(ctx, "data"))), nil
	})
	write(t, filepath.Join(dir, "rounds.yaml"), "seed: 7\n")
	s, err := farm.Run(t.Context(), filepath.Join(dir, "rounds.yaml"), draw, farm.Driver(func(ctx context.Context, c *farm.Campaign) error {
		answer = farm.Rand(ctx).Uint64()
		for round := range 3 {
			if err := c.Share(ctx, "data", make([]byte, round)); err != nil {
				return err
			}
			out, err := draw.Map(ctx, c, []struct{ N uint64 }{{answer}, {answer}})
			if err != nil {
				return err
			}
			answer = out[0] + out[1]
		}
		return nil
	}))
	if err != nil {
		t.Fatal(err)
	}
	return answer, s
}

func sweep(ctx context.Context, t *testing.T, dir string, points int, before func()) farm.Summary {
	path := filepath.Join(dir, "sweep.yaml")
	write(t, path, fmt.Sprintf(sweepConfig, points))
	s, err := farm.Run(ctx, path, measure(before))
	if s.Total == 0 { // some tasks always fail
		t.Fatal(err)
	}
	return s
}

func TestStoredCampaignsOfEveryFormatResume(t *testing.T) {
	if *record {
		recordFixture(t)
	}
	fresh := t.TempDir()
	t.Setenv("FARM_STORE", "sqlite:"+filepath.Join(fresh, "store.sqlite"))
	sweep(t.Context(), t, fresh, 5, func() {})
	wantExport := exportSweep(t)
	wantAnswer, _ := rounds(t, fresh)

	fixtures, _ := filepath.Glob("testdata/format*/*")
	if len(fixtures) < 2 {
		t.Fatalf("fixtures: %v", fixtures)
	}
	for _, fixture := range fixtures {
		t.Run(fixture, func(t *testing.T) {
			dir := unpack(t, fixture)
			var calls atomic.Int64
			// Three of the five temperatures are stored or spooled.
			if s := sweep(t.Context(), t, dir, 5, func() { calls.Add(1) }); calls.Load() != 12 || s.Done != 20 || s.Failed != 10 {
				t.Errorf("%d tasks ran, want the 12 new ones; summary %+v", calls.Load(), s)
			}
			if got := exportSweep(t); got != wantExport {
				t.Errorf("export:\n%s\nwant that of a fresh campaign:\n%s", got, wantExport)
			}
			if lines, _ := os.ReadFile(filepath.Join(dir, "sweep.jsonl")); bytes.Count(lines, []byte("\n")) != 20 {
				t.Errorf("the sink holds:\n%s", lines)
			}
			if answer, s := rounds(t, dir); answer != wantAnswer || s.Ran != 0 || s.Done != 6 {
				t.Errorf("the replay gave %d with %+v, want %d with no task run", answer, s, wantAnswer)
			}
		})
	}
}

func TestReadingChangesNoStoredCampaign(t *testing.T) {
	fixtures, _ := filepath.Glob("testdata/format*/sqlite")
	var exports []string
	for _, fixture := range fixtures {
		path := filepath.Join(unpack(t, fixture), "store.sqlite")
		exports = append(exports, exportSweep(t))
		before, _ := os.ReadFile(filepath.Join(fixture, "store.sqlite"))
		if after, err := os.ReadFile(path); err != nil || !bytes.Equal(before, after) {
			t.Errorf("an export changed %s: %v", fixture, err)
		}
	}
	if len(exports) < 2 || len(slices.Compact(exports)) != 1 || !strings.Contains(exports[0], ",NaN,") {
		t.Errorf("want the same export of each format, with a NaN; got %q", exports)
	}
}

func exportSweep(t *testing.T) string {
	st, err := store.Open(t.Context(), os.Getenv("FARM_STORE"), "sweep")
	if err != nil {
		t.Fatal(err)
	}
	defer st.Close()
	var out bytes.Buffer
	if _, err := output.Export(t.Context(), st, output.ExportOptions{}, &out); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

// unpack copies a fixture, and points FARM_STORE at its store.
func unpack(t *testing.T, fixture string) (dir string) {
	dir = t.TempDir()
	if err := os.CopyFS(dir, os.DirFS(fixture)); err != nil {
		t.Fatal(err)
	}
	address := "sqlite:" + filepath.Join(dir, "store.sqlite")
	if filepath.Base(fixture) == "postgres" {
		address = testbed.Database(t)
		postgres(t, "psql", "--quiet", "--set", "ON_ERROR_STOP=1", "--file", filepath.Join(dir, "store.sql"), address)
	}
	t.Setenv("FARM_STORE", address)
	return dir
}

func recordFixture(t *testing.T) {
	root := filepath.Join("testdata", format)
	if _, err := os.Stat(root); !errors.Is(err, fs.ErrNotExist) {
		return
	}
	recordStores(t, root, func(ctx context.Context, dir string, points int, before func()) {
		if points == 2 {
			rounds(t, dir)
		}
		sweep(ctx, t, dir, points, before)
	})
}

// A sweeper runs a campaign of so many points in a folder, and calls before in each task.
type sweeper func(ctx context.Context, dir string, points int, before func())

// recordStores runs two points, and then three, in each store.
func recordStores(t *testing.T, root string, run sweeper) {
	for _, kind := range []string{"postgres", "sqlite"} {
		dir := t.TempDir()
		address := "sqlite:" + filepath.Join(dir, "store.sqlite")
		if kind == "postgres" {
			address = testbed.Database(t)
		}
		t.Setenv("FARM_STORE", address)
		run(t.Context(), dir, 2, func() {})
		if kind == "sqlite" {
			sweepIntoSpool(t, dir, run)
		} else {
			run(t.Context(), dir, 3, func() {})
			dump := postgres(t, "pg_dump", "--no-owner", address)
			write(t, filepath.Join(dir, "store.sql"), regexp.MustCompile(`(?m)^(--.*|\\(un)?restrict.*|)\n`).ReplaceAllString(dump, ""))
		}
		if err := os.CopyFS(filepath.Join(root, kind), os.DirFS(dir)); err != nil {
			t.Fatal(err)
		}
	}
}

// sweepIntoSpool runs the third point while SQLite is locked.
func sweepIntoSpool(t *testing.T, dir string, run sweeper) {
	db, err := sql.Open("sqlite", filepath.Join(dir, "store.sqlite")+"?_pragma=busy_timeout(5000)")
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	db.SetMaxOpenConns(1)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	var calls atomic.Int64
	run(ctx, dir, 3, func() {
		if calls.Add(1) == 1 {
			if _, err := db.Exec("BEGIN IMMEDIATE"); err != nil {
				t.Error(err)
			}
			time.AfterFunc(time.Second, stop)
		}
	})
	if spools, _ := filepath.Glob(filepath.Join(dir, ".farm", "*spool*")); len(spools) == 0 {
		t.Fatal("nothing was spooled")
	}
}

func postgres(t *testing.T, tool string, args ...string) string {
	bin, err := testbed.PostgresBin()
	if err != nil {
		t.Fatal(err)
	}
	out, err := exec.CommandContext(t.Context(), filepath.Join(bin, tool), args...).CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", tool, err, out)
	}
	return string(out)
}

func write(t *testing.T, path, text string) {
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
}
