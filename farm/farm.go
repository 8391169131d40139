// Package farm runs a Go function over a sweep of parameters, on as many MPI ranks as there
// are, and stores each result exactly once.
//
// A program registers its function and leaves the rest to [Main]:
//
//	func main() { farm.Main(farm.Func("pi", throw)) }
//
// A config file gives the parameters and the store, and `farmrun -np 64 config.yaml` builds
// the program and runs the campaign, or resumes it.
package farm

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/farmrun/farmrun/internal/campaign"
	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/run"
	"github.com/farmrun/farmrun/sink"
)

// An Option registers a part of a program with [Main] or [Run].
type Option interface{ apply(*campaign.Program) }

type optionFunc func(*campaign.Program)

func (f optionFunc) apply(p *campaign.Program) { f(p) }

func program(opts []Option) *campaign.Program {
	p := &campaign.Program{Sinks: map[string]sink.Opener{}}
	for i, opt := range opts {
		if opt == nil {
			p.Errors = append(p.Errors, fmt.Errorf("option %d of the program is nil", i+1))
		} else {
			opt.apply(p)
		}
	}
	return p
}

// Main is the whole of a program's main. It takes farmrun's run flags and the path of a
// config from the command line, takes this process's role in the run, and exits.
//
// A run starts the program many times: as the master, as each worker, and as the process
// in which a worker's tasks run. Whatever main does before it calls Main happens in each.
func Main(opts ...Option) { os.Exit(run.Main(program(opts))) }

// A Summary tells how a run ended.
type Summary struct {
	Total, Done, Failed int64   // the campaign's tasks, those with a result, and those that failed
	Blocked             int64   // tasks of a stage that cannot run, since one that they come from has failed
	Ran                 int64   // tasks that this call finished
	Seconds             float64 // from the first dispatch to the last commit
	Workers, Relays     int
	Transport           string // "mpi" or "local"
}

// Run is [Main] without flags, signals or exit, for tests and for programs that do more than
// run a campaign. The end of ctx stops the run as a second Ctrl-C would.
//
// Tasks run inside the calling process, as under `isolation: none`: a task that crashes
// ends the program, and one that ignores its timeout is left running. Until Run returns,
// the process's working directory is the config's folder.
//
// Without MPI, Run has a worker for each core. Under an MPI launcher every rank must call
// it, and all but rank 0 get an empty Summary. If the program has initialised MPI itself,
// Run uses a copy of its world and may be called again; otherwise it finalises MPI.
//
// The error is nil when farmrun would exit 0. Otherwise it has a method ExitCode() int, and
// the Summary still tells how far the run got.
func Run(ctx context.Context, configPath string, opts ...Option) (Summary, error) {
	o, err := run.Embedded(ctx, configPath, program(opts))
	switch {
	case err != nil && o.Transport == "":
		err = &runError{event.ExitRefused, err}
	case err != nil:
		err = &runError{event.ExitGaveUp, err}
	case o.Code == event.ExitStopped && ctx.Err() != nil:
		err = &runError{o.Code, fmt.Errorf("stopped with %s left: %w", event.Count(o.Left(), "task"), ctx.Err())}
	case o.Code == event.ExitFailed && len(o.Causes) > 0:
		err = &runError{o.Code, fmt.Errorf("%s failed, such as with: %s; %s", event.Count(o.Failed, "task"), o.Causes[0].Failure.Error, o.Message)}
	case o.Code != event.ExitDone:
		err = &runError{o.Code, errors.New(o.Message)}
	}
	return Summary(o.Summary), err
}

type runError struct {
	code int
	error
}

func (e *runError) ExitCode() int { return e.code }
func (e *runError) Unwrap() error { return e.error }

// Sink adds a custom sink, which a config's `sinks` can name as {type: kind}. open is called
// on the master, once for each such entry.
func Sink(kind string, open sink.Opener) Option {
	return optionFunc(func(p *campaign.Program) {
		if _, taken := p.Sinks[kind]; taken || kind == "" || open == nil {
			p.Errors = append(p.Errors, fmt.Errorf("farm.Sink(%q) needs a kind of its own, and an opener", kind))
		}
		p.Sinks[kind] = open
	})
}
