// Package doctor tests the MPI installation, the network and the store, and names what is at fault.
//
// It launches farmrun itself as the ranks of a job. These probes report on the launcher's
// stdout, and the doctor keeps the deadlines, so that a hang inside MPI is a finding too.
package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/farmrun/farmrun/internal/clock"
	"github.com/farmrun/farmrun/internal/config"
	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/run/launch"
	"github.com/farmrun/farmrun/internal/transport/mpi"
)

// buildDeadlines is how many deadlines a build may take: a first one compiles for minutes.
const buildDeadlines = 20

// Options say what to test.
type Options struct {
	Config       *config.Config // nil leaves out the campaign's files and store
	Ranks        int            // 0 for as many as a run would have
	Launcher     string
	LauncherArgs []string
	Deadline     time.Duration // of each check
}

type doctor struct {
	Options
	findings
	host, self string
	size       config.Size
	launcher   *launch.Launcher
	files      []file
	tested     []string // the verdict's account of what was tested
}

// Run prints a line for each check and then a verdict, and reports whether it found no fault.
// An error means that there is no verdict.
func Run(ctx context.Context, o Options, out io.Writer) (healthy bool, err error) {
	d := &doctor{Options: o, findings: findings{out: out}, host: launch.HostName(), size: config.Size{Slots: 1, Ranks: 1, CPUs: 1, SlotsPerGPU: 1}}
	d.self, err = os.Executable()
	if err != nil {
		return false, err
	}
	d.tested = []string{fmt.Sprintf("Tested by farmrun %s from %s at %s", event.Version(), d.host, time.Now().Format(time.RFC3339))}
	if alloc, inside := launch.Allocation(); inside {
		d.tested = append(d.tested, "in "+alloc.Scheduler+" job "+alloc.Job)
	}
	d.addFile(ctx, "farmrun", d.self)
	if cfg := d.Config; cfg != nil {
		d.size = cfg.Size
		d.addCampaignFiles(ctx)
	}
	if err := d.checkMPI(ctx); err != nil {
		return false, err
	}
	if d.Config == nil {
		d.untested = append(d.untested, "a campaign's files and store (name its config)")
	} else if ctx.Err() == nil {
		d.checkStore(ctx, d.Config.Store, d.Config.Name)
	}
	if ctx.Err() != nil {
		return false, context.Cause(ctx)
	}
	d.verdict(strings.Join(d.tested, ", "))
	return len(d.faults) == 0, nil
}

// withDeadline gives up on a check that ignores its context, as a call into a hung file system does.
// That goroutine is left to the end of the process.
func withDeadline[T any](ctx context.Context, deadline time.Duration, check func(context.Context) (T, error)) (T, error) {
	type result struct {
		value T
		err   error
	}
	ctx, cancel := context.WithTimeoutCause(ctx, deadline, errors.New("no answer within "+event.Duration(deadline)))
	defer cancel()
	done := make(chan result, 1)
	go func() {
		value, err := check(ctx)
		done <- result{value, err}
	}()
	var r result
	select {
	case r = <-done:
	case <-ctx.Done():
		select {
		case r = <-done:
		case <-time.After(clock.Kill): // time for it to clear up
			r.err = context.Cause(ctx)
		}
	}
	if errors.Is(r.err, context.DeadlineExceeded) {
		r.err = fmt.Errorf("%w: %w", context.Cause(ctx), r.err)
	}
	return r.value, r.err
}

func (d *doctor) addFile(ctx context.Context, role, path string) {
	if f, err := withDeadline(ctx, d.Deadline, func(context.Context) (file, error) { return describeFile(role, path) }); err != nil {
		d.add(fault, "files", "%s: %v", role, err)
	} else {
		d.files = append(d.files, f)
	}
}

func (d *doctor) addCampaignFiles(ctx context.Context) {
	cfg := d.Config
	d.addFile(ctx, "the config", cfg.Path)
	binary, err := withDeadline(ctx, buildDeadlines*d.Deadline, func(ctx context.Context) (string, error) {
		if err := cfg.CheckFiles(); err != nil || cfg.Program == "" {
			return "", err
		}
		return launch.Build(ctx, cfg.Program)
	})
	if err != nil {
		d.add(fault, "campaign", "%v", err)
	} else if binary != "" {
		d.addFile(ctx, "the program", binary)
	}
}

func (d *doctor) checkMPI(ctx context.Context) (err error) {
	d.launcher, err = launch.Find(d.Launcher)
	switch {
	case errors.Is(err, launch.ErrNoMPI):
		d.add(warning, "launcher", "%v, so campaigns run on this host alone; load an MPI module to use more", err)
	case err != nil:
		d.add(fault, "launcher", "%v", err)
	}
	if d.launcher == nil {
		d.untested = append(d.untested, "MPI")
		return nil
	}
	if d.Ranks == 0 {
		d.Ranks, err = launch.DefaultRanks(d.size, d.LauncherArgs)
		if err != nil {
			return err
		}
	}
	reached := phaseStart
	if d.assessLauncher() {
		j := d.runProbes(ctx, d.Ranks, d.LauncherArgs, d.storeAccess(), d.assessPhase)
		reached = j.phase + 1
		if j.phase != phaseDone && ctx.Err() == nil {
			d.explainFailure(ctx, j)
		}
	}
	for s := reached; s <= phaseAllToAll; s++ {
		d.untested = append(d.untested, s.String())
	}
	if d.Ranks == 1 && reached > phaseAllToAll {
		d.untested = append(d.untested, "traffic (give -np 2 or more)")
	}
	return nil
}

// assessLauncher reports whether a launch is worth trying.
func (d *doctor) assessLauncher() bool {
	l := d.launcher
	d.add(ok, "launcher", "%s (%s)", l.Path, l.Family)
	d.tested = append(d.tested, "with "+l.Path)
	serves := l.Family.Libraries()
	if family := mpi.FamilyOf(l.Library); family != "" && serves != "" && family != serves {
		d.add(fault, "library", "%s is %s's, but the launcher is %s's, so every process would be rank 0 of 1; unset %s, or use that library's launcher",
			l.Library, family, serves, mpi.LibraryVariable)
		return false
	}
	d.add(remark, "library", "%s", cmp.Or(l.Library, "none lies beside the launcher, so each rank searches for one"))
	return true
}

func (d *doctor) storeAccess() storeAccess {
	if d.Config == nil {
		return storeAccess{}
	}
	return storeAccess{From: d.host, Store: d.Config.Store, Campaign: d.Config.Name, Env: launch.Environ("PG")}
}
