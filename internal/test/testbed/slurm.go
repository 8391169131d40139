package testbed

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// JobSeconds names a variable for sbatch's environment. Each time that job starts, Slurm moves its end
// to so many seconds ahead, which a time limit, being in whole minutes, cannot express.
const JobSeconds = "FARMRUN_TEST_JOB_SECONDS"

// A Slurm is a private cluster. Each of its hosts is a node, and the first is the controller too.
type Slurm struct {
	*Hosts
	dir string
}

// NewSlurm starts a cluster whose nodes claim so many cores and three GPUs each, and stops it when the
// test ends. It needs root, since Slurm sets the groups of a job.
func NewSlurm(t testing.TB, nodes, cores int) *Slurm {
	t.Helper()
	if os.Geteuid() != 0 {
		t.Fatal("a private Slurm needs root")
	}
	s := &Slurm{Hosts: NewHosts(t, nodes)}
	s.dir = filepath.Join(s.Network.dir, "slurm")
	must(t, os.MkdirAll(filepath.Join(s.dir, "state"), 0o755))
	for name, content := range map[string]string{
		"slurm.conf": s.config(cores), "prolog": taskProlog, "munge.key": rand.Text() + rand.Text(),
		// No plug-in here uses cgroups, but slurmd would look for them. Version 1 does not until it must.
		"cgroup.conf": "CgroupPlugin=cgroup/v1\n",
		"gres.conf":   "Name=gpu Flags=nvidia_gpu_env File=" + s.dir + "/gpu[0-2]\n",
	} {
		must(t, os.WriteFile(filepath.Join(s.dir, name), []byte(content), 0o700))
	}
	for i := range 3 { // Slurm hands out any device as a GPU
		must(t, os.Symlink(os.DevNull, fmt.Sprint(s.dir, "/gpu", i)))
	}
	t.Cleanup(func() {
		if t.Failed() {
			s.showLogs()
		}
	})
	s.serve(0, "munged", "--foreground --force --key-file=munge.key --socket=$PWD/munge --pid-file=$PWD/munge.pid --seed-file=$PWD/munge.seed")
	Eventually(t, "munged listens", func() bool { _, err := os.Stat(filepath.Join(s.dir, "munge")); return err == nil })
	s.serve(0, "slurmctld", "-D -i")
	for i, name := range s.names {
		must(t, os.Mkdir(filepath.Join(s.dir, "spool-"+name), 0o755))
		s.serve(i, "slurmd", "-D -N "+name)
	}
	Eventually(t, "every Slurm node is idle", func() bool {
		out, _ := s.Try("sinfo", "--noheader", "--format=%D %t")
		return out == fmt.Sprint(nodes, " idle")
	})
	return s
}

const taskProlog = `#!/bin/sh
[ -n "$SLURM_STEP_ID" ] || [ -z "$` + JobSeconds + `" ] ||
	scontrol update job "$SLURM_JOB_ID" EndTime="now+$` + JobSeconds + `"
`

// config makes Slurm schedule at once. A requeued job waits until its credential has expired, for which
// 5 seconds is the least.
func (s *Slurm) config(cores int) string {
	text := fmt.Sprintf(`ClusterName=testbed
SlurmctldHost=%[2]s
SlurmUser=root
AuthInfo=socket=%[1]s/munge,cred_expire=5
StateSaveLocation=%[1]s/state
SlurmdSpoolDir=%[1]s/spool-%%n
SlurmctldPidFile=%[1]s/slurmctld.pid
SlurmdPidFile=%[1]s/%%n.pid
TmpFS=/dev/shm
TaskProlog=%[1]s/prolog
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
GresTypes=gpu
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1,sched_min_interval=0
ReturnToService=2
PartitionName=all Nodes=ALL Default=YES
`, s.dir, s.names[0])
	for _, name := range s.names {
		text += fmt.Sprintf("NodeName=%s CPUs=%d Gres=gpu:3\n", name, cores)
	}
	return text
}

// serve runs a daemon in a process namespace of its own, so that its end is that of every job too. The IPC
// namespace keeps UCX from taking two nodes for one.
func (s *Slurm) serve(host int, daemon, args string) {
	s.t.Helper()
	script := systemPath + fmt.Sprintf(`command -v %[1]s >/dev/null || { echo "%[1]s is missing; scripts/test installs it" >&2; exit 1; }
cd "$1"
export SLURM_CONF="$1/slurm.conf"
unshare --ipc --pid --fork --kill-child --mount-proc sh -c '%[1]s %[2]s & wait' >%[1]s-%[3]d.log 2>&1 &`, daemon, args, host)
	running, err := startCleanupShell(enter(s.hosts[host], "--net", "--uts", "--mount"), script, "kill -KILL $!; wait", s.dir)
	must(s.t, err)
	cleanup(s.t, running.release)
}

func (s *Slurm) showLogs() {
	logs, _ := filepath.Glob(filepath.Join(s.dir, "slurm*.log"))
	for _, path := range logs {
		text, _ := os.ReadFile(path)
		s.t.Logf("%s ends:\n%s", filepath.Base(path), text[max(0, len(text)-2000):])
	}
}

// Login returns the command line that runs argv on the first host, as a user of this cluster.
func (s *Slurm) Login(argv ...string) []string {
	argv = append([]string{"env", "SLURM_CONF=" + filepath.Join(s.dir, "slurm.conf")}, argv...)
	return s.Command(context.Background(), 0, argv...).Args
}

// Try runs a command such as squeue, and returns what it printed.
func (s *Slurm) Try(argv ...string) (string, error) {
	argv = s.Login(argv...)
	out, err := exec.Command(argv[0], argv[1:]...).CombinedOutput()
	return strings.TrimSpace(string(out)), err
}
