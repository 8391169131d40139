package run

import (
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
			made, err := r.plan(p.program)
			if err == nil && made.Stage != "" {
				made.Notices = nil // its check has given them
			}
			if err == nil && p.onPlan != nil {
				p.onPlan(made)
			}
			return made, err
		},
		Resume: campaign.OpenOptions{Stale: r.choice(), RetryFailed: r.RetryFailed, Relaunches: r.Relaunches, FirstRun: r.FirstRun, Limited: r.Limit > 0, OpenOnly: r.OpenOnly, Started: r.Started},
		Limit:  r.Limit, Started: r.Started, Deadline: r.Deadline, StopGrace: r.StopGrace, Listener: listener, Ended: ended,
	}
}

// runLocal runs a master and its workers as threads of this process. One rank alone is a
// master and a worker too. It reports whether another master follows.
func (p *process) runLocal(ranks int, options master.Options) (more bool) {
	wakers := make([]*clock.Waker, max(ranks, 2))
	for i := range wakers {
		waker, err := clock.NewWaker()
		if err != nil {
			options.Ended(event.Refusal(fmt.Errorf("cannot start %d ranks in one process: %w", ranks, err)))
			return false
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
			if _, err := worker.Run(self); err != nil {
				fmt.Fprintln(os.Stderr, "farmrun:", err)
			}
		})
	}
	self := p.newRank(links[0], wakers[0])
	self.Signals = p.signals
	_, more = master.Run(self, options)
	close(abort)
	workers.Wait()
	return more
}

// errUnfinished says that a rank did not stop, so that finalising MPI would wait for ever.
var errUnfinished = errors.New("not every rank stopped")

// runOverMPI runs this process's rank. Only rank 0 calls options, once for each stage. The thread is locked.
func (p *process) runOverMPI(world *mpi.World, options func() master.Options) error {
	for {
		more, err := p.runStageOverMPI(world, options)
		if err != nil || !more {
			return err
		}
		world.NextTag() // a quick worker greets the next master while this one still waits for others
	}
}

func (p *process) runStageOverMPI(world *mpi.World, options func() master.Options) (more bool, err error) {
	var o master.Options
	if world.Rank() == 0 {
		o = options()
		o.Transport = "mpi"
		o.InProcess = o.InProcess || world.Hosted() // a copy of the host would initialise MPI again
	}
	if world.Size() == 1 {
		return p.runLocal(1, o), nil
	}
	waker, err := clock.NewWaker()
	if err != nil {
		return false, err
	}
	defer waker.Close()
	link, err := transport.MPI(world)
	if err != nil {
		return false, err
	}
	self := p.newRank(link, waker)
	self.Signals = p.signals
	allStopped := true
	if world.Rank() > 0 {
		more, err = worker.Run(self)
	} else {
		allStopped, more = master.Run(self, o)
	}
	if !allStopped {
		err = errUnfinished
	}
	return more, errors.Join(err, self.Endpoint.Close())
}

// reserveThreads keeps the threads that nap in system calls from holding up the goroutines beside
// them, whatever GOMAXPROCS the tasks are meant to have.
func reserveThreads(threads int) { runtime.GOMAXPROCS(max(runtime.GOMAXPROCS(0), threads+2)) }
