package cluster

import (
	"strings"
	"testing"

	"github.com/farmrun/farmrun/internal/test/e2e"
	"github.com/farmrun/farmrun/internal/test/testbed"
)

// onGPUs is a campaign of so many tasks at once, which each print their node's number and their GPU.
func onGPUs(tasks int) string {
	return barrierThen(tasks, "echo $(hostname | cut -d- -f3):$CUDA_VISIBLE_DEVICES") + "\ngpus: 1"
}

// Another job holds GPU 0 of the first node, so the nodes' GPUs have different numbers.
func eachNodeUsesItsOwnGPUs(t *testing.T, s *testbed.Slurm, m testbed.MPI) {
	c := withModule(t, s, m, onGPUs(3))
	other := c.Exec(s.Login("sbatch", "--parsable", "--nodelist="+s.Names()[0], "--gpus=1", "--wrap", "echo >held; sleep 600")...).Expect(0)
	t.Cleanup(func() { _, _ = s.Try("scancel", strings.TrimSpace(other.Stdout())) })
	testbed.Eventually(t, "the other job runs", func() bool { return c.Read("held") != "" })
	job := c.Exec(s.Login("sbatch", "--parsable", "--nodes=2", "--ntasks=3", "--gpus-per-task=1", "--output=job.log", "--wrap", "farmrun sweep.yaml")...)
	if state, _ := awaitEnd(t, s, strings.TrimSpace(job.Expect(0).Stdout())); state != "COMPLETED" {
		t.Fatalf("the job is %s:\n%s", state, c.Read("job.log"))
	}
	expectOutputs(t, c, "0:1", "1:0", "1:1")
}

// The master is one task more than the job asked for, and takes no GPU.
func srunUsesGPUsAskedForByTask(t *testing.T, s *testbed.Slurm) {
	m := testbed.MPIs(t)[0]
	library, _ := libraryOf(m)
	for request, want := range map[string][]string{
		"--nodes=2 --ntasks-per-node=2 --gpus-per-task=1": {"0:0", "0:1", "1:0", "1:1"},
		"--nodes=2 --ntasks=3 --gpus-per-task=1":          {"0:0", "0:1", "1:0"},
		"--nodes=1 --gpus=2 --ntasks-per-gpu=1":           {"0:0", "0:1"},
	} {
		t.Run(request, func(t *testing.T) {
			c := withModule(t, s, m, onGPUs(len(want)))
			c.Env = append(c.Env, library)
			c.Exec(s.Login(strings.Fields("salloc " + request + " farmrun sweep.yaml --launcher srun")...)...).Expect(0)
			expectOutputs(t, c, want...)
		})
	}
}

func ranksKeepTheGPUsTheyAreBoundTo(t *testing.T, s *testbed.Slurm) {
	m := testbed.MPIs(t)[0]
	c := withModule(t, s, m, onGPUs(3))
	library, pmi := libraryOf(m)
	c.Env = append(c.Env, library)
	c.Exec(s.Login("srun", "--nodes=2", "--ntasks=4", "--gpus-per-task=1", "--mpi="+pmi, "farmrun", e2e.Config)...).Expect(0)
	expectOutputs(t, c, "0:1", "1:0", "1:1")
}
