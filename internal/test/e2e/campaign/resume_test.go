package campaign

import (
	"os"
	"strings"
	"testing"

	"github.com/farmrun/farmrun/internal/test/e2e"
	"github.com/farmrun/farmrun/internal/test/testbed"
)

// The tasks of each config note their number in the journal, and from the 40th on wait for a file.
var killedConfigs = map[string]struct{ program, config string }{
	"function": {taskProgram, "task: step\nparams: {i: {range: [1, 80]}, hold: 40}"},
	"command": {"", "params: {i: {range: [1, 80]}}\n" +
		"command: echo {i} >> journal; while [ {i} -ge 40 ] && [ ! -e open ]; do sleep 0.02; done; echo {i}"},
}

func TestKilledCampaignResumesAndRunsNoStoredTaskAgain(t *testing.T) {
	for kind, k := range killedConfigs {
		t.Run(kind, func(t *testing.T) {
			eachLauncher(t, func(t *testing.T, l e2e.Launcher) {
				c := e2e.New(t, k.program, k.config)
				c.Launcher = l
				if l.MPI.Launcher != "" {
					c.Store = testbed.Database(t)
				}
				p := c.Start("-np", "4")
				p.Await("some results are stored", func() bool { return c.Stored() >= 20 })
				p.KillAll()
				awaitSessionsGone(t, c)
				stored := c.Query("SELECT i FROM sweep")
				c.Write("journal", "")
				c.Write("open", "")

				s := c.Run("-np", "4").Expect(0).Summary()
				expect(t, "done, ran", []int{int(s.Done), int(s.Ran)}, []int{80, 80 - len(stored)})
				c.ExpectEachTaskOnce(80)
				again := attempts(c)
				expect(t, "tasks in the second run", len(again), 80-len(stored))
				for _, row := range stored {
					expect(t, "further attempts of stored task "+row[0], again[row[0]], 0)
				}
				c.ExpectNoProcess()
			})
		})
	}
}

// awaitSessionsGone waits for a commit that a killed run had already sent.
func awaitSessionsGone(t *testing.T, c *e2e.Campaign) {
	t.Helper()
	testbed.Eventually(t, "the killed run's sessions end", func() bool {
		return c.Store == "" || c.Number(`SELECT count(*) FROM pg_stat_activity
			WHERE datname = current_database() AND backend_type = 'client backend' AND pid <> pg_backend_pid()`) == 0
	})
}

func TestCampaignGoesOnUnderAnotherMPIAndSize(t *testing.T) {
	c := e2e.New(t, taskProgram, "task: step\nparams: {i: {range: [1, 100]}}")
	for i, m := range testbed.MPIs(t) {
		c.Launcher = e2e.Under(m)
		s := c.Run("-np", []string{"1", "3"}[i%2], "--limit", "10").Expect(75, "--limit").Summary()
		expect(t, m.Name+": done, ran", []int{int(s.Done), int(s.Ran)}, []int{10 * (i + 1), 10})
	}
	c.Launcher = e2e.Launcher{}
	c.Run("-np", "5").Expect(0)
	expectEachRanOnce(t, c, 100)
	c.ExpectEachTaskOnce(100)
}

func TestLiveCampaignCanBeReadButNotChanged(t *testing.T) {
	e2e.EachStore(t, func(t *testing.T, store string) {
		t.Parallel() // each refusal first waits for the owner to leave
		c := e2e.New(t, taskProgram, "task: step\nparams: {i: {range: [1, 4]}, hold: 4}")
		c.Store = store
		p := c.Start("-np", "2")
		p.Await("three results are stored", func() bool { return c.Stored() == 3 })

		c.Run("-np", "2").Expect(2, "another run")
		c.Do("forget", "--yes").Expect(2, "another run")
		c.Do("drop", "--yes").Expect(2, "another run")
		expect(t, "exported lines", strings.Count(c.Do("export").Expect(0).Stdout(), "\n"), 4)
		status := c.Do("status", "--json").Expect(0)
		if s := status.Summary(); s.Total != 4 || s.Done != 3 || !strings.Contains(status.Stdout(), `"running":true`) {
			t.Errorf("status %s", status.Stdout())
		}

		c.Write("open", "")
		p.Expect(0)
		expectEachRanOnce(t, c, 4)
	})
}

func TestRenamedFunctionIsRefusedUntilResultsAreKept(t *testing.T) {
	c := e2e.New(t, taskProgram, "task: step\nparams: {i: [1, 2]}")
	c.Run("-np", "2").Expect(0)
	c.Configure("task: renamed\nparams: {i: [1, 2]}")
	c.Run("-np", "2").Expect(2, `sweep.yaml:1: the function changed from "step" to "renamed"`, "--keep-results", "forget")
	expectEachRanOnce(t, c, 2)
	c.Run("-np", "2", "--keep-results").Expect(0, "keeping 2 stored results")
	expectRows(t, c, "SELECT count(*), count(_position) FROM sweep", "4|2")
}

func TestRebuiltProgramAddsColumnsButCannotRetypeThem(t *testing.T) {
	e2e.EachStore(t, func(t *testing.T, store string) {
		c := e2e.New(t, taskProgram, "task: evolving\nparams: {i: 1}")
		c.Store = store
		c.Run("-np", "2").Expect(0)

		rebuild(t, c)
		c.Configure("task: evolving\nparams: {i: [1, 2]}")
		c.Env = []string{"TASKS_VERSION=retyped"}
		c.Run("-np", "2").Expect(2, "the program changed")
		c.Run("-np", "2", "--keep-results").Expect(2, `"score"`)
		c.Env = []string{"TASKS_VERSION=wider"}
		expect(t, "ran", c.Run("-np", "2", "--keep-results").Expect(0, "keeping 1 stored result").Summary().Ran, 1)
		expect(t, "export", c.Do("export").Expect(0).Stdout(), "i,score,note\n1,1,\n2,2,new\n")
	})
}

func TestCheckSeesARetypedResultField(t *testing.T) {
	c := e2e.New(t, taskProgram, "task: evolving\nparams: {i: 1}")
	c.Run("-np", "2").Expect(0)
	c.Env = []string{"TASKS_VERSION=retyped"}
	c.Do("check").Expect(2, `"score"`)
}

// rebuild gives the campaign the same program with one more byte, which spares a link.
func rebuild(t *testing.T, c *e2e.Campaign) {
	t.Helper()
	binary, err := os.ReadFile(c.Program)
	if err == nil {
		c.Program = c.Path("rebuilt")
		err = os.WriteFile(c.Program, append(binary, 0), 0o755)
	}
	if err != nil {
		t.Fatal(err)
	}
}
