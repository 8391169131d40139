package run

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"sync"

	"github.com/farmrun/farmrun/internal/campaign"
	"github.com/farmrun/farmrun/internal/clock"
	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/protocol"
	"github.com/farmrun/farmrun/internal/run/launch"
	"github.com/farmrun/farmrun/internal/transport"
	"github.com/farmrun/farmrun/internal/transport/mpi"
	"github.com/farmrun/farmrun/master"
	"github.com/farmrun/farmrun/worker"
)

// A process is what the ranks that live in this process share.
type process struct {
	program *campaign.Program
	signals <-chan os.Signal     // nil where signals are the host program's business
	onPlan  func(*campaign.Plan) // if set, is called before any task runs

	exitCode int // stays 0 unless this is rank 0 under the user's own launcher
}

func (p *process) newRank(link transport.Link, waker *clock.Waker) protocol.Rank {
	return protocol.Rank{Endpoint: transport.New(link), Waker: waker, Host: launch.HostName(), Functions: p.program.Functions, Stderr: os.Stderr}
}

// masterOptions turns a request into a master's options.
func (p *process) masterOptions(r *Request, listener event.Listener, ended func(event.Outcome)) master.Options {
	allocation, _ := launch.Allocation()
	return master.Options{
		Job: allocation.Job, IdleWarning: launch.Idle,
		Plan: func() (*campaign.Plan, error) {
			cfg, err := r.Load()
			if err != nil {
				return nil, err
			}
			if left := r.Deadline.Sub(r.Started); !r.Deadline.IsZero() && cfg.StopGrace > left/2 {
				return nil, fmt.Errorf("%s: stop_grace is %s, over half of this run's walltime of %s; shorten it, or allow more time",
					cfg.Place("stop_grace"), event.Duration(cfg.StopGrace), event.Duration(left))
			}
			made, err := campaign.NewPlan(cfg, p.program)
			if err == nil && !r.Checked {
				r.Imports, err = made.CheckPython(context.Background())
			}
			if err == nil {
				err = made.DependOnImports(r.Imports)
			}
			if err == nil && p.onPlan != nil {
				p.onPlan(made)
			}
			return made, err
		},
		Resume: campaign.OpenOptions{Stale: r.choice(), RetryFailed: r.RetryFailed, Relaunches: r.Relaunches, FirstRun: r.FirstRun, Limited: r.Limit > 0},
		Limit:  r.Limit, Started: r.Started, Deadline: r.Deadline, StopGrace: r.StopGrace, Listener: listener, Ended: ended,
	}
}

// runLocal runs a master and its workers as threads of this process. One rank alone is a
// master and a worker too.
func (p *process) runLocal(ranks int, options master.Options) {
	wakers := make([]*clock.Waker, max(ranks, 2))
	for i := range wakers {
		waker, err := clock.NewWaker()
		if err != nil {
			options.Ended(event.Refusal(fmt.Errorf("cannot start %d ranks in one process: %w", ranks, err)))
			return
		}
		defer waker.Close()
		wakers[i] = waker
	}
	links, abort := transport.Local(wakers), make(chan struct{})
	var workers sync.WaitGroup
	for i := 1; i < len(links); i++ {
		self := p.newRank(links[i], wakers[i])
		self.Abort = abort
		if p.signals != nil { // a worker must know of a stop too, or take its tasks' end for failure
			own := make(chan os.Signal, 1)
			signal.Notify(own, protocol.StopSignals...)
			defer signal.Stop(own)
			self.Signals = own
		}
		workers.Go(func() {
			if err := worker.Run(self); err != nil {
				fmt.Fprintln(os.Stderr, "farmrun:", err)
			}
		})
	}
	self := p.newRank(links[0], wakers[0])
	self.Signals = p.signals
	master.Run(self, options)
	close(abort)
	workers.Wait()
}

// errUnfinished says that a rank did not stop, so that finalising MPI would wait for ever.
var errUnfinished = errors.New("not every rank stopped")

// runOverMPI runs this process's rank. Only rank 0 calls options. The thread is locked.
func (p *process) runOverMPI(world *mpi.World, options func() master.Options) error {
	var o master.Options
	if world.Rank() == 0 {
		o = options()
		o.Transport = "mpi"
		o.InProcess = o.InProcess || world.Hosted() // a copy of the host would initialise MPI again
	}
	if world.Size() == 1 {
		p.runLocal(1, o)
		return nil
	}
	waker, err := clock.NewWaker()
	if err != nil {
		return err
	}
	defer waker.Close()
	link, err := transport.MPI(world)
	if err != nil {
		return err
	}
	self := p.newRank(link, waker)
	self.Signals = p.signals
	if world.Rank() > 0 {
		err = worker.Run(self)
	} else if !master.Run(self, o) {
		err = errUnfinished
	}
	return errors.Join(err, self.Endpoint.Close())
}

// reserveThreads keeps the threads that nap in system calls from holding up the goroutines beside
// them, whatever GOMAXPROCS the tasks are meant to have.
func reserveThreads(threads int) { runtime.GOMAXPROCS(max(runtime.GOMAXPROCS(0), threads+2)) }
