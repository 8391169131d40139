package campaign

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/farmrun/farmrun/internal/test/e2e"
	"github.com/farmrun/farmrun/internal/test/testbed"
	"github.com/farmrun/farmrun/internal/transport/mpi"
)

func TestUsersOwnLauncherRunsTheProgramOrFarmrun(t *testing.T) {
	e2e.EachMPI(t, func(t *testing.T, m testbed.MPI) {
		c := e2e.New(t, taskProgram, "task: step\nparams: {i: {range: [1, 20]}}")
		c.Launcher = e2e.Under(m)
		s := c.Launch(3, c.Program, "--limit", "5").Expect(75).Summary()
		expect(t, "the program's summary", []any{s.Ran, s.Workers, s.Transport}, []any{int64(5), 2, "mpi"})
		s = c.Launch(4, c.Farmrun).Expect(0).Summary()
		expect(t, "farmrun's summary", []any{s.Ran, s.Workers, s.Transport}, []any{int64(15), 3, "mpi"})
		expectEachRanOnce(t, c, 20)

		c.Configure("task: step\nparams: {j: 1}")
		p := c.Launch(3, c.Program).Expect(2)
		expect(t, "copies of the error", strings.Count(p.Stderr(), `parameter "j"`), 1)
		c.ExpectNoProcess()
	})
}

func TestProgramLaunchesItsOwnRanks(t *testing.T) {
	c := e2e.New(t, taskProgram, "task: step\nparams: {i: [1, 2, 3]}")
	testbed.LockMPI(t)
	s := c.Exec(c.Program, "-np", "3", e2e.Config, "--json").Expect(0).Summary()
	expect(t, "summary", []any{s.Ran, s.Workers, s.Transport}, []any{int64(3), 2, "mpi"})
}

func TestGoPackageIsBuiltForTheUser(t *testing.T) {
	c := e2e.New(t, "", "params: {darts: 10000}\nrepeat: 10\nprogram: "+filepath.Join(testbed.Root(t), "examples", "pi"))
	c.Run("-np", "2").Expect(0)
	if pi := c.Number("SELECT 4.0 * sum(hits) / sum(darts) FROM sweep"); pi < 3.1 || pi > 3.18 {
		t.Errorf("π is %v", pi)
	}
}

func TestProgramThatInitialisedMPIKeepsIt(t *testing.T) {
	e2e.EachMPI(t, func(t *testing.T, m testbed.MPI) {
		launcher, err := filepath.EvalSymlinks(m.Launcher)
		if err != nil {
			t.Fatal(err)
		}
		library := mpi.LibraryBeside(launcher, mpi.MPICH)
		if m.OpenMPI {
			library = mpi.LibraryBeside(launcher, mpi.OpenMPI)
		}
		c := e2e.New(t, taskProgram, "task: step\nparams: {i: {range: [1, 20]}}")
		c.Launcher, c.Env = e2e.Under(m), []string{"TASKS_HOST_MPI=" + library, "UCX_ERROR_SIGNALS="}
		out := c.Launch(3, c.Program).Expect(0).Stdout()
		for line, want := range map[string]int{
			"done 20, ran 20, on 2 workers over mpi": 1, "done 20, ran 0, on 2 workers over mpi": 1, "finalised with 0": 3,
		} {
			expect(t, line, strings.Count(out, line), want)
		}
		expectEachRanOnce(t, c, 20)
	})
}

func TestCommandMayBeAnMPIProgramOrCallMPIRun(t *testing.T) {
	e2e.EachMPI(t, func(t *testing.T, m testbed.MPI) {
		c := e2e.New(t, "", "commands: jobs\nretries: 0")
		compiler := filepath.Join(filepath.Dir(m.Launcher), "mpicc"+filepath.Ext(m.Launcher))
		c.Exec(compiler, "-o", "size", filepath.Join(testbed.Root(t), "internal/test/e2e/campaign/testdata/size.c")).Expect(0)
		// A singleton takes no flags, so the variables keep it on this machine.
		env := strings.Join(append([]string{"env", "OMPI_MCA_pml=ob1", "OMPI_MCA_btl=self"}, m.Env...), " ")
		if m.OpenMPI && m.Major < 5 {
			env += " OMPI_MCA_oob_tcp_if_include=lo"
		}
		c.Write("jobs", env+" ./size\n"+strings.Join(append([]string{env, m.Launcher}, m.Flags...), " ")+" -np 2 ./size\n")
		c.Launcher = e2e.Under(m)
		c.Run("-np", "3").Expect(0)
		expectRows(t, c, "SELECT stdout FROM sweep ORDER BY _position", "1 of 1", "2 of 2")
		c.ExpectNoProcess()
	})
}

