package output

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/parquet-go/parquet-go"

	"github.com/farmrun/farmrun/internal/clock"
	"github.com/farmrun/farmrun/internal/config"
	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/test/testbed"
	tc "github.com/farmrun/farmrun/internal/test/testcampaign"
	"github.com/farmrun/farmrun/sink"
)

func TestMain(m *testing.M) {
	clock.Heartbeat /= 50
	testbed.Main(m)
}

const allFiles = "{type: csv, path: out.csv}, {type: jsonl, path: out.jsonl}, {type: parquet, path: out.parquet}"

// A fixture is a folder with a config and a campaign.
type fixture struct {
	*testing.T
	*tc.Campaign
	cfg    *config.Config
	custom map[string]sink.Opener

	mu      sync.Mutex
	notices []string
}

func load(t *testing.T, dir, sinks string) *config.Config {
	t.Helper()
	path := filepath.Join(dir, tc.Name+".yaml")
	must(t, os.WriteFile(path, []byte("command: 'true'\nsinks: ["+sinks+"]\n"), 0o600))
	cfg, err := config.Load(path, config.Overrides{})
	must(t, err)
	return cfg
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("got %v, want an error with %q", err, part)
		}
	}
}

func newFixture(t *testing.T, sinks string, functions ...store.Signature) *fixture {
	dir := t.TempDir()
	return &fixture{T: t, cfg: load(t, dir, sinks), Campaign: tc.Own(t, tc.SQLite(dir), functions...)}
}

func onBothStores(t *testing.T, sinks string, test func(*fixture), functions ...store.Signature) {
	t.Run("sqlite", func(t *testing.T) { test(newFixture(t, sinks, functions...)) })
	t.Run("postgres", func(t *testing.T) {
		test(&fixture{T: t, cfg: load(t, t.TempDir(), sinks), Campaign: tc.Own(t, testbed.Database(t), functions...)})
	})
}

func square(i int64) any { return tc.Fields{"n": i * i} }

func (s *fixture) notice(text string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.notices = append(s.notices, text)
}

func (s *fixture) noticed(part string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return strings.Contains(strings.Join(s.notices, "\n"), part)
}

func (s *fixture) start() *Followers {
	s.Helper()
	must(s.T, CheckSinks(s.cfg, s.custom))
	g, err := Follow(s.Context(), s.Store, s.cfg, s.custom, nil, s.notice)
	must(s.T, err)
	s.Cleanup(g.stop)
	return g
}

func (s *fixture) finish(g *Followers) error {
	ctx, cancel := context.WithTimeout(s.Context(), time.Minute)
	defer cancel()
	return g.Finish(ctx)
}

// run is a run with no task to do.
func (s *fixture) run() {
	s.Helper()
	must(s.T, s.finish(s.start()))
}

func (s *fixture) path(name string) string { return filepath.Join(s.cfg.Dir, name) }

func (s *fixture) read(name string) string {
	data, _ := os.ReadFile(s.path(name))
	return string(data)
}

func (s *fixture) write(name, text string) {
	must(s.T, os.WriteFile(s.path(name), []byte(text), 0o600))
}

// matchStore reports whether the files hold what an export gives. The tests commit in sweep order.
func (s *fixture) matchStore(stem, function string) bool {
	for _, format := range []string{"csv", "jsonl", "parquet"} {
		var want bytes.Buffer
		_, err := Export(s.Context(), s.Store, ExportOptions{Format: format, Function: function}, &want)
		must(s.T, err)
		if parquetText(s.read(stem+"."+format)) != parquetText(want.String()) {
			return false
		}
	}
	return true
}

func (s *fixture) wantFilesMatchStore() {
	s.Helper()
	if !s.matchStore("out", "") {
		s.Fatalf("the files differ from the store:\n%.999s\n%.999s\n%.999s", s.read("out.csv"), s.read("out.jsonl"), parquetText(s.read("out.parquet")))
	}
}

// parquetText leaves out how a Parquet file is cut into groups and pages.
func parquetText(data string) string {
	f, err := parquet.OpenFile(strings.NewReader(data), int64(len(data)))
	if err != nil {
		return data
	}
	var out strings.Builder
	out.WriteString(f.Schema().String())
	for r, rows := parquet.NewReader(f), make([]parquet.Row, 64); err == nil; {
		var n int
		n, err = r.ReadRows(rows)
		for _, v := range slices.Concat(rows[:n]...) {
			out.WriteString(" " + v.String())
		}
	}
	return out.String()
}

// A recorder is a sink whose before hook may refuse or hold up each batch.
type recorder struct {
	before func(ctx context.Context, b sink.Batch) error
	mu     sync.Mutex
	seqs   []int64
	sizes  []int
	closed int
}

func (r *recorder) Write(ctx context.Context, b sink.Batch) error {
	if r.before != nil {
		if err := r.before(ctx, b); err != nil {
			return err
		}
	}
	r.take(b, b.Len())
	return nil
}

func (r *recorder) take(b sink.Batch, n int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.sizes = append(r.sizes, n)
	for i := range n {
		r.seqs = append(r.seqs, b.Seq(i))
	}
}

func (r *recorder) Close() error {
	r.closed++
	return nil
}

func (r *recorder) want(t *testing.T, first, last int64) {
	t.Helper()
	for i, seq := range r.seqs {
		if seq != first+int64(i) {
			t.Fatalf("result %d has the number %d", i, seq)
		}
	}
	if int64(len(r.seqs)) != last-first+1 {
		t.Fatalf("got %d results, want those from %d to %d", len(r.seqs), first, last)
	}
}

type resumer struct{ *recorder }

func (r resumer) LastSeq(context.Context) (int64, error) {
	return slices.Max(append(r.seqs, 0)), nil
}

func (s *fixture) register(kind string, custom sink.Sink) {
	if s.custom == nil {
		s.custom = map[string]sink.Opener{}
	}
	s.custom[kind] = func(context.Context, sink.Spec) (sink.Sink, error) { return custom, nil }
}

var errBroken = errors.New("out of order")

// setKillTime sets how long a stop may take. It is long where a test needs the stop to be orderly
// on a busy machine, and short where the test waits for it to run out.
func setKillTime(t *testing.T, d time.Duration) {
	old := clock.Kill
	clock.Kill = d
	t.Cleanup(func() { clock.Kill = old })
}
