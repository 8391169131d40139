package run

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strconv"
	"time"

	"github.com/farmrun/farmrun/internal/campaign"
	"github.com/farmrun/farmrun/internal/config"
	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/protocol"
	"github.com/farmrun/farmrun/internal/run/launch"
	"github.com/farmrun/farmrun/internal/sweep"
	"github.com/farmrun/farmrun/internal/ui/console"
	"github.com/farmrun/farmrun/master"
)

// A supervisor is the process that the user started. It shows what its jobs report, and is the
// loop around the rules for relaunching.
type supervisor struct {
	console *console.Console
	stdout  *lineWatcher
	stopper stopper
}

func newSupervisor(quiet bool) *supervisor {
	c := console.New(os.Stderr, quiet)
	return &supervisor{console: c, stdout: &lineWatcher{Writer: c.Beside(stdout)}, stopper: stopper{notice: c.Notice}}
}

// supervise checks the campaign, and then launches jobs until the rules end the run.
func (s *supervisor) supervise(flags *Flags, useConfigProgram bool) event.Outcome {
	s.stopper.listen()
	request := flags.Request
	cfg, binary, err := s.prepare(&request, useConfigProgram)
	if err == nil && s.stopper.poll() == nil {
		removeCopies := copySweep(cfg, &request)
		defer removeCopies()
		checked := s.check(cfg, binary, request)
		if checked.Code != event.ExitDone {
			err = errors.New(checked.Message)
		}
		request.Imports = checked.Imports
	}
	if stop := s.stopper.poll(); stop != nil {
		return event.Outcome{Code: event.ExitStopped, Message: stop.Reason + " before any task ran"}
	} else if err != nil {
		return event.Refusal(err)
	}
	request.Checked = true
	request.setDeadline(cfg)
	spec, err := s.jobSpec(flags, cfg, binary)
	if err != nil {
		return event.Refusal(err)
	}
	var rules relaunchRules
	for job := spec; ; job = s.withoutDownHosts(spec, cfg, request) {
		result := s.runJob(job, rules.request(request))
		next := rules.jobEnded(result, s.stopper.poll())
		if !next.relaunch {
			return next.outcome
		}
		s.console.Notice(next.outcome.Message)
		s.stopper.sleep(next.pause)
	}
}

// copySweep saves the sweep's files, so that every job of the run has the same tasks. It goes
// without where it cannot: the check tells of a fault in the files, and a relaunch of a change.
func copySweep(cfg *config.Config, request *Request) (remove func()) {
	if !sweep.ReadsFiles(cfg) {
		return func() {}
	}
	dir, remove := launch.TempDir(campaign.StateDir(cfg), cfg.Name+".sweep-")
	if dir == "" || sweep.Copy(cfg, dir) != nil {
		remove() // it may have filled the disk
		return func() {}
	}
	request.SweepCopies = dir
	return remove
}

// withoutDownHosts starts from all hosts each time, so that one which has come back is used again.
func (s *supervisor) withoutDownHosts(spec launch.Spec, cfg *config.Config, request Request) launch.Spec {
	ctx, cancel := signal.NotifyContext(context.Background(), protocol.StopSignals...)
	defer cancel()
	if s.stopper.poll() != nil {
		return spec
	}
	if end := request.Deadline; !end.IsZero() {
		defer time.AfterFunc(time.Until(end)-master.Margin(request.Started, end), cancel).Stop()
	}
	spec, down := launch.WithoutDownHosts(ctx, spec, cfg.Slots, cfg.CPUs, cfg.GPUs)
	if len(down) > 0 {
		s.console.Notice(fmt.Sprintf("the launcher cannot start the program on %s; going on without %s, with %s",
			event.List(down, 6, func(host string) string { return host }), event.Count(int64(len(down)), "host"), event.Count(int64(spec.Ranks), "rank")))
	}
	return spec
}

// prepare loads the config, and finds the binary that the ranks run: the config's program, or this one.
func (s *supervisor) prepare(request *Request, useConfigProgram bool) (cfg *config.Config, binary string, err error) {
	cfg, err = request.Load()
	if err != nil {
		return nil, "", err
	}
	if !useConfigProgram || cfg.Program == "" {
		binary, err = os.Executable()
		return cfg, binary, err
	}
	ctx, cancel := signal.NotifyContext(context.Background(), protocol.StopSignals...)
	defer cancel()
	slow := time.AfterFunc(2*time.Second, func() { s.console.Notice("building " + cfg.Show(cfg.Program)) })
	defer slow.Stop()
	binary, err = build(ctx, cfg, "")
	return cfg, binary, err
}

// check has the program find what is wrong with the campaign, before any rank starts.
func (s *supervisor) check(cfg *config.Config, binary string, request Request) event.Outcome {
	result := s.runJob(launch.Spec{Program: []string{binary}, Env: roleEnv(roleCheck), KeepLeftovers: true}, request)
	if result.outcome != nil {
		return *result.outcome
	}
	return event.Refusal(fmt.Errorf("%s: %s ended (%s) without calling farm.Main; to run any other program, set `command` in place of `program`",
		cfg.Place("program"), cfg.Show(binary), result.cause))
}

// jobSpec chooses the launcher and the number of ranks.
func (s *supervisor) jobSpec(flags *Flags, cfg *config.Config, binary string) (spec launch.Spec, err error) {
	spec = launch.Spec{LauncherArgs: flags.LauncherArgs, Ranks: flags.Ranks, Program: []string{binary}, Env: roleEnv(roleRank)}
	spec.Launcher, err = launch.Find(flags.Launcher)
	if errors.Is(err, launch.ErrNoMPI) {
		s.console.Notice(err.Error() + ", so the campaign runs locally, on this host alone")
	} else if err != nil {
		return spec, err
	}
	if spec.Ranks == 0 {
		spec.Ranks, err = launch.DefaultRanks(cfg.Slots, cfg.CPUs, cfg.GPUs, flags.LauncherArgs)
		if err != nil {
			return spec, err
		}
	}
	if spec.Launcher == nil {
		if len(flags.LauncherArgs) > 0 {
			return spec, errors.New("the arguments after -- are for an MPI launcher, and this run has none")
		}
		spec.Env = roleEnv(roleLocal + strconv.Itoa(spec.Ranks))
	}
	return spec, nil
}
