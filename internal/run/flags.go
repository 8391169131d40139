package run

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"time"
	"unsafe"

	"github.com/spf13/pflag"

	"github.com/farmrun/farmrun/internal/campaign"
	"github.com/farmrun/farmrun/internal/config"
	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/run/launch"
)

// A Request is what the user asked of a run. Rank 0 gets it on stdin, where no password
// shows in ps and no launcher can drop a variable.
type Request struct {
	Config    string
	Overrides config.Overrides
	Dir       string // the working directory, from which relative paths start
	// Stage is the one that a job runs or checks. For a whole call it is the last to run, or "" for all.
	Stage           string
	Digests         map[string]string // of all stages, by which joined runs know that they agree
	UpstreamResults []string          // as the check of the stage that it comes from has found them
	OpenOnly        bool              // the job only finds what is left
	// SweepCopies is the folder in which the supervisor keeps the sweep's files as they were, or "".
	SweepCopies string

	RetryFailed, KeepResults, RerunStale bool
	Join                                 bool
	Imports                              []string // of a Python function, as the check found them
	Limit                                int64    // for all launches together
	Relaunches, FirstRun                 int64
	StopGrace                            time.Duration
	Started, Deadline                    time.Time
	Checked                              bool // by a supervisor
	Thorough                             bool // a check also looks at the store, and gives its notices
}

// Load reads the config, and keeps what it read in the request. Rank 0 and every relaunch
// therefore get the config that the supervisor began with.
func (r *Request) Load() (*config.Config, error) {
	cfg, err := config.Load(r.Config, r.Overrides)
	if err == nil {
		r.Overrides.Snapshot = cfg.Snapshot()
		cfg.SweepCopies = r.SweepCopies
	}
	return cfg, err
}

// LoadStage returns the request's stage. It may name none if the campaign has no more than one.
func (r *Request) LoadStage() (*config.Config, error) {
	cfg, err := r.Load()
	switch {
	case err != nil:
		return nil, err
	case r.Stage == "" && len(cfg.Parts()) == 1:
		return cfg.Parts()[0], nil
	}
	return cfg.FindStage(r.Stage)
}

// plan also refuses what cannot be done in the request's time.
func (r *Request) plan(program *campaign.Program) (*campaign.Plan, error) {
	cfg, err := r.LoadStage()
	if err != nil {
		return nil, err
	}
	if left := r.Deadline.Sub(r.Started); !r.Deadline.IsZero() && cfg.StopGrace > left/2 {
		return nil, fmt.Errorf("%s: stop_grace is %s, over half of this run's walltime of %s; shorten it, or allow more time",
			cfg.Place("stop_grace"), event.Duration(cfg.StopGrace), event.Duration(left))
	}
	p, err := campaign.NewPlan(cfg, program)
	if err != nil {
		return nil, err
	}
	p.Joined, p.Digests = r.Join, r.Digests
	if r.Join {
		err = p.CheckJoin()
	}
	if err == nil && !r.Checked {
		r.Imports, err = p.CheckPython(context.Background())
	}
	if err == nil {
		err = errors.Join(p.DependOnImports(r.Imports), p.CheckResults(r.UpstreamResults))
	}
	if err != nil {
		p.Close()
		return nil, err
	}
	return p, nil
}

// takeFromLimit allows for tasks that have run earlier in the call.
func (r *Request) takeFromLimit(ran int64) {
	if r.Limit > 0 {
		r.Limit -= ran
		r.OpenOnly = r.OpenOnly || r.Limit <= 0
	}
}

func (r *Request) choice() campaign.Choice {
	switch {
	case r.RerunStale:
		return campaign.RerunStale
	case r.KeepResults:
		return campaign.KeepStale
	}
	return campaign.RefuseStale
}

// setDeadline sets when the run must have ended, by its config or its batch job.
func (r *Request) setDeadline(cfg *config.Config) {
	r.StopGrace = cfg.StopGrace
	if cfg.Walltime > 0 {
		r.Deadline = r.Started.Add(cfg.Walltime)
	}
	if job, ok := launch.JobEnd(context.Background()); ok && (r.Deadline.IsZero() || job.Before(r.Deadline)) {
		r.Deadline = job
	}
}

// NewRequest returns a request that carries this process's settings.
func NewRequest() Request {
	r := Request{Started: time.Now()}
	r.Dir, _ = os.Getwd() // without one, only absolute paths work anyway
	r.Overrides.Env = launch.Environ("FARM_", "PG")
	return r
}

// AddOverrides adds the flags that every command with a config takes.
func (r *Request) AddOverrides(set *pflag.FlagSet) {
	set.StringVar(&r.Overrides.Store, "store", "", "the store: a PostgreSQL `URL` or keyword string, or sqlite:PATH")
	set.StringArrayVar(&r.Overrides.Set, "set", nil, "override a setting or a parameter, as `KEY=VALUE`; may be repeated")
}

