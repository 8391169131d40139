package launch

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// runScript runs an array's script as its job 7_2, with a Slurm that only notes what it is asked to
// change. It returns those calls after what the job printed.
func runScript(t *testing.T, a JobArray, env ...string) (output string, code int) {
	bin := t.TempDir()
	const slurm = "#!/bin/sh\nif [ $1 = show ]; then echo \"   PreemptEligibleTime=2030-01-01 PreemptTime=${PREEMPTED:-None}\"; else echo ${0##*/} $*; fi"
	for name, text := range map[string]string{"scontrol": slurm, "scancel": slurm, "script": a.Script()} {
		err := os.WriteFile(filepath.Join(bin, name), []byte(text), 0o755)
		if err != nil {
			t.Fatal(err)
		}
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, "bash", filepath.Join(bin, "script"))
	cmd.Env = append([]string{"PATH=" + bin + ":" + os.Getenv("PATH"), "SLURM_ARRAY_JOB_ID=7", "SLURM_ARRAY_TASK_ID=2"}, env...)
	out, _ := cmd.Output() // the exit code tells
	return strings.TrimSpace(string(out)), cmd.ProcessState.ExitCode()
}

func TestJobComesBackOnlyWhileTasksAreLeft(t *testing.T) {
	const cancelRest, requeue = "scancel --quiet --state=PENDING 7", "scontrol requeue 7_2"
	// The job's shell alone gets the signal, and farmrun stops when it is passed on.
	signal := func(name string) string {
		return "trap 'exit 75' " + name + "; kill -" + name + " $PPID; for i in $(seq 600); do sleep 0.05; done"
	}
	for _, c := range []struct {
		name, farmrun, preempted, calls string
		code                            int
	}{
		{"done", "exit 0", "", cancelRest, 0},
		{"some failed", "exit 1", "", cancelRest, 1},
		{"refused", "exit 2", "", "", 2},
		{"gave up", "exit 69", "", "", 69},
		{"walltime", "exit 75", "", requeue, 75},
		{"others hold the rest", "exit 76", "", "", 0},
		{"warned", signal("USR1"), "", requeue, 75},
		{"cancelled", signal("TERM"), "", "", 75},
		{"preempted", signal("TERM"), "2030-01-01T00:00:00", requeue, 75},
	} {
		calls, code := runScript(t, JobArray{Dir: "/", Command: []string{"sh", "-c", c.farmrun}}, "PREEMPTED="+c.preempted)
		if calls != c.calls || code != c.code {
			t.Errorf("%s: the script called %q and ended with %d, want %q and %d", c.name, calls, code, c.calls, c.code)
		}
	}
}

func TestUsersTextStaysTextInTheScript(t *testing.T) {
	const text = "a b'c\"$(echo run)`echo run`\\ * %j\n#SBATCH --hold\necho run\r\xff)"
	dir := filepath.Join(t.TempDir(), strings.ToValidUTF8(text, ""))
	err := os.Mkdir(dir, 0o755)
	if err != nil {
		t.Fatal(err)
	}
	a := JobArray{Name: text, Flags: []string{text}, Dir: dir, Command: []string{"sh", "-c", `printf '%s|' "$PWD" "$@"; exit 2`, "", text, ""}}
	if got, _ := runScript(t, a); got != dir+"|"+text+"||" || strings.Contains(a.Script(), "\n#SBATCH --hold") {
		t.Errorf("the job printed %q, from:\n%s", got, a.Script())
	}
}

func TestRequeuedJobDoesNotRetryFailedTasksAgain(t *testing.T) {
	a := JobArray{Dir: "/", Command: []string{"sh", "-c", `echo "$*"; exit 2`, ""}, RetryFailed: true}
	first, _ := runScript(t, a)
	second, _ := runScript(t, a, "SLURM_RESTART_COUNT=1")
	if first != "--retry-failed" || second != "" {
		t.Errorf("the flags are %q, and after a requeue %q", first, second)
	}
}
