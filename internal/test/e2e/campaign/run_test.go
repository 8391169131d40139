package campaign

import (
	"fmt"
	"math"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/farmrun/farmrun/internal/test/e2e"
	"github.com/farmrun/farmrun/internal/test/testbed"
)

func TestIsingOn64RanksMeetsTheExactMagnetisation(t *testing.T) {
	e2e.EachMPI(t, func(t *testing.T, m testbed.MPI) {
		c := e2e.New(t, "./examples/ising", "")
		c.Store = testbed.Database(t)
		testbed.LockMPI(t)
		s := c.Exec(c.Farmrun, "-np", "64", filepath.Join(testbed.Root(t), "configs", "ising.yaml"),
			"--store", c.Store, "--launcher", m.Launcher, "--set", "program="+c.Program, "--json").Expect(0).Summary()
		if s.Workers+s.Relays != 63 || s.Transport != "mpi" || s.Done != 21*3*16 {
			t.Errorf("summary %+v", s)
		}
		rows := c.Query(`SELECT "T", (avg(magnetisation) - (1 - sinh(2 / "T") ^ -4) ^ 0.125) / (stddev(magnetisation) / sqrt(count(*)))
			FROM ising WHERE "T" <= 2.1 AND size = 32 GROUP BY 1 ORDER BY 1`)
		t.Log("temperatures, and deviations in standard errors:", rows)
		expect(t, "temperatures", len(rows), 7)
		for _, row := range rows {
			if deviation, err := strconv.ParseFloat(row[1], 64); err != nil || !(math.Abs(deviation) < 3.5) {
				t.Errorf("at T = %s the magnetisation is off by %s standard errors", row[0], row[1])
			}
		}
		c.ExpectNoProcess()
	})
}

func TestExportIsTheSameWhateverRanIt(t *testing.T) {
	const config = "task: step\nseed: 7\nrepeat: 3\nparams: {i: {range: [1, 100]}, flaky: [5, 0]}"
	c := e2e.New(t, taskProgram, config)
	c.Run("-np", "1").Expect(0)
	formats := map[string]string{"csv": "", "jsonl": "", "parquet": ""}
	for format := range formats {
		formats[format] = c.Do("export", "--format", format).Expect(0).Stdout()
	}
	expect(t, "lines", strings.Count(formats["csv"], "\n"), 601)
	expect(t, "different draws", c.Number("SELECT count(DISTINCT draw) FROM sweep"), 600)

	e2e.EachMPI(t, func(t *testing.T, m testbed.MPI) {
		c := e2e.New(t, taskProgram, config)
		c.Store, c.Launcher = testbed.Database(t), e2e.Under(m)
		c.Run("-np", "8").Expect(0)
		for format, want := range formats {
			expect(t, format, c.Do("export", "--format", format).Expect(0).Stdout(), want)
		}
	})
}

func TestFewTasksAreSpreadOverTheWorkers(t *testing.T) {
	const workers = 3
	eachLauncher(t, func(t *testing.T, l e2e.Launcher) {
		for _, tasks := range []int{1, workers - 1, workers, workers + 1} {
			c := e2e.New(t, taskProgram, fmt.Sprintf("task: step\nparams: {i: {range: [1, %d]}}", tasks))
			// No wait of the run's may come due, so one that it depends on shows as a timeout.
			c.Launcher, c.Env = l, []string{"FARMRUN_TIME_SCALE=1000"}
			s := c.Run("-np", strconv.Itoa(workers+1)).Expect(0).Summary()
			expect(t, "ran, workers", []int{int(s.Ran), s.Workers}, []int{tasks, workers})
			expectEachRanOnce(t, c, tasks)
			c.ExpectEachTaskOnce(tasks)
			expect(t, fmt.Sprint("workers that got one of ", tasks), int(c.Number("SELECT count(DISTINCT _rank) FROM sweep")), min(tasks, workers))
			if tasks == 1 {
				expect(t, "ran with no task left", c.Run("-np", strconv.Itoa(workers+1)).Expect(0, "nothing was left").Summary().Ran, 0)
				expectEachRanOnce(t, c, tasks)
			}
			c.ExpectNoProcess()
		}
	})
}