func TestIsolationSaysWhichProcessRunsTheTask(t *testing.T) {
	for isolation, inRank := range map[string]bool{"none": true, "process": false} {
		t.Run(isolation, func(t *testing.T) {
			e2e.EachMPI(t, func(t *testing.T, m testbed.MPI) {
				c := e2e.New(t, taskProgram, "task: barrier\nparams: {of: 2}\nisolation: "+isolation)
				c.Launcher = e2e.Under(m)
				p := c.Start("-np", "2")
				p.Await("the task runs", func() bool { return c.Read("journal") != "" })
				rank := p.Rank(1)
				c.Write("journal", "0\n1\n")
				p.Expect(0, "hello from a task")
				expect(t, "the task ran in the rank", int(c.Number("SELECT pid FROM sweep")) == rank.PID, inRank)
				expect(t, "lines on stdout", strings.Count(p.Stdout(), "\n"), 1)
			})
		})
	}
}

func TestSlotsRunAtOnceWithTheirOwnGPUs(t *testing.T) {
	eachLauncher(t, func(t *testing.T, l e2e.Launcher) {
		c := e2e.New(t, taskProgram, "task: barrier\nparams: {of: 4}\nrepeat: 4\nslots: 2\ncpus: 3\ngpus: 1")
		c.Launcher, c.Env = l, []string{"CUDA_VISIBLE_DEVICES=4,5,6,7", "OMP_NUM_THREADS="}
		c.Run("-np", "4").Expect(2, "gpus", "the job has 4")
		expect(t, "journal", c.Read("journal"), "")
		c.Run("-np", "3").Expect(0)
		expectRows(t, c, "SELECT worker, slot, threads FROM sweep ORDER BY 1, 2", "1|0|3", "1|1|3", "2|0|3", "2|1|3")
		expectRows(t, c, "SELECT gpus FROM sweep ORDER BY 1", "4", "5", "6", "7")
	})
}

func TestPasswordReachesNoLogTableOrProcessList(t *testing.T) {
	const password = "hunter2-xyzzy"
	url := testbed.NewPostgres(t, testbed.Password(password)).URL()
	eachLauncher(t, func(t *testing.T, l e2e.Launcher) {
		c := e2e.New(t, taskProgram, "task: step\nparams: {i: [1, 2], hold: 2}\nsinks: [{type: csv, path: out.csv}]\nstore: "+url)
		c.Store, c.Launcher = url, l
		p := c.Start("-np", "3")
		p.Await("a result is stored", func() bool { return c.Stored() == 1 })
		var seen []string
		for _, process := range c.Marker.Processes() {
			seen = append(seen, strconv.Itoa(process.PID)+" "+strings.Join(process.Args(), " "))
		}
		seen = append(seen, c.Do("status").Expect(0).Stdout(), c.Run("-np", "2", "--launcher", "local").Expect(2).Stderr())
		c.Write("open", "")
		seen = append(seen, p.Expect(0).Stdout(), p.Stderr(), c.Do("check").Expect(0).Stdout(), c.Do("status", "--json").Expect(0).Stdout())
		for _, row := range c.Query("SELECT r::text FROM farmrun_runs r UNION ALL SELECT c::text FROM farmrun_campaigns c") {
			seen = append(seen, row...)
		}
		if err := os.Remove(c.Path(e2e.Config)); err != nil {
			t.Fatal(err)
		}
		seen = append(seen, c.Exec("grep", "-ra", password, ".").Wait().Stdout())
		c.Configure("task: step")
		seen = append(seen, c.Do("drop", "--yes").Expect(0).Stderr())
		c.Store = strings.Replace(url, password, password+"-wrong", 1)
		seen = append(seen, c.Do("status").Expect(2, "password").Stderr())
		for _, text := range seen {
			if strings.Contains(text, password) {
				t.Errorf("the password shows in: %s", text)
			}
		}
	})
}
