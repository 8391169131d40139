package cluster

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/farmrun/farmrun/internal/test/e2e"
	"github.com/farmrun/farmrun/internal/test/testbed"
)

// The cluster has room for the four jobs at once, with one core each. Tasks are slow in a job's first
// start and need no time in later ones, so only a requeued job can finish the campaign.
func TestSubmittedJobsFinishACampaignUnattended(t *testing.T) {
	const tasks, password = 200, "hunter2"
	testbed.Build(t, "./cmd/farmrun")
	testbed.LockMPI(t)
	s := testbed.NewSlurm(t, 2, 2)
	c := e2e.New(t, "", fmt.Sprintf("command: '[ -n \"$SLURM_RESTART_COUNT\" ] || sleep 0.5'\nrepeat: %d", tasks))
	c.Store = testbed.NewPostgres(t, testbed.Password(password)).SocketURL()
	c.Env = []string{testbed.JobSeconds + "=12", "SBATCH_EXPORT=NONE"} // as some sites set it
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the jobs' logs:\n%s", slurmLogs(c))
		}
	})
	p := c.Exec(s.Login(c.Farmrun, "submit", e2e.Config, "--jobs", "4", "--store", c.Store, "--launcher", "local", "--", "--parsable", "--time=1")...)
	array := strings.TrimSpace(p.Expect(0).Stdout())
	script, err := s.Try("scontrol", "write", "batch_script", array, "-")
	if err != nil {
		t.Fatal(err, script)
	}

	// One job is kept waiting after its requeue, and so leaves the queue only if another cancels it.
	testbed.Eventually(t, "the last job is requeued", func() bool {
		out, _ := s.Try("scontrol", "show", "job", array+"_4")
		state := jobState.FindStringSubmatch(out)
		return state != nil && state[1] == "PENDING" && state[2] != "0"
	})
	out, err := s.Try("scontrol", "update", "job", array+"_4", "StartTime=now+1days")
	if err != nil {
		t.Fatal(err, out)
	}
	testbed.Eventually(t, "the queue is empty", func() bool {
		out, err := s.Try("squeue", "--noheader")
		return err == nil && out == ""
	})

	c.ExpectEachTaskOnce(tasks)
	jobs, _ := s.Try("scontrol", "show", "job")
	if c.Stored() != tasks || strings.Contains(jobs, "JobState=FAILED") || strings.Contains(jobs, "JobState=TIMEOUT") {
		t.Errorf("%d results are stored, by these jobs:\n%s", c.Stored(), jobs)
	}
	logs := slurmLogs(c)
	if strings.Count(logs, "back into the queue") < 4 {
		t.Error("not each job's log tells of its first start")
	}
	if strings.Contains(script+jobs+logs, password) {
		t.Errorf("the password shows in a log, or here:\n%s\n%s", script, jobs)
	}
}

func slurmLogs(c *e2e.Campaign) (logs string) {
	names, _ := filepath.Glob(c.Path("slurm-*.out"))
	for _, name := range names {
		logs += c.Read(filepath.Base(name))
	}
	return logs
}
