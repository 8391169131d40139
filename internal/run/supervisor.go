package run

import (
	"cmp"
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
	console  *console.Console
	stdout   *lineWatcher
	stopper  stopper
	binaries map[string]string // by program; "" for this one
}

func newSupervisor(quiet bool) *supervisor {
	c := console.New(os.Stderr, quiet)
	return &supervisor{console: c, stdout: &lineWatcher{Writer: c.Beside(stdout)}, stopper: stopper{notice: c.Notice}, binaries: map[string]string{}}
}

// supervise checks the campaign, and then runs its stages.
func (s *supervisor) supervise(flags *Flags, useConfigProgram bool) event.Outcome {
	s.stopper.listen()
	request := flags.Request
	cfg, err := request.Load()
	if err != nil {
		return event.Refusal(err)
	}
	removeCopies := copySweep(cfg, &request)
	defer removeCopies()
	request.setDeadline(cfg)
	q, err := s.checkAll(cfg, request, useConfigProgram)
	if errors.Is(err, errCheckAtWalltime) {
		return event.Outcome{Code: event.ExitGaveUp, Message: err.Error()} // a requeue would only repeat it
	} else if stop := s.stopper.poll(); stop != nil {
		return event.Outcome{Code: event.ExitStopped, Message: stop.Reason + " before any task ran"}
	} else if err != nil {
		return event.Refusal(err)
	}
	specs, err := s.jobSpecs(flags, q.stages)
	if err != nil {
		return event.Refusal(err)
	}
	for q.more() {
		stage, request := q.next()
		o := q.stageEnded(s.runStage(stage, specs[stage], request, q.surelyHasTasks()))
		if q.staged() {
			s.console.Try = request.TryLine()
			s.console.Outcome(o)
		}
		if stop := s.stopper.poll(); stop != nil {
			q.stop = stop.Reason
		}
	}
	return q.outcome()
}

// runStage starts no ranks for a stage that has nothing left. Where that may be so, one process opens it first.
func (s *supervisor) runStage(cfg *config.Config, spec launch.Spec, request Request, hasTasks bool) event.Outcome {
	if request.OpenOnly || !hasTasks {
		first := request
		first.OpenOnly = true
		o := s.runJobs(cfg, launch.Spec{Program: spec.Program, Ranks: 1, Env: roleEnv(roleLocal + "1")}, first)
		if !o.Limited || request.OpenOnly {
			return o
		}
	}
	return s.runJobs(cfg, spec, request)
}

// runJobs launches jobs until the rules end the run.
func (s *supervisor) runJobs(cfg *config.Config, spec launch.Spec, request Request) event.Outcome {
	rules := relaunchRules{totals: totals{joined: request.Join}}
	for job := spec; ; job = s.withoutDownHosts(spec, cfg, request) {
		result := s.runJob(job, rules.request(request), s.console)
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
	spec, down := launch.WithoutDownHosts(ctx, spec, cfg.Size)
	if len(down) > 0 {
		s.console.Notice(fmt.Sprintf("the launcher cannot start the program on %s; going on without %s, with %s",
			event.List(down, 6, func(host string) string { return host }), event.Count(int64(len(down)), "host"), event.Count(int64(spec.Ranks), "rank")))
	}
	return spec
}

// withProgram returns the config whose program a stage's ranks run. The top level's also serves the
// stages that have none, since it holds the custom sinks.
func withProgram(cfg *config.Config) *config.Config {
	if cfg.Program == "" {
		return cfg.Top()
	}
	return cfg
}

// prepare finds the binary that the ranks run: the config's program, or this one.
func (s *supervisor) prepare(cfg *config.Config, useConfigProgram bool) (binary string, err error) {
	cfg = withProgram(cfg)
	binary = s.binaries[cfg.Program]
	switch {
	case binary != "":
	case !useConfigProgram || cfg.Program == "":
		binary, err = os.Executable()
	default:
		ctx, cancel := signal.NotifyContext(context.Background(), protocol.StopSignals...)
		defer cancel()
		slow := time.AfterFunc(2*time.Second, func() { s.console.Notice("building " + cfg.Show(cfg.Program)) })
		defer slow.Stop()
		binary, err = build(ctx, cfg, "")
	}
	s.binaries[cfg.Program] = binary
	return binary, err
}

var errCheckAtWalltime = errors.New("the walltime ended before any task finished, as the campaign was still being checked; allow more time")

// checkAll has the program of each stage find what is wrong with it, before any rank starts.
func (s *supervisor) checkAll(cfg *config.Config, request Request, useConfigProgram bool) (*sequence, error) {
	q, err := newSequence(cfg, request)
	if err != nil {
		return nil, err
	}
	listener := &onceListener{Listener: s.console}
	atWalltime := false
	checked := q.check(func(stage *config.Config, request Request) event.Outcome {
		binary, err := s.prepare(stage, useConfigProgram)
		if err != nil {
			return event.Refusal(err)
		} else if s.stopper.poll() != nil {
			return event.Outcome{Code: event.ExitStopped}
		}
		result := s.runJob(launch.Spec{Program: []string{binary}, Env: roleEnv(roleCheck), KeepLeftovers: true}, request, listener)
		atWalltime = atWalltime || result.atWalltime
		if result.outcome != nil {
			return *result.outcome
		}
		return event.Refusal(fmt.Errorf("%s: %s ended (%s) without calling farm.Main; to run any other program, set `command` in place of `program`",
			withProgram(stage).Place("program"), stage.Show(binary), result.cause))
	})
	if atWalltime {
		return nil, errCheckAtWalltime
	} else if checked.Code != event.ExitDone {
		return nil, errors.New(checked.Message)
	}
	return q, nil
}

// jobSpecs chooses the launcher, and each stage's number of ranks.
func (s *supervisor) jobSpecs(flags *Flags, stages []*config.Config) (map[*config.Config]launch.Spec, error) {
	launcher, err := launch.Find(flags.Launcher)
	if errors.Is(err, launch.ErrNoMPI) {
		s.console.Notice(err.Error() + ", so the campaign runs locally, on this host alone")
	} else if err != nil {
		return nil, err
	}
	if launcher == nil && len(flags.LauncherArgs) > 0 {
		return nil, errors.New("the arguments after -- are for an MPI launcher, and this run has none")
	}
	specs := map[*config.Config]launch.Spec{}
	for _, cfg := range stages {
		spec := launch.Spec{Launcher: launcher, LauncherArgs: flags.LauncherArgs, Program: []string{s.binaries[withProgram(cfg).Program]}, Env: roleEnv(roleRank)}
		spec.Ranks, err = countRanks(flags, cfg)
		if err != nil {
			return nil, err
		}
		if launcher == nil {
			spec.Env = roleEnv(roleLocal + strconv.Itoa(spec.Ranks))
		}
		specs[cfg] = spec
	}
	return specs, nil
}

// countRanks takes -np to be meant for tasks of the top level's size. A stage with larger ones gets no more ranks than fit.
func countRanks(flags *Flags, cfg *config.Config) (int, error) {
	if top := cfg.Top(); flags.Ranks > 0 && cfg.Cores() <= top.Cores() && cfg.GPUs*top.SlotsPerGPU <= top.GPUs*cfg.SlotsPerGPU {
		return flags.Ranks, nil
	}
	fit, err := launch.DefaultRanks(cfg.Size, flags.LauncherArgs)
	return min(cmp.Or(flags.Ranks, fit), fit), err
}
