package output

import (
	"bufio"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/parquet-go/parquet-go"

	"github.com/farmrun/farmrun/internal/config"
	"github.com/farmrun/farmrun/internal/test/testbed"
	tc "github.com/farmrun/farmrun/internal/test/testcampaign"
)

const childVariable = "OUTPUT_TEST_CHILD"

// wide results span pages of the disk, between which SIGKILL can cut a write. New columns
// keep coming, so some kills fall in a refill.
func wide(i int64) any {
	return tc.Fields{"text": strings.Repeat("a,\"b\"\n", int(i%700)), fmt.Sprint("c", i/400): i}
}

// commitUntilKilled commits results for ever in the copy of the test binary that kill starts.
func commitUntilKilled(t *testing.T) {
	dir := os.Getenv(childVariable)
	if dir == "" {
		return
	}
	cfg, err := config.Load(filepath.Join(dir, "demo.yaml"), config.Overrides{})
	must(t, err)
	s := &fixture{T: t, cfg: cfg, Campaign: tc.Own(t, tc.SQLite(dir))}
	g := s.start()
	fmt.Println("started")
	for next := s.Owner.Campaign().LastSeq; ; time.Sleep(5 * time.Millisecond) {
		next = s.Add(next, next+10, wide)
		g.Advance(next)
	}
}

// kill starts a child, and kills it alone when wait returns.
func kill(t *testing.T, dir string, env []string, wait func()) {
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$", "-test.timeout=2m")
	cmd.Env = append(append(os.Environ(), env...), childVariable+"="+dir)
	stdout, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	out := bufio.NewReader(stdout)
	if line, _ := out.ReadString('\n'); line == "started\n" {
		wait()
		_ = cmd.Process.Kill()
	}
	rest, _ := out.ReadString(0)
	if err := cmd.Wait(); cmd.ProcessState.Exited() {
		t.Fatalf("the child ended by itself (%v):\n%s", err, rest)
	}
}

// checkWhole checks the copies that were taken straight after each kill.
const checkWhole = `
import csv, glob, json
def check(name, rows):
    assert open(name, "rb").read()[-1:] in (b"", b"\n"), name
    for i, row in enumerate(rows):
        assert None not in row and int(row["i"]) == i and row["text"] == 'a,"b"\n' * (i % 700), (name, i)
        assert int(row["c%d" % (i // 400)]) == i, (name, i)
for name in glob.glob("*.csv"):
    check(name, csv.DictReader(open(name, newline=""), strict=True))
for name in glob.glob("*.jsonl"):
    check(name, map(json.loads, open(name)))
`

func TestFilesAreWholeAfterEachKillAndEndWithEachResultOnce(t *testing.T) {
	commitUntilKilled(t)
	s := &fixture{T: t, cfg: load(t, t.TempDir(), allFiles)}
	rng := rand.New(rand.NewPCG(6, 6))
	for round := range 12 {
		kill(t, s.cfg.Dir, nil, func() {
			// Each child gets to show something, however slow the machine is.
			before := len(s.read("out.csv"))
			testbed.Eventually(t, "more rows", func() bool { return round%2 == 0 || len(s.read("out.csv")) > before })
			time.Sleep(time.Duration(rng.IntN(120_000)) * time.Microsecond)
		})
		for _, format := range []string{"csv", "jsonl"} {
			s.write(fmt.Sprintf("kill%d.%s", round, format), s.read("out."+format))
		}
		if data := s.read("out.parquet"); data != "" {
			rows, err := parquet.Read[struct {
				I int `parquet:"i,optional"`
			}](strings.NewReader(data), int64(len(data)))
			must(t, err)
			for i, row := range rows {
				if row.I != i {
					t.Fatalf("after kill %d, row %d of the Parquet file is task %d", round, i, row.I)
				}
			}
		}
	}
	s.Campaign = tc.Own(t, tc.SQLite(s.cfg.Dir))
	s.run()
	s.wantFilesMatchStore()
	python := exec.CommandContext(t.Context(), "python3", "-c", checkWhole)
	python.Dir = s.cfg.Dir
	if out, err := python.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, out)
	}
	if aside, _ := filepath.Glob(s.path("*.old*")); len(aside) != 0 || len(s.notices) != 0 {
		t.Errorf("moved %q aside, with the notices %q", aside, s.notices)
	}
}

func TestExecPipelineDoesNotOutliveAKilledRun(t *testing.T) {
	commitUntilKilled(t)
	s := &fixture{T: t, cfg: load(t, t.TempDir(), `{type: exec, command: "trap '' TERM; sleep 600 | { echo up > up; sleep 600; }"}`)}
	marker := testbed.NewMarker(t)
	kill(t, s.cfg.Dir, []string{marker.Env()}, func() {
		testbed.Eventually(t, "the command", func() bool { return s.read("up") != "" && len(marker.Processes()) >= 4 })
	})
	marker.AwaitNone(t)
}