func TestCampaignRunsAcrossThreeHosts(t *testing.T) {
	hosts := testbed.NewHosts(t, 3)
	e2e.EachMPI(t, func(t *testing.T, m testbed.MPI) {
		c := e2e.New(t, taskProgram, "task: barrier\nparams: {of: 5}\nrepeat: 200")
		c.Store, c.Launcher = testbed.NewPostgres(t).SocketURL(), e2e.Across(m, hosts)
		expect(t, "transport", c.Run("-np", "6").Expect(0).Summary().Transport, "mpi")
		c.ExpectEachTaskOnce(200)
		expectRows(t, c, "SELECT DISTINCT host FROM sweep ORDER BY 1", hosts.Names()...)
		c.ExpectNoProcess()
	})
}

func TestAwkwardNamesAndValuesSurvive(t *testing.T) {
	const long = "a_name_that_goes_on_for_longer_than_postgresql_allows_any_name_to_be_"
	const row = `300,0.5,1,"'); DROP TABLE sweep; --"",",2,3,300.5,-9223372036854775808,NaN,Infinity,-Infinity,-0,5e-324,` +
		`18446744073709551615,AP8K,a\x00b\xffé,"{""a"":[],""b"":[1,2]}",` + "\n"
	const want = "T,t,xmin,select," + long + "1," + long + "2,T,least int,nan,up,down,zero,tiny,largest,bytes,text,nested,rowid\n" + row + row
	e2e.EachStore(t, func(t *testing.T, store string) {
		c := e2e.New(t, taskProgram, "task: awkward\nrepeat: 2\nparams:\n  T: 300\n  t: 0.5\n  xmin: 1\n"+
			`  select: "'); DROP TABLE sweep; --\","`+"\n  "+long+"1: 2\n  "+long+"2: 3")
		c.Store = store
		p := c.Run("-np", "3").Expect(0)
		expect(t, "warnings", strings.Count(p.Stderr(), "spelt out"), 1)
		expect(t, "export", c.Do("export").Expect(0).Stdout(), want)
		expectRows(t, c, `SELECT DISTINCT "T", "T_result", largest, bytes FROM sweep`, "300|300.5|18446744073709551615|\x00\xff\n")
		expect(t, "ran again", c.Run("-np", "2").Expect(0).Summary().Ran, 0)
	})
}

func TestFailedTasksAreRecordedAndTheRestGoOn(t *testing.T) {
	for _, isolation := range []string{"process", "none"} {
		t.Run(isolation, func(t *testing.T) {
			c := e2e.New(t, taskProgram, "task: step\nretries: 1\nisolation: "+isolation+"\nparams: {i: {range: [1, 6]}, fail: 1, flaky: 2, panic: 3, refuse: 4}")
			s := c.Run("-np", "3").Expect(1, "did not converge", "out of cheese", "no such model", "--retry-failed").Summary()
			expect(t, "total, done, failed, ran", []int64{s.Total, s.Done, s.Failed, s.Ran}, []int64{6, 3, 3, 6})
			expectRows(t, c, "SELECT i, kind, _attempts FROM sweep_failures ORDER BY i", "1|error|2", "3|panic|2", "4|error|1")
			expectRows(t, c, "SELECT i, _attempts FROM sweep ORDER BY i", "2|2", "5|1", "6|1")

			c.Write("mended", "")
			expect(t, "ran without the flag", c.Run("-np", "3").Expect(1).Summary().Ran, 0)
			s = c.Run("-np", "3", "--retry-failed").Expect(1).Summary()
			expect(t, "done, failed, ran", []int64{s.Done, s.Failed, s.Ran}, []int64{4, 2, 3})
			c.ExpectEachTaskOnce(6)
		})
	}
}

func TestTimeoutEndsAnAttemptOfAFunction(t *testing.T) {
	c := e2e.New(t, taskProgram, "task: step\nretries: 1\ntimeout: 100ms\nparams: {i: 1, hang: 1}")
	c.Run("-np", "2").Expect(1, "timeout")
	expectRows(t, c, "SELECT kind, _attempts FROM sweep_failures", "timeout|2")
}
