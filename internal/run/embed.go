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

// Embedded runs a campaign inside a program that does other work too, so it leaves
// signals and the standard streams alone. On a worker's rank the outcome is empty.
func Embedded(ctx context.Context, configPath string, program *campaign.Program) (outcome event.Outcome, err error) {
	request := NewRequest()
	request.Config = configPath
	program.Hosted = true
	p := &process{program: program}
	stops := make(chan master.StopRequest, 1)
	defer context.AfterFunc(ctx, func() { stops <- master.StopRequest{Reason: "stopped: " + context.Cause(ctx).Error(), AtOnce: true} })()
	defer saveWorkingDir()()
	ranks := 2
	options := func() master.Options {
		if cfg, err := request.Load(); err == nil { // else the master tells of it
			request.setDeadline(cfg)
			ranks = 1 + max(1, runtime.NumCPU()/(cfg.Slots*cfg.CPUs))
		}
		c := console.New(os.Stderr, false)
		o := p.masterOptions(&request, c, func(o event.Outcome) {
			outcome = o
			o.Message = "" // the caller gets it as an error
			c.Outcome(o)
		})
		o.InProcess, o.Stops, o.Transport = true, stops, "local"
		return o
	}
	if _, launched := mpi.Launched(); !launched && !mpi.HostInitialised() {
		o := options()
		p.runLocal(ranks, o)
		return outcome, nil
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	world, err := mpi.Init()
	if err != nil {
		return outcome, err
	}
	err = p.runOverMPI(world, options)
	if errors.Is(err, errUnfinished) {
		return outcome, nil // leaving the job would wait for the lost rank
	} else if err != nil {
		return outcome, err
	}
	return outcome, world.Finalize()
}

// callerDir is the working directory from before the runs that are in progress.
var callerDir struct {
	sync.Mutex
	runs int
	path string
}

// saveWorkingDir returns a function that restores the working directory, once no run needs another.
func saveWorkingDir() (restore func()) {
	callerDir.Lock()
	defer callerDir.Unlock()
	callerDir.runs++
	if callerDir.runs == 1 {
		callerDir.path, _ = os.Getwd()
	}
	return func() {
		callerDir.Lock()
		defer callerDir.Unlock()
		callerDir.runs--
		if callerDir.runs == 0 {
			_ = os.Chdir(callerDir.path) // it may have been removed meanwhile
		}
	}
}
