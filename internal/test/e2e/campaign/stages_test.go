package campaign

import (
	"strings"
	"syscall"
	"testing"

	"github.com/farmrun/farmrun/internal/test/e2e"
	"github.com/farmrun/farmrun/internal/test/testbed"
)

const stagesProgram = "./internal/test/e2e/campaign/testdata/tasks"

// mixedStages has a stage of each kind, and Go's twice.
func mixedStages(t *testing.T, store string) *e2e.Campaign {
	c := e2e.New(t, stagesProgram, `params: {i: [1, 2, 3]}
interpreter: `+testbed.Python(t)+`
stages:
  step:
  double: {after: step}
  total: {gather: double}
  look: {gather: double, python: look.py:look, slots: 2}
  echo: {after: look, resident: sh echo.sh}
  print: {after: echo, command: 'echo {echo.sum} $OMP_NUM_THREADS', cpus: 2}`)
	c.Store = store
	c.Write("look.py", `def look(double):
    assert all(row["pair"].dtype == "float32" and row["raw"] == b"\0\xff" for row in double)
    return {"sum": sum(row["twice"] * row["i"] for row in double)}
`)
	c.Write("echo.sh", `sed -u 's/.*"look":\({[^}]*}\).*/{"result": \1}/' <"$FARM_TASK_INPUT" >"$FARM_TASK_OUTPUT"`)
	return c
}

func expectMixedStages(t *testing.T, c *e2e.Campaign) {
	t.Helper()
	for query, want := range map[string]string{
		"SELECT result FROM sweep_total": "[{1 {2 {[2] [0.1 1]} [0 255]}} {2 {8 {[2] [0.1 4]} [0 255]}} {3 {18 {[2] [0.1 9]} [0 255]}}]",
		"SELECT stdout FROM sweep_print": "72 2",
		"SELECT count(*) FROM sweep_double d JOIN sweep_step s ON s._seq = d._from WHERE d.twice = 2 * s.square": "3",
	} {
		if got := c.Query(query); len(got) != 1 || strings.Replace(got[0][0], "{[] ", "{[2] ", 3) != want {
			t.Errorf("%s gives %q, want %q", query, got, want)
		}
	}
}

func TestAllKindsOfTaskMixInOneCampaign(t *testing.T) {
	t.Parallel()
	e2e.EachStore(t, func(t *testing.T, store string) {
		c := mixedStages(t, store)
		c.Run("-np", "3").Expect(0)
		expectMixedStages(t, c)
	})
}

func TestStagesRunOnTheRanksOfTheUsersOwnLauncher(t *testing.T) {
	e2e.EachMPI(t, func(t *testing.T, m testbed.MPI) {
		c := mixedStages(t, "")
		c.Launcher = e2e.Under(m)
		if s := c.Launch(3, c.Farmrun).Expect(0).Summary(); s.Ran != 10 || s.Workers != 2 || s.Transport != "mpi" {
			t.Errorf("the summary is %+v", s)
		}
		expectMixedStages(t, c)
		c.ExpectNoProcess()
	})
}

func TestGoFieldThatTheEarlierStageLacksIsRefusedBeforeThatRuns(t *testing.T) {
	t.Parallel()
	c := e2e.New(t, stagesProgram, "params: {i: 1}\nstages:\n  step: {command: touch ran}\n  double: {after: step}")
	c.Run().Expect(2, `sweep.yaml:4: stage "step" has no column for the field "Square"`)
	c.Configure("params: {i: 1}\nstages:\n  step:\n  double: {gather: step}")
	c.Run().Expect(2, `sweep.yaml:4: .*need a slice of structs or maps`)
	if c.Read("journal") != "" {
		t.Error("the first stage has run")
	}
}

func TestGoFieldTakesNoNullForZero(t *testing.T) {
	t.Parallel()
	c := e2e.New(t, stagesProgram, `params: {x: ["3", "null"]}
stages:
  step: {command: [echo, '{"square": {x:code}}'], output: json}
  double: {after: step}`)
	if s := c.Run().Expect(1, "no value for the field Square").Summary(); s.Done != 3 || s.Failed != 1 {
		t.Errorf("the summary is %+v", s)
	}
}

func TestStopEndsTheCallEvenIfItsStageFinishes(t *testing.T) {
	t.Parallel()
	c := e2e.New(t, "", `stop_grace: 60s
stages:
  a: {command: "trap 'exit 0' TERM; echo a > begun; while :; do sleep 0.05; done"}
  b: {command: echo b > begun}`)
	p := c.Start("-np", "2")
	p.Await("the first task runs", func() bool { return c.Read("begun") != "" })
	p.Signal(syscall.SIGTERM)
	p.Expect(75, "stopped by SIGTERM", "Not begun: b")
	if s := p.Summary(); s.Total != 2 || c.Read("begun") != "a\n" {
		t.Errorf("the summary is %+v, and the last task to begin was %s", s, c.Read("begun"))
	}
}

func TestCheckpointDoesNotOutliveTheResultThatItWasMadeFrom(t *testing.T) {
	t.Parallel()
	c := e2e.New(t, "", `params: {x: [1, 2]}
stages:
  a: {command: cat version}
  b:
    after: a
    command: |
      [ -e {_checkpoint}/from ] || echo {a.stdout} > {_checkpoint}/from
      echo {x} >> begun
      [ $(cat version) = new ] || sleep 1000
      cat {_checkpoint}/from`)
	c.Write("version", "old")
	p := c.Start("-np", "3")
	p.Await("both have a checkpoint", func() bool { return len(c.Read("begun")) == 4 })
	c.Do("forget", "--stage", "a", "--yes").Expect(2, "another run holds")
	c.Run("--stage", "b").Expect(2, "another run holds")
	p.KillAll()
	c.Write("version", "new")
	c.Do("forget", "--where", "x = 2", "--yes").Expect(0)
	c.Run("-np", "3", "--set", "x=[2]").Expect(0) // a narrower sweep leaves the other checkpoint
	c.Run("-np", "3").Expect(0)
	if got := c.Do("export", "--stage", "b").Stdout(); got != "x,stdout\n1,old\n2,new\n" {
		t.Errorf("the export is %q", got)
	}
}
