// Package cluster tests farmrun under a real Slurm, and farmrun doctor on hosts with real faults.
package cluster

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/farmrun/farmrun/internal/test/e2e"
	"github.com/farmrun/farmrun/internal/test/testbed"
	"github.com/farmrun/farmrun/internal/transport/mpi"
)

func TestMain(m *testing.M) { testbed.Main(m) }

// The cluster has two nodes, each with two cores and three GPUs.
func TestSlurm(t *testing.T) {
	testbed.Build(t, "./cmd/farmrun")
	testbed.LockMPI(t)
	s := testbed.NewSlurm(t, 2, 2)
	for _, m := range testbed.MPIs(t)[:2] { // Debian's, which are built for its Slurm
		for name, test := range map[string]func(*testing.T, *testbed.Slurm, testbed.MPI){
			"PlainFarmrunFillsTheJob":  plainFarmrunFillsTheJob,
			"SrunFarmrun":              srunFarmrun,
			"RankZeroOfOneIsCaught":    rankZeroOfOneIsCaught,
			"DoctorPassesThroughSrun":  doctorPassesThroughSrun,
			"OneTaskStepIsFilled":      oneTaskStepIsFilled,
			"EachNodeUsesItsOwnGPUs":   eachNodeUsesItsOwnGPUs,
			"MPITasksStayOnTheirNodes": mpiTasksStayOnTheirNodes,
		} {
			t.Run(name+"/"+m.Name, func(t *testing.T) { test(t, s, m) })
		}
	}
	t.Run("IdleCoresGetAWarning", func(t *testing.T) { idleCoresGetAWarning(t, s) })
	t.Run("LongCampaignFinishesOverSeveralJobs", func(t *testing.T) { longCampaignFinishesOverSeveralJobs(t, s) })
	t.Run("JobSubmittedFromAStepIsNoRank", func(t *testing.T) { jobSubmittedFromAStepIsNoRank(t, s) })
	t.Run("SrunUsesGPUsAskedForByTask", func(t *testing.T) { srunUsesGPUsAskedForByTask(t, s) })
	t.Run("RanksKeepTheGPUsTheyAreBoundTo", func(t *testing.T) { ranksKeepTheGPUsTheyAreBoundTo(t, s) })
	t.Run("SignalRequeuesOneJobOfAnArray", func(t *testing.T) { signalRequeuesOneJobOfAnArray(t, s) })
	t.Run("CancelledJobStaysCancelled", func(t *testing.T) { cancelledJobStaysCancelled(t, s) })
	t.Run("SrunBuildsOnce", func(t *testing.T) { srunBuildsOnce(t, s) })
	for _, m := range testbed.MPIs(t)[:2] {
		t.Run("JobGoesOnWithoutAFailedNode/"+m.Name, func(t *testing.T) { jobGoesOnWithoutAFailedNode(t, s, m, "mpirun") })
	}
	t.Run("JobGoesOnWithoutAFailedNode/srun", func(t *testing.T) { jobGoesOnWithoutAFailedNode(t, s, testbed.MPIs(t)[0], "srun") })
}

// withModule makes a campaign whose environment is as after `module load`: farmrun and this
// MPI's mpirun come first on PATH.
func withModule(t *testing.T, s *testbed.Slurm, m testbed.MPI, config string) *e2e.Campaign {
	c := e2e.New(t, "", config)
	bin := t.TempDir()
	for name, target := range map[string]string{"farmrun": c.Farmrun, "mpirun": m.Launcher} {
		if err := os.Symlink(target, filepath.Join(bin, name)); err != nil {
			t.Fatal(err)
		}
	}
	c.Env = append(s.Env(m), "PATH="+bin+":"+os.Getenv("PATH"))
	return c
}

// libraryOf stands for the module's mpicc, from which ranks under srun learn their library.
func libraryOf(m testbed.MPI) (variable, pmi string) {
	family, pmi := mpi.MPICH, "pmi2"
	if m.OpenMPI {
		family, pmi = mpi.OpenMPI, "pmix"
	}
	return mpi.LibraryVariable + "=" + mpi.LibraryBeside(m.Launcher, family), pmi
}

// submit returns the job's id. Its output goes to job.log.
func submit(t *testing.T, s *testbed.Slurm, c *e2e.Campaign, args ...string) string {
	sbatch := []string{"sbatch", "--parsable", "--nodes=2", "--exclusive", "--output=job.log"}
	job := strings.TrimSpace(c.Exec(s.Login(append(sbatch, args...)...)...).Expect(0).Stdout())
	t.Cleanup(func() {
		_, _ = s.Try("scancel", job)
		if t.Failed() {
			t.Logf("job.log:\n%s", c.Read("job.log"))
		}
	})
	return job
}

var jobState = regexp.MustCompile(`(?s)JobState=(\w+).*Restarts=(\d+)`)

