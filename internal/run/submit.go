package run

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/farmrun/farmrun/internal/campaign"
	"github.com/farmrun/farmrun/internal/config"
	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/run/launch"
)

// A SubmitRequest asks for Slurm jobs that each join a campaign with these run flags.
type SubmitRequest struct {
	Flags
	Jobs        int
	SbatchFlags []string
	Print       bool // only show the script
}

// Submit is `farmrun submit`, and returns the exit code.
func Submit(ctx context.Context, r *SubmitRequest) int {
	err := r.checkCall()
	if err != nil {
		return Refuse(err)
	}
	r.Join = true
	r.Thorough = true
	cfg, err := r.Load()
	if err != nil {
		return Refuse(err)
	}
	s := newSupervisor(false)
	q, err := s.checkAll(cfg, r.Request, true)
	if err != nil {
		s.console.Outcome(event.Refusal(err))
		return event.ExitRefused
	}
	for _, o := range q.checked {
		s.console.Notice(o.Message)
	}
	// Only a run can tell what is left of a later stage.
	if o := q.checked[0]; !q.staged() && !o.Limited && !r.Print {
		return nothingToSubmit(o, s.console.Notice)
	}
	array, err := r.jobArray(cfg)
	if err == nil && r.Print {
		_, err = fmt.Print(array.Script())
	} else if err == nil {
		err = array.Submit(ctx)
	}
	if err != nil {
		return Refuse(err)
	}
	return event.ExitDone
}

// checkCall finds the mistakes that need no look at the campaign, whose check may take minutes.
func (r *SubmitRequest) checkCall() error {
	for _, set := range r.Overrides.Set {
		if !setsStore(set) && hasPassword(set) {
			key, _, _ := strings.Cut(set, "=")
			return fmt.Errorf("--set %s holds a password, which would stand in the jobs' script; put it in ~/.pgpass or in the config", withoutPassword(key))
		}
	}
	if slices.ContainsFunc(r.SbatchFlags, hasPassword) {
		return errors.New("a flag for sbatch holds a password, which Slurm would show to others; put it in ~/.pgpass, or export it: the jobs get this environment")
	}
	err := launch.CheckSbatchFlags(r.SbatchFlags)
	if err == nil && r.Launcher != "" {
		_, err = launch.Find(r.Launcher)
	}
	if err == nil && !r.Print {
		err = launch.CheckSbatch()
	}
	return err
}

// adviseOnStale tells the user of farmrun submit, whose check alone is both joined and thorough, where
// to make the choice. A job would apply it to whatever has been edited by the time that it starts.
func (r *Request) adviseOnStale(err error, p *campaign.Plan) error {
	_, stale := errors.AsType[campaign.StaleError](err)
	if !stale || !r.Join || !r.Thorough {
		return err
	}
	return fmt.Errorf("%w\nSubmitted jobs take neither flag. Settle this first, as with `farmrun %s --rerun-stale --limit 1` "+
		"and the same --store and --set, and then submit again", err, p.Top().Operands())
}

func nothingToSubmit(checked event.Outcome, notice func(string)) int {
	if checked.Failed > 0 {
		notice(fmt.Sprintf("no job was submitted: every task was tried, and %s failed; --retry-failed runs those again", event.Number(checked.Failed)))
		return event.ExitFailed
	}
	notice("no job was submitted: every task has a result")
	return event.ExitDone
}

// jobArray passes the run flags on. A store with a password goes through the environment.
func (r *SubmitRequest) jobArray(cfg *config.Config) (*launch.JobArray, error) {
	farmrun, err := launch.LastingExecutable(campaign.StateDir(cfg))
	if err != nil {
		return nil, err
	}
	a := &launch.JobArray{
		Name: cfg.Name, Jobs: r.Jobs, Flags: r.SbatchFlags, Dir: r.Dir,
		Command: []string{farmrun, "--join", cfg.Path}, RetryFailed: r.RetryFailed,
	}
	add := func(flag, value string) {
		if value != "" {
			a.Command = append(a.Command, flag, value)
		}
	}
	storeIsFlag := r.Overrides.Store != "" || slices.ContainsFunc(r.Overrides.Set, setsStore)
	if storeIsFlag && hasPassword(cfg.Store) {
		a.Store = cfg.Store
	} else if storeIsFlag {
		add("--store", cfg.Store)
	}
	for _, set := range r.Overrides.Set {
		if !setsStore(set) {
			add("--set", set)
		}
	}
	add("--stage", r.Stage)
	add("--launcher", r.Launcher)
	if r.Ranks > 0 {
		add("-np", strconv.Itoa(r.Ranks))
	}
	return a, nil
}

func setsStore(set string) bool {
	key, _, _ := strings.Cut(set, "=")
	return strings.TrimSpace(key) == "store"
}

// hasPassword ignores case, so that it finds PGPASSWORD too.
func hasPassword(text string) bool {
	text = strings.ToLower(strings.TrimSpace(text))
	return withoutPassword(text) != text
}
