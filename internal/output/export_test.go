package output

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/parquet-go/parquet-go"

	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/test/testbed"
	tc "github.com/farmrun/farmrun/internal/test/testcampaign"
)

func export(t *testing.T, c *tc.Campaign, o ExportOptions) string {
	t.Helper()
	var out bytes.Buffer
	if _, err := Export(t.Context(), c.Store, o, &out); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

var awkward = []tc.Task{
	{I: 0, Result: tc.Fields{"T": 0.1, "t": "", "i": 5, "mixed": "a,b", "u": uint64(math.MaxUint64), "w": -1, "=b": []byte{0, 255}}},
	{I: 1, Result: tc.Fields{"T": math.Copysign(0, -1), "t": "=1+1", "mixed": []any{1, "x"}, "u": 1, "w": uint64(1 << 63)}},
	{I: 2, Result: tc.Fields{"T": math.NaN(), "t": "\"q\"\r\n☃", "mixed": 2.5, "at": time.Unix(1e9, 5000), "ok": true}},
	{I: 3, Result: tc.Fields{"T": 1.2345678901234567e19, "never": nil}},
	{I: 4, Error: "broke, badly"},
	{I: 5, Result: tc.Fields{"T": 1e-300}, Outside: true},
}

func TestBothStoresGiveTheSameBytesInAnyOrderOfCommits(t *testing.T) {
	lite, pg := tc.Own(t, tc.SQLite(t.TempDir())), tc.Own(t, testbed.Database(t))
	lite.Commit(awkward...)
	for i := range awkward {
		pg.Commit(awkward[len(awkward)-1-i])
	}
	for _, format := range []string{"csv", "jsonl", "parquet"} {
		for _, o := range []ExportOptions{{}, {All: true, Raw: true}, {Failed: true, Meta: true}} {
			o.Format = format
			if a, b := export(t, lite, o), export(t, pg, o); a != b || a == "" {
				t.Errorf("%+v: SQLite gives\n%q\nand PostgreSQL\n%q", o, a, b)
			}
		}
	}
}

const agree = `
import base64, csv, json, math, struct, sys
header, *rows = csv.reader(open("out.csv", newline="", encoding="utf-8"), strict=True)
assert header == ["i", "'=b", "T", "at", "i", "mixed", "never", "ok", "t", "u", "w"], header
def refuse(word): sys.exit("not standard JSON: " + word)
objects = [json.loads(line, parse_constant=refuse) for line in open("out.jsonl", encoding="utf-8")]
column = lambda name: [row[header.index(name)] for row in rows]
field = lambda name: [o[name] for o in objects]
bits = lambda floats: [struct.pack("d", float(f)) for f in floats]
def same(got, want): assert got == want, (got, want)
for got in column("T"), field("T"):
    same(bits(got), bits([0.1, -0.0, math.nan, 1.2345678901234567e19]))
same(column("t"), ["", "'=1+1", '"q"\r\n\u2603', ""])
same(field("t"), ["", "=1+1", '"q"\r\n\u2603', None])
same(column("mixed"), ["a,b", '[1,"x"]', "2.5", ""])
same(field("mixed"), ["a,b", [1, "x"], 2.5, None])
same(field("u"), [2**64 - 1, 1, None, None])
same(column("w"), ["-1", str(2**63), "", ""])
same((field("i"), field("i_result")), ([0, 1, 2, 3], [5, None, None, None]))
same(base64.b64decode(column("'=b")[0]), b"\0\xff")
same(field("at")[2], "2001-09-09T01:46:40.000005Z")
`

func TestOtherReadersAgree(t *testing.T) {
	dir := t.TempDir()
	c := tc.Own(t, tc.SQLite(dir))
	c.Commit(awkward...)
	for _, name := range []string{"out.csv", "out.jsonl", "out.PARQUET"} {
		if rows, err := Export(t.Context(), c.Store, ExportOptions{Path: filepath.Join(dir, name)}, nil); rows != 4 || err != nil {
			t.Fatalf("%s: %d rows, %v", name, rows, err)
		}
	}
	python := exec.CommandContext(t.Context(), "python3", "-c", agree)
	python.Dir = dir
	if out, err := python.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, out)
	}
	type row struct {
		T float64 `parquet:"T,optional"`
		U uint64  `parquet:"u,optional"`
		S *string `parquet:"t,optional"`
	}
	rows, err := parquet.ReadFile[row](filepath.Join(dir, "out.PARQUET"))
	if err != nil || len(rows) != 4 || !math.Signbit(rows[1].T) || rows[0].U != math.MaxUint64 || *rows[0].S != "" || rows[3].S != nil {
		t.Errorf("Parquet gives %+v, %v", rows, err)
	}
}