// awaitEnd returns the job's last state. Each requeue renews the wait.
func awaitEnd(t *testing.T, s *testbed.Slurm, job string) (state string, restarts int) {
	for seen := -1; restarts > seen && restarts < 10; {
		seen = restarts
		testbed.Eventually(t, "job "+job+" ends or is requeued", func() bool {
			out, _ := s.Try("scontrol", "show", "job", job)
			if m := jobState.FindStringSubmatch(out); m != nil {
				_, _ = fmt.Sscan(m[1]+" "+m[2], &state, &restarts)
			}
			return restarts > seen || slices.Contains([]string{"COMPLETED", "FAILED", "CANCELLED", "TIMEOUT"}, state)
		})
	}
	return state, restarts
}

// barrier is a campaign whose tasks end only once so many run at the same time.
func barrier(tasks int) string { return barrierThen(tasks, "hostname") }

func barrierThen(tasks int, command string) string {
	return fmt.Sprintf(`command: "touch here.{i}; until [ $(ls here.* | wc -l) = %[1]d ]; do sleep 0.05; done; %[2]s"
params: {i: {range: [1, %[1]d]}}`, tasks, command)
}

func expectTasksOnHosts(t *testing.T, c *e2e.Campaign, want string) {
	t.Helper()
	if got := fmt.Sprint(c.Query("SELECT count(*) FROM sweep GROUP BY stdout ORDER BY 1")); got != want {
		t.Errorf("the tasks of each host are %s, want %s", got, want)
	}
}

// expectOutputs takes what each task printed, sorted.
func expectOutputs(t *testing.T, c *e2e.Campaign, want ...string) {
	t.Helper()
	if got := slices.Concat(c.Query("SELECT trim(stdout, char(10)) FROM sweep ORDER BY 1")...); !slices.Equal(got, want) {
		t.Errorf("the tasks printed %q, want %q", got, want)
	}
}

func plainFarmrunFillsTheJob(t *testing.T, s *testbed.Slurm, m testbed.MPI) {
	c := withModule(t, s, m, barrier(4))
	if state, _ := awaitEnd(t, s, submit(t, s, c, "--wrap", "farmrun sweep.yaml --json")); state != "COMPLETED" {
		t.Fatalf("the job is %s", state)
	}
	expectTasksOnHosts(t, c, "[[2] [2]]")
	if log := c.Read("job.log"); !strings.Contains(log, `"workers":4`) || !strings.Contains(log, `"transport":"mpi"`) || strings.Contains(log, "are idle") {
		t.Error("want 4 workers over MPI, and no warning")
	}
}

func srunFarmrun(t *testing.T, s *testbed.Slurm, m testbed.MPI) {
	c := withModule(t, s, m, barrier(3))
	library, pmi := libraryOf(m)
	c.Env = append(c.Env, library)
	p := c.Exec(s.Login("srun", "--nodes=2", "--ntasks=4", "--mpi="+pmi, "farmrun", e2e.Config, "--json")...).Expect(0)
	if got := p.Summary(); got.Workers != 3 || got.Transport != "mpi" || strings.Contains(p.Stderr(), "are idle") {
		t.Errorf("want 3 workers over MPI, and no warning: %s", p)
	}
	expectTasksOnHosts(t, c, "[[1] [2]]")
}

// The step has one of the job's two nodes, and not the one where the job's shell is.
func oneTaskStepIsFilled(t *testing.T, s *testbed.Slurm, m testbed.MPI) {
	c := withModule(t, s, m, barrier(2))
	node := s.Names()[1]
	p := c.Exec(s.Login("salloc", "--nodes=2", "--exclusive", "srun", "--nodes=1", "--ntasks=1", "--cpus-per-task=2",
		"--nodelist="+node, "farmrun", e2e.Config, "--json")...).Expect(0)
	if got := p.Summary(); got.Workers != 2 || got.Transport != "mpi" {
		t.Errorf("want 2 workers over MPI: %s", p)
	}
	expectOutputs(t, c, node, node)
}

// sbatch hands the new job all the variables of the step that called it.
func jobSubmittedFromAStepIsNoRank(t *testing.T, s *testbed.Slurm) {
	c := withModule(t, s, testbed.MPIs(t)[0], barrier(4))
	const sbatch = `[ $SLURM_PROCID = 0 ] || sbatch --parsable --nodes=2 --exclusive --output=job.log --wrap "farmrun sweep.yaml"`
	job := c.Exec(s.Login("srun", "--nodes=2", "--mpi=pmix", "sh", "-c", sbatch)...).Expect(0).Stdout()
	if state, _ := awaitEnd(t, s, strings.TrimSpace(job)); state != "COMPLETED" {
		t.Fatalf("the job is %s:\n%s", state, c.Read("job.log"))
	}
	expectTasksOnHosts(t, c, "[[2] [2]]")
}

func rankZeroOfOneIsCaught(t *testing.T, s *testbed.Slurm, m testbed.MPI) {
	c := withModule(t, s, m, "command: touch ran")
	library, pmi := libraryOf(m)
	c.Env = append(c.Env, library)
	c.Exec(s.Login("srun", "--nodes=2", "--ntasks=2", "farmrun", e2e.Config)...).Expect(2, "each is rank 0 of 1; use srun --mpi="+pmi)
	if _, err := os.Stat(c.Path("ran")); err == nil {
		t.Error("a task ran")
	}
}

