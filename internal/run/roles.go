package run

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/farmrun/farmrun/internal/campaign"
	"github.com/farmrun/farmrun/internal/clock"
	"github.com/farmrun/farmrun/internal/config"
	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/run/launch"
	"github.com/farmrun/farmrun/internal/transport/mpi"
	"github.com/farmrun/farmrun/internal/ui/console"
	"github.com/farmrun/farmrun/master"
)

// dedicatedProcess prepares a process that exists only to be ranks, unlike one that calls farm.Run.
func dedicatedProcess(program *campaign.Program) *process {
	return &process{program: program, signals: stopSignals(), onPlan: func(p *campaign.Plan) {
		if !p.Driven() {
			os.Stdout = os.Stderr // for tasks that run in this process
		}
		if !p.Driven() && p.Isolation != "none" && os.Getenv("GOGC") == "" {
			debug.SetGCPercent(40) // a master's heap is mostly buffers, which cost nothing to scan
		}
	}}
}

// supervisedOptions are those of a master that gets its request from a supervisor.
func (p *process) supervisedOptions() master.Options {
	request, stops, err := receiveRequest()
	if err != nil {
		return master.Options{Plan: func() (*campaign.Plan, error) { return nil, err }, Listener: reporter{}, Ended: reportOutcome}
	}
	options := p.masterOptions(request, reporter{}, reportOutcome)
	options.Stops, options.Supervised = stops, true
	return options
}

// supervisedLocal is every rank of a job without MPI.
func supervisedLocal(program *campaign.Program, ranks int) {
	p := dedicatedProcess(program)
	reserveThreads(ranks)
	options := p.supervisedOptions()
	options.Transport = "local"
	p.runLocal(ranks, options)
}

// supervisedRank exits 0 whatever the outcome, which travels on stdout: launchers answer
// any other code with a page of alarm.
func supervisedRank(program *campaign.Program) int {
	go exitIfOrphaned(os.Getppid())
	launch.RestoreHostEnv()
	p := dedicatedProcess(program)
	return p.joinJob(p.supervisedOptions, func() {}, report{Unclean: true}.send)
}

// exitIfOrphaned ends a rank whose launcher was killed, after time for a master to store
// what it has.
func exitIfOrphaned(launcher int) {
	for os.Getppid() == launcher {
		time.Sleep(time.Second)
	}
	time.Sleep(clock.Kill)
	os.Exit(event.ExitGaveUp)
}

// launchedRank is a rank under the user's own launcher.
func launchedRank(program *campaign.Program, flags *Flags) int {
	if program == nil {
		if err := execProgram(flags); err != nil {
			return Refuse(err)
		}
		program = new(campaign.Program)
	}
	p := dedicatedProcess(program)
	removeBuildRecord := launch.TakeBuildRecord()
	call := &unsupervised{process: p, request: &flags.Request, console: console.New(os.Stderr, flags.Quiet)}
	call.ended = func(o event.Outcome) {
		if o.Relaunch {
			o.Message += goOn
		}
		p.exitCode = showOutcome(call.console, flags, o, false)
	}
	options := func() master.Options {
		removeBuildRecord()
		o, _ := call.options()
		return o
	}
	return p.joinJob(options, call.finish, func() {})
}

// execProgram replaces farmrun with the config's program, if it has one.
func execProgram(flags *Flags) error {
	whole, err := flags.Load()
	if err != nil {
		return err
	}
	cfg := whole
	for _, stage := range whole.Stages {
		if stage.Program != "" && cfg.Program != "" && stage.Program != cfg.Program {
			return fmt.Errorf("%s: under your own mpirun or srun all stages have one program, and %s names another; let farmrun start the ranks",
				stage.Place("program"), cfg.Place("program"))
		} else if stage.Program != "" {
			cfg = stage
		}
	}
	if cfg.Program == "" {
		return nil
	}
	binary, err := build(context.Background(), cfg, mpi.LaunchID())
	if err != nil {
		return err
	}
	return fmt.Errorf("cannot run %s: %w", binary, syscall.Exec(binary, append([]string{binary}, Arguments()...), os.Environ()))
}

func build(ctx context.Context, cfg *config.Config, launchID string) (string, error) {
	if err := cfg.CheckFiles(); err != nil {
		return "", err
	}
	binary, err := launch.BuildOnce(ctx, cfg.Program, launchID)
	if err != nil {
		return "", fmt.Errorf("%s: %w", cfg.Place("program"), err)
	}
	return binary, nil
}

// joinJob starts MPI, runs this rank, calls finish, and returns the exit code. Where the job cannot
// end in order, it calls onUnclean and ends the process.
func (p *process) joinJob(options func() master.Options, finish, onUnclean func()) int {
	runtime.LockOSThread()
	if job, ok := mpi.Launched(); ok && job.Rank == 0 {
		go event.ProgramDigest() // while MPI starts; the master waits for it
	}
	world, err := mpi.Init()
	if err != nil {
		return Refuse(err)
	}
	mpi.CloseOnExec()
	reserveThreads(1)
	// Finalising waits for every rank, and by then all that matters has been stored and said.
	finalizeWait := clock.Silence / 2
	if world.Rank() > 0 {
		finalizeWait *= 2   // so that it is the master's code that the launcher sees
		_ = unix.Dup2(2, 1) // what tasks print goes to stderr; at worst it stays on stdout
	}
	err = p.runOverMPI(world, options)
	finish()
	switch {
	case errors.Is(err, errUnfinished):
		onUnclean()
		world.Abort(p.exitCode)
	case err != nil:
		fmt.Fprintln(os.Stderr, "farmrun:", err)
		world.Abort(event.ExitGaveUp)
	}
	time.AfterFunc(finalizeWait, func() {
		onUnclean()
		os.Exit(p.exitCode)
	})
	_ = world.Finalize()
	return p.exitCode
}
