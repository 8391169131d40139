package launch

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"time"

	"github.com/farmrun/farmrun/internal/clock"
	"github.com/farmrun/farmrun/internal/file"
	"github.com/farmrun/farmrun/internal/transport/mpi"
)

// jobVariable marks the processes of one job, so that those which outlive it can be found.
const jobVariable = "FARMRUN_JOB"

// A Spec says what a job runs.
type Spec struct {
	Launcher     *Launcher // nil starts the program itself, once
	LauncherArgs []string
	Ranks        int
	Program      []string
	Env          []string // NAME=VALUE entries for every rank

	KeepLeftovers bool // processes that outlive the job are left alone
}

// A Job is one launch of a program. Its owner reads Stdout to the end, and then calls Wait.
type Job struct {
	Stdin  io.Writer // reaches rank 0, and stays open for as long as the job lives
	Stdout io.Reader // ends once the launcher has

	cmd     *exec.Cmd
	marker  string // the job's entry in the environment of its processes; empty to leave them alone
	scratch *scratchDir
	exited  chan struct{}
}

// Start launches a job. The end of ctx tells its launcher to end, and soon afterwards kills it.
func Start(ctx context.Context, spec Spec, stderr io.Writer) (*Job, error) {
	j := &Job{exited: make(chan struct{})}
	argv, env := spec.Program, spec.Env
	if !spec.KeepLeftovers {
		j.marker = jobVariable + "=" + rand.Text()
		env = append([]string{j.marker}, env...)
	}
	inherited := mpi.LauncherEnv()
	if l := spec.Launcher; l != nil {
		if l.OneHost(spec.LauncherArgs) {
			j.scratch = newScratchDir(scratchParent, scratchPrefix)
		}
		if j.scratch != nil {
			env = append(env, l.scratchEnv(j.scratch.path)...)
		}
		c := l.compose(spec.Ranks, spec.LauncherArgs, env)
		argv, env = c.argv(spec.Program), c.env
		inherited = slices.DeleteFunc(inherited, c.withholds)
	}
	stdout, stdoutEnd := io.Pipe()
	j.Stdout = stdout
	j.cmd = exec.CommandContext(ctx, argv[0], argv[1:]...)
	j.cmd.Env = append(inherited, env...)
	j.cmd.SysProcAttr = jobAttributes()
	j.cmd.Stdout, j.cmd.Stderr = stdoutEnd, stderr
	j.cmd.Cancel = func() error { return j.Signal(syscall.SIGTERM) }
	j.cmd.WaitDelay = clock.Kill // also for a leftover process that holds the pipes open
	var err error
	j.Stdin, err = j.cmd.StdinPipe()
	if err == nil {
		err = j.cmd.Start()
	}
	if err != nil {
		j.scratch.remove()
		return nil, fmt.Errorf("cannot start %s: %w", argv[0], err)
	}
	go func() {
		_ = j.cmd.Wait() // ProcessState tells how it ended
		close(j.exited)
		_ = stdoutEnd.Close()
	}()
	return j, nil
}

// Signal sends a signal to the launcher.
func (j *Job) Signal(sig os.Signal) error { return j.cmd.Process.Signal(sig) }

// Wait removes the processes and files that the job has left on this host, and returns how its
// launcher ended. That says nothing of the campaign: MPICH can exit 0 after a signal.
func (j *Job) Wait() *os.ProcessState {
	<-j.exited
	if j.marker != "" {
		killLeftovers(j.marker)
	}
	j.scratch.remove()
	return j.cmd.ProcessState
}

// killLeftovers kills the processes on this host that have marker in their environment. Task
// processes end by themselves, and clear up as they do, so they get a moment first.
func killLeftovers(marker string) {
	for start := time.Now(); time.Since(start) < 2*clock.Kill; time.Sleep(10 * time.Millisecond) {
		found := false
		for pid, env := range file.OfEachProcess("environ") {
			if bytes.Contains(env, []byte(marker+"\x00")) {
				found = true
				if time.Since(start) > clock.Kill/8 {
					_ = syscall.Kill(pid, syscall.SIGKILL)
				}
			}
		}
		if !found {
			return
		}
	}
}
