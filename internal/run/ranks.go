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
	planned func(*campaign.Plan) // if set, is called before any task runs
}

func (p *process) self(link transport.Link, bell *clock.Waker) protocol.Rank {
	host, err := os.Hostname()
	if err != nil {
		host = "unknown"
	}
	return protocol.Rank{Endpoint: transport.New(link), Waker: bell, Host: host, Functions: p.program.Functions, Stderr: os.Stderr}
}

// orders turns a request into a master's orders.
func (p *process) orders(r *Request, listener event.Listener, ended func(event.Outcome)) master.Options {
	allocation, _ := launch.Allocation()
	return master.Options{
		Job: allocation.Job, IdleWarning: launch.Idle,
		Plan: func() (*campaign.Plan, error) {
			cfg, err := r.Load()
			if err != nil {
				return nil, err
			}
			made, err := campaign.NewPlan(cfg, p.program)
			if err == nil && p.planned != nil {
				p.planned(made)
			}
			return made, err
		},
		Resume: campaign.ResumeOptions{KeepResults: r.KeepResults, RetryFailed: r.RetryFailed, Relaunches: r.Relaunches, FirstRun: r.FirstRun},
		Limit:  r.Limit, Started: r.Started, Deadline: r.Deadline, Listener: listener, Ended: ended,
	}
}

// local runs a master and its workers as threads of this process. One rank alone is a
// master and a worker too.
func (p *process) local(ranks int, orders master.Options) {
	bells := make([]*clock.Waker, max(ranks, 2))
	for i := range bells {
		var err error
		if bells[i], err = clock.NewWaker(); err != nil {
			orders.Ended(event.Refusal(fmt.Errorf("cannot start %d ranks in one process: %w", ranks, err)))
			return
		}
		defer bells[i].Close()
	}
	links, abort := transport.Local(bells), make(chan struct{})
	var workers sync.WaitGroup
	for i := 1; i < len(links); i++ {
		self := p.self(links[i], bells[i])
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
	self := p.self(links[0], bells[0])
	self.Signals = p.signals
	master.Run(self, orders)
	close(abort)
	workers.Wait()
}

// errUnfinished says that a rank did not stop, so that finalising MPI would wait for ever.
var errUnfinished = errors.New("not every rank stopped")

// overMPI plays this process's rank. Only rank 0 calls orders. The thread is locked.
func (p *process) overMPI(world *mpi.World, orders func() master.Options) error {
	var o master.Options
	if world.Rank() == 0 {
		o = orders()
		o.Transport = "mpi"
		o.InProcess = o.InProcess || world.Hosted() // a copy of the host would initialise MPI again
	}
	if world.Size() == 1 {
		p.local(1, o)
		return nil
	}
	bell, err := clock.NewWaker()
	if err != nil {
		return err
	}
	defer bell.Close()
	link, err := transport.MPI(world)
	if err != nil {
		return err
	}
	self := p.self(link, bell)
	if self.Signals = p.signals; world.Rank() > 0 {
		err = worker.Run(self)
	} else if !master.Run(self, o) {
		err = errUnfinished
	}
	return errors.Join(err, self.Endpoint.Close())
}

// makeRoom keeps the threads that nap in system calls from holding up the goroutines beside
// them, whatever GOMAXPROCS the tasks are meant to have.
func makeRoom(threads int) { runtime.GOMAXPROCS(max(runtime.GOMAXPROCS(0), threads+2)) }
