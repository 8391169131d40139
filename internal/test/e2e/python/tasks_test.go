package python_test

import (
	"fmt"
	"os"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/farmrun/farmrun/internal/test/e2e"
	"github.com/farmrun/farmrun/internal/test/testbed"
)

func TestTaskFailsAlone(t *testing.T) {
	t.Parallel()
	c := newCampaign(t, "faults.py:fail", `retries: 1
timeout: 3s
params:
  fault: [a, raise, b, permanent, c, segfault, d, exit, e, exit0, f, killed, g, orphan, h, loop, i, set, j, once]`)
	c.Run("-np", "3").Expect(1, "11 of 20 tasks done, 9 failed")
	c.ExpectEachTaskOnce(20)
	c.ExpectNoProcess()
	expectRows(t, c, "SELECT fault FROM "+e2e.Results+" WHERE _attempts > 1 OR fine <> fault", []string{"once"})
	expectRows(t, c, "SELECT fault, kind, _attempts, error, stderr FROM "+e2e.Failures+" ORDER BY fault",
		[]string{"exit", "exit", "2", "status 3"},
		[]string{"exit0", "error", "2", "SystemExit: 0"},
		[]string{"killed", "signal", "2", "SIGKILL.*memory"},
		[]string{"loop", "timeout", "2", "timeout of 3s"},
		[]string{"orphan", "exit", "2", "status 4"},
		[]string{"permanent", "error", "1", "^farmrun.Permanent: negative mass"},
		[]string{"raise", "error", "2", `^ValueError: no convergence \(faults.py:\d+\)$`, `^Traceback.*\n  File ".*faults.py", line \d+, in fail\n(?s:.*)in inner\n`},
		[]string{"segfault", "signal", "2", `SIGSEGV.*\(faults.py:\d+\)`, "in fail"},
		[]string{"set", "error", "1", `result\['stats'\]\['seen'\] is of type set`})
	expectRows(t, c, "SELECT stderr FROM "+e2e.Failures+" WHERE stderr LIKE '%_serve%'")
}

func TestTaskCannotDisturbItsSlot(t *testing.T) {
	e2e.EachMPI(t, func(t *testing.T, m testbed.MPI) {
		c := newCampaign(t, "faults.py:disturb", "retries: 0\nparams: {way: [print, read, chdir, fork, spawn, mpi4py, close, nothing]}")
		c.Launcher = e2e.Under(m)
		c.Run("-np", "2").Expect(0)
		expectRows(t, c, "SELECT count(*) FROM "+e2e.Results+" WHERE echo = way AND home", []string{"^8$"})
		c.ExpectNoProcess()
	})
}

func TestRunIntoAnotherStoreLeavesALiveRunsFiles(t *testing.T) {
	t.Parallel()
	c := newCampaign(t, "faults.py:write_and_wait", "retries: 0\nparams: {waits: true}")
	first := c.Start("-np", "2")
	first.Await("its task", func() bool {
		_, err := os.Stat(c.Path("began"))
		return err == nil
	})
	c.Run("-np", "2", "--store", "sqlite:other.db", "--set", "params.waits=false").Expect(0)
	c.Write("gate", "")
	first.Expect(0)
	rows := c.Query("SELECT _out FROM " + e2e.Results + " WHERE has_module")
	if len(rows) != 1 || c.Read(rows[0][0]+"/first") != "kept" {
		t.Errorf("the tasks that kept their module have the folders %q", rows)
	}
}

func TestWalltimeThatEndsInTheImportIsNoReasonToRequeue(t *testing.T) {
	t.Parallel()
	c := newCampaign(t, "slow.py:f", "walltime: 1s")
	c.Write("slow.py", "import signal\nsignal.pause()\n")
	c.Env = append(c.Env, "FARMRUN_TIME_SCALE=0.25")
	c.Run().Expect(69, "still being checked")
	c.ExpectNoProcess()
}

func TestTaskHasItsSurroundings(t *testing.T) {
	t.Parallel()
	c := newCampaign(t, "faults.py:surroundings", "params: {i: {range: [1, 10]}}\nrepeat: 2\nshared: {table: table.txt}\ngpus: 1")
	c.Write("table.txt", "1 2 3")
	c.Env = []string{"CUDA_VISIBLE_DEVICES=5"}
	c.Run("-np", "2").Expect(0)
	c.ExpectEachTaskOnce(20)
	if imports := c.Read("imports"); imports != "xx" {
		t.Errorf("the module was imported %d times, want once for the check and once for the slot", len(imports))
	}
	expectRows(t, c, "SELECT count(*) FROM sweep WHERE kept = _out || '/kept'", []string{"^20$"})
	for _, row := range c.Query(`SELECT i, _out, scratch, id, _id, "copy", _replicate, "table", threads, gpu FROM ` + e2e.Results) {
		_, scratch := os.Stat(row[2])
		if c.Read(row[1]+"/kept") != row[0] || scratch == nil || row[3] != row[4] || row[5] != row[6] || strings.Join(row[7:], ",") != fmt.Sprintf("1 2 3,%d,5", runtime.NumCPU()) {
			t.Errorf("the row is %q, with %q in its folder", row, c.Read(row[1]+"/kept"))
		}
	}
}

func TestInterpreterThatOutlivesItsTimeoutGetsNoFurtherTask(t *testing.T) {
	t.Parallel()
	c := newCampaign(t, "faults.py:heed", "retries: 0\ntimeout: 2s\nparams: {i: {range: [1, 20]}}")
	c.Run("-np", "2").Expect(1)
	expectRows(t, c, "SELECT count(*) FROM sweep WHERE NOT signalled", []string{"^19$"})
}

func TestUnfinishedCostsNoAttempt(t *testing.T) {
	t.Parallel()
	c := newCampaign(t, "faults.py:count_up", "retries: 0\nparams: {to: [3, -1]}")
	c.Run("-np", "3").Expect(1)
	expectRows(t, c, "SELECT result, _attempts FROM "+e2e.Results, []string{"^3$", "^1$"})
	expectRows(t, c, "SELECT error FROM "+e2e.Failures, []string{"checkpoint"})
}

func TestRunFromAScript(t *testing.T) {
	t.Parallel()
	c := newCampaign(t, "faults.py:fail", "retries: 0\nparams: {fault: [a, b, raise]}")
	script(t, c, `
import farmrun
first = farmrun.run("sweep.yaml", np=2, flags=["--launcher", "local", "--limit", "1"])
assert (first["exit_code"], first["done"]) == (75, 1), first
second = farmrun.run("sweep.yaml", flags=["--launcher", "local"])
assert (second["exit_code"], second["done"], second["failed"]) == (1, 2, 1), second
assert list(farmrun.load("sweep.yaml").fine) == ["a", "b"]
assert list(farmrun.load("sweep.yaml", failed=True).fault) == ["raise"]
farmrun.run("missing.yaml")
`).Expect(1, `Error: .*missing\.yaml`)
}

func TestStallReportSuggestsAFlush(t *testing.T) {
	t.Parallel()
	c := e2e.New(t, "", "resident: python3 unflushed.py\nparams: {i: 1}")
	c.Write("unflushed.py", `import os
answers = open(os.environ["FARM_TASK_OUTPUT"], "w")
for line in open(os.environ["FARM_TASK_INPUT"]):
    print('{"result": 1}', file=answers)
`)
	c.Env = []string{"FARMRUN_TIME_SCALE=0.1"}
	p := c.Start("-np", "2")
	p.AwaitStderr("is the flush missing")
	p.Signal(syscall.SIGTERM)
	p.Expect(75)
	c.ExpectNoProcess()
}
