package run

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strconv"
	"syscall"
	"time"

	"github.com/farmrun/farmrun/internal/clock"
	"github.com/farmrun/farmrun/internal/config"
	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/protocol"
	"github.com/farmrun/farmrun/internal/run/launch"
	"github.com/farmrun/farmrun/internal/ui/console"
	"github.com/farmrun/farmrun/master"
)

// mostFruitless is how many launches in a row may die with no task finished.
const mostFruitless = 3

// A supervisor is the process that the user started.
type supervisor struct {
	flags   *Flags
	console *console.Console
	stdout  *lineWatcher
	signals chan os.Signal
	binary  string // the program, which may be this one

	stop       *master.StopRequest // once the run was told to stop
	interrupts int
}

func newSupervisor(flags *Flags) *supervisor {
	c := console.New(os.Stderr, flags.Quiet)
	return &supervisor{flags: flags, console: c, stdout: &lineWatcher{Writer: c.Beside(stdout)}, signals: make(chan os.Signal, 4)}
}

// prepare loads the config and finds the program. With named it is the one in the config.
func (s *supervisor) prepare(named bool) (*config.Config, error) {
	cfg, err := s.flags.Load()
	if err != nil {
		return nil, err
	}
	if !named || cfg.Program == "" {
		s.binary, err = os.Executable()
		return cfg, err
	}
	ctx, cancel := signal.NotifyContext(context.Background(), protocol.StopSignals...)
	defer cancel()
	slow := time.AfterFunc(2*time.Second, func() { s.console.Notice("building " + cfg.Show(cfg.Program)) })
	defer slow.Stop()
	s.binary, err = build(ctx, cfg)
	return cfg, err
}

// check finds in the program what is wrong with the campaign, before any rank starts.
func (s *supervisor) check(cfg *config.Config) event.Outcome {
	end := s.runJob([]string{s.binary}, []string{roleVariable + "=" + roleCheck})
	if end.outcome != nil {
		return *end.outcome
	}
	return event.Refusal(fmt.Errorf("%s: %s ended (%s) without calling farm.Main; to run any other program, set `command` in place of `program`",
		cfg.Place("program"), cfg.Show(s.binary), end.how))
}

func (s *supervisor) supervise(named bool) event.Outcome {
	signal.Notify(s.signals, protocol.StopSignals...)
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		signal.Notify(s.signals, syscall.SIGHUP)
	}
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	cfg, err := s.prepare(named)
	if err == nil && !s.stopped() {
		if checked := s.check(cfg); checked.Code != event.ExitDone {
			err = errors.New(checked.Message)
		}
	}
	if s.stopped() {
		return event.Outcome{Code: event.ExitStopped, Message: s.stop.Reason + " before any task ran"}
	} else if err != nil {
		return event.Refusal(err)
	}
	s.flags.Deadline = deadline(cfg, s.flags.Started)
	once, err := s.launcher(cfg)
	if err != nil {
		return event.Refusal(err)
	}
	return s.persist(once)
}

// launcher returns the function that runs one job.
func (s *supervisor) launcher(cfg *config.Config) (func() ending, error) {
	l, err := launch.Find(s.flags.Launcher)
	if errors.Is(err, launch.ErrNoMPI) {
		s.console.Notice(err.Error() + ", so the campaign runs locally, on this host alone")
	} else if err != nil {
		return nil, err
	}
	ranks := s.flags.Ranks
	if ranks == 0 {
		if ranks, err = launch.DefaultRanks(cfg.Slots, cfg.CPUs, cfg.GPUs, s.flags.LauncherArgs); err != nil {
			return nil, err
		}
	}
	if l == nil {
		if len(s.flags.LauncherArgs) > 0 {
			return nil, errors.New("the arguments after -- are for an MPI launcher, and this run has none")
		}
		return func() ending {
			return s.runJob([]string{s.binary}, []string{roleVariable + "=" + roleLocal + strconv.Itoa(ranks)})
		}, nil
	}
	return func() ending {
		vars := []string{roleVariable + "=" + roleRank}
		if l.OneHost(s.flags.LauncherArgs) {
			if dir, remove := newScratch(); dir != "" {
				defer remove()
				vars = append(vars, l.Scratch(dir)...)
			}
		}
		return s.runJob(l.Command(ranks, s.flags.LauncherArgs, []string{s.binary}, vars...))
	}, nil
}

