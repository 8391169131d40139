package run

import (
	"context"
	"errors"
	"os"
	"runtime"
	"sync"

	"github.com/farmrun/farmrun/internal/campaign"
	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/transport/mpi"
	"github.com/farmrun/farmrun/internal/ui/console"
	"github.com/farmrun/farmrun/master"
)

// Embedded runs a campaign inside a program that has a life of its own, so it leaves
// signals and the standard streams alone. On a worker's rank the outcome is empty.
func Embedded(ctx context.Context, configPath string, program *campaign.Program) (outcome event.Outcome, err error) {
	request := NewRequest()
	request.Config = configPath
	p := &process{program: program}
	stops := make(chan master.StopRequest, 1)
	defer context.AfterFunc(ctx, func() { stops <- master.StopRequest{Reason: "stopped: " + context.Cause(ctx).Error(), AtOnce: true} })()
	defer keepDir()()
	ranks := 2
	orders := func() master.Options {
		if cfg, err := request.Load(); err == nil { // else the master tells of it
			request.Deadline = deadline(cfg, request.Started)
			ranks = 1 + max(1, runtime.NumCPU()/(cfg.Slots*cfg.CPUs))
		}
		c := console.New(os.Stderr, false)
		o := p.orders(&request, c, func(o event.Outcome) {
			outcome, o.Message = o, "" // which the caller gets as an error
			c.Outcome(o)
		})
		o.InProcess, o.Stops, o.Transport = true, stops, "local"
		return o
	}
	if _, launched := mpi.Launched(); !launched && !mpi.HostInitialised() {
		o := orders()
		p.local(ranks, o)
		return outcome, nil
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	world, err := mpi.Init()
	if err != nil {
		return outcome, err
	}
	if err = p.overMPI(world, orders); errors.Is(err, errUnfinished) {
		return outcome, nil // leaving the job would wait for the lost rank
	} else if err != nil {
		return outcome, err
	}
	return outcome, world.Finalize()
}

var home struct {
	sync.Mutex
	runs int
	dir  string
}

// keepDir returns a function that restores the working directory, once no run needs another.
func keepDir() (restore func()) {
	home.Lock()
	defer home.Unlock()
	if home.runs++; home.runs == 1 {
		home.dir, _ = os.Getwd()
	}
	return func() {
		home.Lock()
		defer home.Unlock()
		if home.runs--; home.runs == 0 {
			_ = os.Chdir(home.dir) // it may have been removed meanwhile
		}
	}
}
