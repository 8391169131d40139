package run

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/farmrun/farmrun/internal/campaign"
	"github.com/farmrun/farmrun/internal/clock"
	"github.com/farmrun/farmrun/internal/config"
	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/protocol"
	"github.com/farmrun/farmrun/internal/run/launch"
	"github.com/farmrun/farmrun/internal/transport/mpi"
	"github.com/farmrun/farmrun/internal/ui/console"
	"github.com/farmrun/farmrun/master"
)

// ownProcess prepares a process that exists only to be ranks.
func ownProcess(program *campaign.Program) *process {
	signals := make(chan os.Signal, 4)
	signal.Notify(signals, protocol.StopSignals...)
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // a closed stdout must not cost results
	return &process{program: program, signals: signals, planned: func(p *campaign.Plan) {
		if !p.Driven() {
			os.Stdout = os.Stderr // for tasks that run in this process
		}
		if !p.Driven() && p.Isolation != "none" && os.Getenv("GOGC") == "" {
			debug.SetGCPercent(40) // a master's heap is mostly buffers, which cost nothing to scan
		}
	}}
}

func supervisedOrders(p *process, up *uplink) master.Options {
	request, stops, err := receiveRequest()
	if err != nil {
		return master.Options{Plan: func() (*campaign.Plan, error) { return nil, err }, Listener: up, Ended: up.Ended}
	}
	orders := p.orders(request, up, up.Ended)
	orders.Stops, orders.Supervised = stops, true
	return orders
}

func supervisedLocal(program *campaign.Program, ranks int) int {
	p := ownProcess(program)
	makeRoom(ranks)
	orders := supervisedOrders(p, new(uplink))
	orders.Transport = "local"
	p.local(ranks, orders)
	return 0
}

// supervisedRank exits 0 whatever the outcome, which travels on stdout: launchers answer
// any other code with a page of alarm.
func supervisedRank(program *campaign.Program) int {
	up := new(uplink)
	go exitIfOrphaned(os.Getppid())
	return asRank(program, func(p *process) master.Options { return supervisedOrders(p, up) },
		func() { up.send(report{Unclean: true}) }, new(int))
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
		if err := becomeProgram(flags); err != nil {
			return Refuse(err)
		}
		program = new(campaign.Program)
	}
	var code int
	return asRank(program, func(p *process) master.Options {
		c := console.New(os.Stderr, flags.Quiet)
		if cfg, err := flags.Load(); err == nil { // else the master tells of it
			flags.Deadline = deadline(cfg, flags.Started)
		}
		return p.orders(&flags.Request, c, func(o event.Outcome) {
			if o.Relaunch {
				o.Message += "; run the same command again to go on"
			}
			code = conclude(c, flags, o, false)
		})
	}, func() {}, &code)
}

// becomeProgram replaces farmrun with the config's program, if it has one.
func becomeProgram(flags *Flags) error {
	cfg, err := flags.Load()
	if err != nil || cfg.Program == "" {
		return err
	}
	binary, err := build(context.Background(), cfg)
	if err != nil {
		return err
	}
	return fmt.Errorf("cannot run %s: %w", binary, syscall.Exec(binary, append([]string{binary}, Arguments()...), os.Environ()))
}

func build(ctx context.Context, cfg *config.Config) (string, error) {
	if err := cfg.CheckFiles(); err != nil {
		return "", err
	}
	binary, err := launch.Build(ctx, cfg.Program)
	if err != nil {
		return "", fmt.Errorf("%s: %w", cfg.Place("program"), err)
	}
	return binary, nil
}

// awaitFirstRank delays a rank that has the same error as the first, because its exit would
// make the launcher kill the one that prints it.
func awaitFirstRank() { time.Sleep(clock.Kill) }

// deadline returns when the run must have ended, or zero.
func deadline(cfg *config.Config, started time.Time) (end time.Time) {
	if cfg.Walltime > 0 {
		end = started.Add(cfg.Walltime)
	}
	if job, ok := launch.JobEnd(context.Background()); ok && (end.IsZero() || job.Before(end)) {
		end = job
	}
	return end
}

// asRank joins the MPI job, plays this rank, and leaves the job or ends it. It returns *code.
func asRank(program *campaign.Program, orders func(*process) master.Options, unclean func(), code *int) int {
	runtime.LockOSThread()
	p := ownProcess(program)
	if job, ok := mpi.Launched(); ok && job.Rank == 0 {
		go event.ProgramDigest() // while MPI starts; the master waits for it
	}
	world, err := mpi.Init()
	if err != nil {
		return Refuse(err)
	}
	mpi.CloseOnExec()
	if makeRoom(1); world.Rank() > 0 {
		_ = unix.Dup2(2, 1) // what tasks print goes to stderr; at worst it stays on stdout
	}
	switch err := p.overMPI(world, func() master.Options { return orders(p) }); {
	case errors.Is(err, errUnfinished):
		unclean()
		world.Abort(*code)
	case err != nil:
		fmt.Fprintln(os.Stderr, "farmrun:", err)
		world.Abort(event.ExitGaveUp)
	}
	// Finalising waits for every rank, and all that matters has been stored and said. Workers
	// wait longer, so that it is the master's code that the launcher sees.
	time.AfterFunc(clock.Silence/2*time.Duration(1+min(world.Rank(), 1)), func() {
		unclean()
		os.Exit(*code)
	})
	_ = world.Finalize()
	return *code
}
