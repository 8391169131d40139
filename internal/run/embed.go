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
	call := &unsupervised{process: p, request: &request, console: console.New(os.Stderr, false)}
	call.ended = func(o event.Outcome) {
		outcome = o
		o.Message = "" // the caller gets it as an error
		call.console.Outcome(o)
	}
	options := func() master.Options {
		o, cfg := call.options()
		if cfg != nil {
			ranks = 1 + max(1, runtime.NumCPU()/(cfg.Slots*cfg.Cores()))
		}
		o.InProcess, o.Stops, o.Transport = true, stops, "local"
		return o
	}
	if _, launched := mpi.Launched(); !launched && !mpi.HostInitialised() {
		for more := true; more; {
			o := options()
			more = p.runLocal(ranks, o)
		}
		call.finish()
		return outcome, nil
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	world, err := mpi.Init()
	if err != nil {
		return outcome, err
	}
	err = p.runOverMPI(world, options)
	call.finish()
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
