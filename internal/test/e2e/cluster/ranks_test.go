package cluster

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/farmrun/farmrun/internal/test/e2e"
	"github.com/farmrun/farmrun/internal/test/testbed"
)

// compileRanks builds testdata/ranks.c with an MPI, as ./ranks.
func compileRanks(t *testing.T, c *e2e.Campaign, m testbed.MPI) {
	compiler := filepath.Join(filepath.Dir(m.Launcher), "mpicc"+filepath.Ext(m.Launcher))
	c.Exec(compiler, "-o", "ranks", filepath.Join(testbed.Root(t), "internal/test/e2e/cluster/testdata/ranks.c")).Expect(0)
}

// twoRanksOn is what a job of two unbound ranks prints, with a thread each.
func twoRanksOn(host string) string {
	line := fmt.Sprintf("2 %s 1 %d", host, runtime.NumCPU())
	return line + "\n" + line
}

func TestMPITaskRunsUnderTheLauncherOfItsOwnMPI(t *testing.T) {
	testbed.LockMPI(t)
	host, _ := os.Hostname()
	mpis := testbed.MPIs(t)
	for name, test := range map[string]struct {
		code   testbed.MPI
		farm   e2e.Launcher
		config string
	}{
		"a line, all Open MPI":           {mpis[0], e2e.Under(mpis[0]), "command: '{_mpirun} ./ranks | cat'"},
		"a list, all MPICH":              {mpis[1], e2e.Under(mpis[1]), "command: [{_mpirun}, ./ranks]"},
		"a file, Open MPI under MPICH":   {mpis[0], e2e.Under(mpis[1]), "commands: jobs"},
		"a template, MPICH with no farm": {mpis[1], e2e.Launcher{}, "command: sh run.sh\ntemplates: [run.sh]\nworkdir: scratch"},
	} {
		t.Run(name, func(t *testing.T) {
			c := e2e.New(t, "", test.config+"\nranks: 2\nretries: 0")
			c.Launcher, c.Env = test.farm, []string{"OMP_NUM_THREADS="}
			c.Write("jobs", "{_mpirun} ./ranks\n")
			c.Write("run.sh", "{_mpirun} {_config}/ranks\n")
			compileRanks(t, c, test.code)
			c.Run("-np", "2").Expect(0)
			expectOutputs(t, c, twoRanksOn(host))
		})
	}
}

// awaitRanks returns the processes of `./ranks pids`, once both are past MPI_Init.
func awaitRanks(c *e2e.Campaign, p *e2e.Process) []testbed.Process {
	p.Await("both ranks run", func() bool { return strings.Count(c.Read("pids"), "\n") == 2 })
	return liveRanks(c)
}

func liveRanks(c *e2e.Campaign) []testbed.Process {
	pids := strings.Fields(c.Read("pids"))
	return slices.DeleteFunc(c.Marker.Processes(), func(q testbed.Process) bool { return !slices.Contains(pids, strconv.Itoa(q.PID)) })
}

// The second task keeps the run alive, so it is not the run's end that clears up.
func TestTimeoutLeavesNoRank(t *testing.T) {
	testbed.LockMPI(t)
	e2e.EachMPI(t, func(t *testing.T, m testbed.MPI) {
		c := e2e.New(t, "", "commands: jobs\nranks: 2\nretries: 0")
		c.Launcher = e2e.Under(m)
		c.Write("jobs", "{_mpirun} ./ranks pids\nfor p in $(cat pids); do grep -s '^State:.[^Z]' /proc/$p/status; done; wc -l <pids\n")
		compileRanks(t, c, m)
		// On a busy machine, the timeout may come before the ranks do, or end the second task too.
		for seconds := 2; strings.Count(c.Read("pids"), "\n") < 2 || c.Stored() == 0; seconds *= 2 {
			c.Write("pids", "")
			c.Store = fmt.Sprintf("sqlite:%d.db", seconds)
			c.Run("-np", "2", "--set", fmt.Sprintf("timeout=%ds", seconds)).Expect(1, "did not end within the timeout")
		}
		expectOutputs(t, c, "2")
		if memory := c.Number("SELECT _memory FROM sweep_failures"); memory < 2<<20 {
			t.Errorf("the two ranks took %v bytes", memory)
		}
	})
}

// MPICH's launcher does not notice the death of the ranks' parent, and nothing ties them to the task then.
func TestStopEndsRanksThatHaveLostTheirParent(t *testing.T) {
	testbed.LockMPI(t)
	c := e2e.New(t, "", "command: '{_mpirun} ./ranks pids'\nranks: 2\nretries: 0")
	compileRanks(t, c, testbed.MPIs(t)[1])
	// Under its own launcher, farmrun has no supervisor to clear up after it.
	c.Launcher = e2e.Under(testbed.MPIs(t)[1])
	p := c.Launch(2, c.Farmrun, "--set", "stop_signal=TERM")
	if err := syscall.Kill(awaitRanks(c, p)[0].Parent, syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	_ = syscall.Kill(p.Rank(0).PID, syscall.SIGTERM) // it has ended if the launcher did notice
	p.Wait()
	if left := liveRanks(c); len(left) > 0 {
		t.Errorf("ranks are left: %v", left)
	}
}

func TestHostIsNotGivenMoreRanksThanItHasCores(t *testing.T) {
	c := e2e.New(t, "", fmt.Sprintf("command: 'touch ran; {_mpirun} true'\nranks: %d", runtime.NumCPU()))
	c.Run("-np", "3").Expect(2, `sweep.yaml:2: ranks: .* in 2 slots takes \d+ cores`)
	c.Run("--set", "cpus=2").Expect(2, `sweep.yaml:2: a worker needs \d+ cores of one host`)
	c.Do("try", "--set", "cpus=2").Expect(2, `sweep.yaml:2: .* in 1 slot takes \d+ cores`)
	if _, err := os.Stat(c.Path("ran")); err == nil {
		t.Error("a task ran")
	}
}

// Each node has room for one task. The first to start waits for the other, and the two take
// turns at the machine's real cores.
func mpiTasksStayOnTheirNodes(t *testing.T, s *testbed.Slurm, m testbed.MPI) {
	c := withModule(t, s, m, barrierThen(2, "flock lock {_mpirun} ./ranks")+"\nranks: 2\nretries: 0")
	c.Env = append(c.Env, "OMP_NUM_THREADS=")
	compileRanks(t, c, m)
	if state, _ := awaitEnd(t, s, submit(t, s, c, "--wrap", "farmrun sweep.yaml")); state != "COMPLETED" {
		t.Fatalf("the job is %s", state)
	}
	expectOutputs(t, c, twoRanksOn(s.Names()[0]), twoRanksOn(s.Names()[1]))
}
