package run

import (
	"context"
	"crypto/rand"
	"io"
	"os"
	"os/exec"
	"syscall"

	"github.com/farmrun/farmrun/internal/clock"
	"github.com/farmrun/farmrun/internal/run/launch"
	"github.com/farmrun/farmrun/internal/transport/mpi"
)

// A Trial is a job that is launched as a campaign's would be, but runs another program.
type Trial struct {
	Launcher     *launch.Launcher
	LauncherArgs []string
	Ranks        int
	Program      []string

	Input          []byte // for rank 0; its stdin then stays open, as in a run
	Stdout, Stderr io.Writer
}

// Run returns the launcher's error once all of the job has ended. The end of ctx ends the job.
func (t Trial) Run(ctx context.Context) error {
	token := jobVariable + "=" + rand.Text()
	vars := []string{token}
	if t.Launcher.OneHost(t.LauncherArgs) {
		if dir, remove := newScratch(); dir != "" {
			defer remove()
			vars = append(vars, t.Launcher.Scratch(dir)...)
		}
	}
	argv, env := t.Launcher.Command(t.Ranks, t.LauncherArgs, t.Program, vars...)
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Env = append(mpi.CleanEnv(os.Environ()), env...)
	cmd.SysProcAttr = jobAttributes()
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = clock.Kill
	cmd.Stdout, cmd.Stderr = t.Stdout, t.Stderr
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	defer endLeftovers(token)
	_, _ = stdin.Write(t.Input) // Wait tells of a launcher that has died already
	return cmd.Wait()
}
