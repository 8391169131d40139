package campaign

import (
	"fmt"
	"strings"
	"testing"

	"github.com/farmrun/farmrun/internal/test/e2e"
	"github.com/farmrun/farmrun/internal/test/testbed"
)

func TestSlowStoreStarvesNoWorker(t *testing.T) {
	const tasks, workers = 1400, 7
	e2e.EachMPI(t, func(t *testing.T, m testbed.MPI) {
		c := e2e.New(t, taskProgram, fmt.Sprintf("task: step\nqueue: 2MiB\nparams: {i: {range: [1, %d]}, pad: 20000, sleep: 1}", tasks))
		c.Store = testbed.Database(t)
		c.Run("-np", "2", "--limit", "1").Expect(75) // which makes the table
		c.Query(`CREATE FUNCTION delay_row() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(0.002); RETURN NEW; END'`)
		c.Query(`CREATE TRIGGER delay_row BEFORE INSERT ON sweep FOR EACH ROW EXECUTE FUNCTION delay_row()`)

		c.Launcher = e2e.Under(m)
		c.Run("-np", fmt.Sprint(workers+1)).Expect(0, "the store is the limit")
		c.ExpectEachTaskOnce(tasks)
		expectEachRanOnce(t, c, tasks) // a worker stopped before it had reported would show here
		const shares = " FROM (SELECT count(*) AS n FROM sweep WHERE _run = 2 GROUP BY _rank) AS shares"
		expect(t, "workers that took part", c.Number("SELECT count(*)"+shares), workers)
		fairness := c.Number("SELECT min(n)::float / max(n)" + shares)
		t.Logf("the least busy worker did %.2f of the busiest's tasks", fairness)
		if fairness < 0.5 { // a busy machine may hold one rank up; the benchmark has the figure for a quiet one
			t.Error("want at least 0.5")
		}
	})
}

// The first task spins until the test has seen every other result. So the rank must take up
// the others meanwhile, and each is too large for MPI to deliver without its help.
func TestMessageIsTakenUpWhileATaskSpinsOnEveryCore(t *testing.T) {
	for _, isolation := range []string{"process", "none"} {
		t.Run(isolation, func(t *testing.T) {
			e2e.EachMPI(t, func(t *testing.T, m testbed.MPI) {
				c := e2e.New(t, taskProgram, "task: step\nslots: 2\nisolation: "+isolation+
					"\nparams: {i: {range: [1, 8]}, spin: 1, load: "+strings.Repeat("x", 500_000)+"}")
				c.Store, c.Launcher = testbed.Database(t), e2e.Under(m)
				expectAllButTheSpinner(t, c, c.Start("-np", "2"), 8)
			})
		})
	}
}

func TestTasksBehindASpinningOneMoveToAnotherWorker(t *testing.T) {
	e2e.EachMPI(t, func(t *testing.T, m testbed.MPI) {
		c := e2e.New(t, taskProgram, "task: step\nparams: {i: {range: [1, 3000]}, spin: 1000}")
		c.Launcher = e2e.Under(m)
		expectAllButTheSpinner(t, c, c.Start("-np", "3"), 3000)
	})
}

func expectAllButTheSpinner(t *testing.T, c *e2e.Campaign, p *e2e.Process, tasks int) {
	t.Helper()
	p.Await("every other result is stored", func() bool { return c.Stored() == tasks-1 })
	expect(t, "results of the spinning task", c.Number("SELECT count(*) FROM sweep WHERE i = spin"), 0)
	c.Write("open", "")
	p.Expect(0)
	expectEachRanOnce(t, c, tasks)
}