// persist launches jobs until one ends with an outcome that another could not better.
func (s *supervisor) persist(once func() ending) event.Outcome {
	limit := s.flags.Limit
	var sum tally
	for fruitless := 0; ; s.flags.Relaunches++ {
		end := once()
		o, final := end.result()
		progressed := sum.add(&o)
		switch {
		case o.NoneFinished && o.Ran > 0: // true of the last launch only
			o.Code, o.Message = event.ExitStopped, "stopped, as the walltime is near; run the same command again to go on"
			return o
		case final && (o.Code != event.ExitRefused || s.flags.Relaunches == 0):
			return o
		case s.stopped():
			o.Code, o.Message = event.ExitStopped, s.stop.Reason+"; run the same command again to go on"
			if end.late && o.Ran == 0 {
				o.Code, o.Message = event.ExitGaveUp, event.NothingFinished
			}
			return o
		case !end.heard && s.flags.Relaunches == 0:
			return event.Refusal(fmt.Errorf("the ranks did not start (%s); the launcher's own messages are above, and `farmrun doctor` tests the installation", end.how))
		}
		if fruitless++; progressed {
			fruitless = 0
		}
		if final || fruitless >= mostFruitless {
			o.Code, o.Message = event.ExitGaveUp, fmt.Sprintf("gave up, as launching again does not help: %s", o.Message)
			if end.outcome == nil {
				o.Message += ". Look above for a crash, or for os.Exit or log.Fatal in a driver, a sink or a task under `isolation: none`"
			}
			return o
		}
		if limit > 0 {
			s.flags.Limit = max(1, limit-o.Ran)
		}
		s.console.Notice(o.Message + "; launching again to go on from what is stored")
		s.pause(time.Duration(fruitless) * clock.Heartbeat / 2)
	}
}

// A tally sums up the launches of one call.
type tally struct {
	event.Summary
	before int64 // tasks that were settled before the first launch
	known  bool
}

// add makes o's summary that of the whole call, and reports whether more tasks are settled.
func (t *tally) add(o *event.Outcome) (progressed bool) {
	if o.Transport == "" { // it did not get as far as the campaign
		o.Summary = t.Summary
		return false
	}
	settled := o.Done + o.Failed
	if !t.known {
		t.known, t.before, t.Done = true, settled-o.Ran, settled-o.Ran
	}
	progressed = o.Ran > 0 || settled > t.Done+t.Failed
	// A job that dies has stored a little more than it last reported.
	o.Ran, o.Seconds = max(o.Ran+t.Ran, settled-t.before), o.Seconds+t.Seconds
	t.Summary = o.Summary
	return progressed
}

func (s *supervisor) pause(d time.Duration) {
	select {
	case sig := <-s.signals:
		s.signalled(sig)
	case <-time.After(d):
	}
}

// stopped reports whether the run was told to stop.
func (s *supervisor) stopped() bool {
	for len(s.signals) > 0 {
		s.signalled(<-s.signals)
	}
	return s.stop != nil
}

func (s *supervisor) signalled(sig os.Signal) {
	if s.stop == nil {
		s.stop = &master.StopRequest{Reason: "stopped by " + protocol.SignalName(sig)}
	}
	if sig == os.Interrupt {
		if s.interrupts++; s.interrupts == 1 {
			s.console.Notice("stopping; press Ctrl-C again to stop at once")
		} else {
			s.stop.AtOnce = true
		}
	}
}