// Flags are the run flags of farmrun and of every program.
type Flags struct {
	Request
	Ranks        int
	Launcher     string
	LauncherArgs []string
	JSON, Quiet  bool

	// AfterRun, if set, may write to stdout before the summary does. Its error makes the exit code 1.
	AfterRun func(code int, stdout io.Writer) error
}

// Add adds the run flags to a set.
func (f *Flags) Add(set *pflag.FlagSet) {
	set.SortFlags = false
	set.IntVarP(&f.Ranks, "np", "n", 0, "`N` ranks, the master included; also -np (default: fill the allocation or this host)")
	f.AddOverrides(set)
	set.StringVar(&f.Stage, "stage", "", "run only the stage with this `NAME`, and those that it comes from")
	set.BoolVar(&f.Join, "join", false, "work on the campaign beside any other runs that have this flag; needs PostgreSQL")
	set.BoolVar(&f.RetryFailed, "retry-failed", false, "run the tasks that have failed again")
	set.BoolVar(&f.KeepResults, "keep-results", false, "keep stored results although the code, seed, command or parameters changed")
	set.BoolVar(&f.RerunStale, "rerun-stale", false, "move such results to the table NAME_stale, and run their tasks again")
	set.Int64Var(&f.Limit, "limit", 0, "run at most `N` tasks, as a pilot")
	set.StringVar(&f.Launcher, "launcher", "", "the MPI launcher's `PROGRAM`, or local for no MPI (default: search)")
	set.BoolVar(&f.JSON, "json", false, "end stdout with a summary in JSON")
	set.BoolVarP(&f.Quiet, "quiet", "q", false, "print only what went wrong")
}

// Finish takes the arguments that are left after parsing, and checks the whole.
func (f *Flags) Finish(set *pflag.FlagSet) error {
	args, err := f.Operands(set)
	switch {
	case len(args) == 0:
		return errors.New("name a config file, as in `-np 8 config.yaml`; --help lists the flags")
	case len(args) > 1:
		return fmt.Errorf("one config file is expected, and %q is a second; flags for the launcher go after --", config.RedactStore(args[1]))
	}
	f.Config = args[0]
	return err
}

// Operands checks the flags, takes the launcher's arguments, and returns the others.
func (f *Flags) Operands(set *pflag.FlagSet) (args []string, err error) {
	args = set.Args()
	if dash := set.ArgsLenAtDash(); dash >= 0 {
		args, f.LauncherArgs = args[:dash], args[dash:]
	}
	switch {
	case f.KeepResults && f.RerunStale:
		err = errors.New("--keep-results and --rerun-stale contradict each other; choose one")
	case set.Changed("np") && (f.Ranks < 1 || f.Ranks > maxRanks):
		err = fmt.Errorf("-np is %d, and must be from 1 to %d", f.Ranks, maxRanks)
	case set.Changed("limit") && f.Limit < 1:
		err = fmt.Errorf("--limit is %d, and must be at least 1", f.Limit)
	}
	return args, err
}

const maxRanks = 1 << 20

// Arguments returns the command line for pflag, which would read MPI's -np as -n p. It also
// blanks the passwords in the original, which is the memory that ps shows.
var Arguments = sync.OnceValue(func() []string {
	args := make([]string, len(os.Args)-1)
	for i, arg := range os.Args[1:] {
		args[i] = strings.Clone(arg)
		if !slices.Contains(args[:i], "--") && (arg == "-np" || strings.HasPrefix(arg, "-np=")) {
			args[i] = "-" + arg
		}
		if public := withoutPassword(args[i]); public != args[i] && isOriginal(i+1) {
			shown := unsafe.Slice(unsafe.StringData(arg), len(arg))
			copy(shown, public+strings.Repeat(" ", len(arg)))
		}
	}
	return args
})

// original is the command line before main could replace a part with a constant, which
// must not be written to.
var originalArgs = slices.Clone(os.Args)

func isOriginal(i int) bool {
	return i < len(originalArgs) && unsafe.StringData(originalArgs[i]) == unsafe.StringData(os.Args[i])
}

func withoutPassword(arg string) string {
	if !strings.Contains(arg, "password") && !strings.Contains(arg, "://") {
		return arg
	}
	for _, prefix := range []string{"--store=", "--set=store=", "store="} {
		if rest, ok := strings.CutPrefix(arg, prefix); ok {
			return prefix + config.RedactStore(rest)
		}
	}
	return config.RedactStore(arg)
}

// FlagError adds a suggestion to pflag's error for an unknown flag.
func FlagError(set *pflag.FlagSet, err error) error {
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok {
		return err
	}
	var names []string
	set.VisitAll(func(f *pflag.Flag) { names = append(names, "--"+f.Name) })
	typed := unknown.GetSpecifiedName()
	if group := unknown.GetSpecifiedShortnames(); group != "" {
		typed, _, _ = strings.Cut(group, "=")
		err = fmt.Errorf("unknown flag: -%s", typed)
	}
	if hint := event.DidYouMean("--"+typed, names); hint != "" {
		return fmt.Errorf("%w%s", err, hint)
	}
	return fmt.Errorf("%w; --help lists the flags", err)
}