func TestFlagsChooseRowsAndColumns(t *testing.T) {
	c := tc.Own(t, tc.SQLite(t.TempDir()))
	if got := export(t, c, ExportOptions{}); got != "i\n" {
		t.Errorf("with no results: %q", got)
	}
	c.Commit(tc.Task{I: 1, Result: tc.Fields{"s": "=a"}}, tc.Task{I: 0, Result: tc.Fields{"s": "b"}, Outside: true}, tc.Task{I: 2, Error: "no"})
	for want, o := range map[string]ExportOptions{
		"i,s\n1,'=a\n":     {},
		"i,s\n1,=a\n0,b\n": {All: true, Raw: true, Path: "-"},
		"i,_kind,_error,_stderr\n2,error,no,last words\n": {Failed: true},
	} {
		if got := export(t, c, o); got != want {
			t.Errorf("%+v gives %q, want %q", o, got, want)
		}
	}
	got := strings.Split(export(t, c, ExportOptions{Meta: true, All: true}), "\n")
	if got[0] != "i,s,_id,_seq,_position,_replicate,_run,_rank,_attempts,_started,_seconds" ||
		!strings.HasSuffix(got[1], ",1,1,0,1,1,1,2023-11-14T22:13:20.000001Z,0.25") || !strings.Contains(got[2], ",2,,0,") {
		t.Errorf("with Meta: %q", got)
	}
}

func TestDriverNeedsAFunction(t *testing.T) {
	c := tc.Own(t, tc.SQLite(t.TempDir()), tc.Function("fit"), tc.Function("score"))
	c.Add(2, 4, func(i int64) any { return tc.Fields{"n": i} })
	for _, function := range []string{"", "fits"} {
		if _, err := Export(t.Context(), c.Store, ExportOptions{Function: function}, nil); err == nil || !strings.Contains(err.Error(), "fit, score") {
			t.Errorf("got %v", err)
		}
	}
	if got := export(t, c, ExportOptions{Function: "score"}); got != "i,n\n3,3\n" {
		t.Errorf("got %q", got)
	}
}

// breaking fails after the rows, as a lost connection would.
type breaking struct{ store.Store }

func (b breaking) Read(ctx context.Context, q store.Query, begin func(*store.Table) error, row func(*store.Row) error) error {
	return errors.Join(b.Store.Read(ctx, q, begin, row), store.ErrAway)
}

func TestRefusedOrBrokenExportChangesNothing(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	c := tc.Own(t, tc.SQLite(dir))
	c.Add(0, 3, func(i int64) any { return tc.Fields{"n": i} })
	if err := errors.Join(os.WriteFile("old.csv", []byte("old"), 0o600), os.Symlink("demo.db", "link.csv")); err != nil {
		t.Fatal(err)
	}
	before, _ := os.ReadDir(dir)
	for _, test := range []struct{ path, format, want string }{
		{"demo.db", "csv", "needs that file"},
		{"demo.db-wal", "csv", "needs that file"},
		{"link.csv", "", "needs that file"},
		{"out.xlsx", "", "give --format"},
		{"out.csv", "xml", "choose csv, jsonl or parquet"},
		{"no/out.csv", "", "no folder no"},
		{dir, "csv", "is a folder"},
		{"old.csv", "", "the store is away"},
	} {
		o := ExportOptions{Path: test.path, Format: test.format, Protected: []string{filepath.Join(dir, "demo.db")}}
		if _, err := Export(t.Context(), breaking{c.Store}, o, nil); err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%s: got %v, want %q", test.path, err, test.want)
		}
	}
	after, _ := os.ReadDir(dir)
	if old, _ := os.ReadFile("old.csv"); string(old) != "old" || len(after) != len(before) {
		t.Errorf("old.csv holds %q, and the folder %v", old, after)
	}
}

func TestNamedPipeIsWrittenNotReplaced(t *testing.T) {
	dir := t.TempDir()
	c, pipe := tc.Own(t, tc.SQLite(dir)), filepath.Join(dir, "pipe")
	if err := syscall.Mkfifo(pipe, 0o600); err != nil {
		t.Fatal(err)
	}
	reader, err := os.OpenFile(pipe, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer reader.Close()
	export(t, c, ExportOptions{Path: pipe})
	if got, err := io.ReadAll(reader); string(got) != "i\n" {
		t.Errorf("got %q, %v", got, err)
	}
}