func doctorPassesThroughSrun(t *testing.T, s *testbed.Slurm, m testbed.MPI) {
	c := withModule(t, s, m, "command: echo")
	library, _ := libraryOf(m)
	c.Env = append(c.Env, library)
	p := c.Exec(s.Login("salloc", "--nodes=2", "--exclusive", "farmrun", "doctor", "--launcher", "srun")...)
	expectVerdict(t, p, 0, "no fault found", "Slurm job", "5 ranks on 2 hosts")
}

func idleCoresGetAWarning(t *testing.T, s *testbed.Slurm) {
	m := testbed.MPIs(t)[0]
	c := withModule(t, s, m, "command: echo")
	library, pmi := libraryOf(m)
	c.Env = append(c.Env, library)
	c.Exec(s.Login("srun", "--nodes=2", "--exclusive", "--ntasks=2", "--mpi="+pmi, "farmrun", e2e.Config)...).
		Expect(0, `2 of the 4 cores of Slurm job \d+ are idle; start 5 ranks`)
}

func jobScript(t *testing.T) string {
	return filepath.Join(testbed.Root(t), "configs", "campaign.sbatch")
}

// Slurm ends an overdue job only some 30 seconds later, so a second job shows that farmrun
// itself kept to the job's end. Tasks are slow in the first job, and need no time in later ones.
func longCampaignFinishesOverSeveralJobs(t *testing.T, s *testbed.Slurm) {
	const tasks = 200
	c := withModule(t, s, testbed.MPIs(t)[0], fmt.Sprintf(`command: '[ -n "$SLURM_RESTART_COUNT" ] || sleep 0.5'
repeat: %d`, tasks))
	c.Env = append(c.Env, testbed.JobSeconds+"=12")
	if state, restarts := awaitEnd(t, s, submit(t, s, c, "--time=1", jobScript(t), e2e.Config)); state != "COMPLETED" || restarts == 0 {
		t.Fatalf("the job is %s after %d requeues", state, restarts)
	}
	c.ExpectEachTaskOnce(tasks)
	if runs := c.Number("SELECT count(DISTINCT _run) FROM sweep"); runs < 2 || c.Stored() != tasks {
		t.Errorf("%d results come from %v runs", c.Stored(), runs)
	}
	if log := c.Read("job.log"); !strings.Contains(log, "walltime") || !strings.Contains(log, "back into the queue") {
		t.Error("the log does not tell of the first job's end")
	}
}

func cancelledJobStaysCancelled(t *testing.T, s *testbed.Slurm) {
	c := withModule(t, s, testbed.MPIs(t)[0], "command: sleep 0.1\nrepeat: 100000")
	job := submit(t, s, c, jobScript(t), e2e.Config)
	testbed.Eventually(t, "a result is stored", func() bool { return c.Stored() > 0 })
	if out, err := s.Try("scancel", job); err != nil {
		t.Fatal(err, out)
	}
	if state, restarts := awaitEnd(t, s, job); state != "CANCELLED" || restarts != 0 {
		t.Errorf("the job is %s after %d requeues", state, restarts)
	}
}

// The array's second job has the id of the whole array. It alone gets the signal of --signal=B:USR1.
func signalRequeuesOneJobOfAnArray(t *testing.T, s *testbed.Slurm) {
	c := withModule(t, s, testbed.MPIs(t)[0], "command: touch $SLURM_ARRAY_TASK_ID.runs; sleep 0.1\nrepeat: 100000")
	c.Write("bin/farmrun", fmt.Sprintf("#!/bin/sh\nexec %s \"$@\" --store sqlite:$SLURM_ARRAY_TASK_ID.db", c.Farmrun))
	if err := os.Chmod(c.Path("bin/farmrun"), 0o755); err != nil {
		t.Fatal(err)
	}
	c.Env = append(c.Env, "PATH="+c.Path("bin")+":"+os.Getenv("PATH"))
	array := submit(t, s, c, "--array=0-1", "--nodes=1", jobScript(t), e2e.Config, "--launcher", "local")
	testbed.Eventually(t, "both jobs run tasks", func() bool { runs, _ := filepath.Glob(c.Path("*.runs")); return len(runs) == 2 })
	if out, err := s.Try("scancel", "--batch", "--signal=USR1", array+"_1"); err != nil {
		t.Fatal(err, out)
	}
	stateOf := func(job string) []string {
		out, _ := s.Try("scontrol", "show", "job", job)
		return jobState.FindStringSubmatch(out)[1:]
	}
	testbed.Eventually(t, "the job is requeued or ends", func() bool {
		state := stateOf(array + "_1")
		return state[1] != "0" || state[0] == "FAILED"
	})
	if signalled, other := stateOf(array+"_1"), stateOf(array+"_0"); signalled[1] != "1" || !slices.Equal(other, []string{"RUNNING", "0"}) {
		t.Errorf("the state and requeues are %v for the job that was signalled, and %v for the other", signalled, other)
	}
	if !strings.Contains(c.Read("job.log"), "stopped by SIGUSR1") {
		t.Error("farmrun did not get the signal")
	}
}
