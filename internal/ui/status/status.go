// Package status tells from the store alone how far a campaign has got.
package status

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/farmrun/farmrun/internal/config"
	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/sweep"
	"github.com/farmrun/farmrun/internal/ui/console"
)

const (
	causesShown = 5
	tasksListed = 10
	tasksShown  = 3 // in the text
)

// A Status is the output of `farmrun status --json`. Scripts depend on its keys.
type Status struct {
	Name     string `json:"name"`
	Stage    string `json:"stage,omitempty"`
	Store    string `json:"store"`
	Total    int64  `json:"total"`
	Done     int64  `json:"done"`
	Failed   int64  `json:"failed"`
	Left     int64  `json:"left"`
	Stale    int64  `json:"stale"`
	Try      string `json:"-"` // as console.Causes takes it
	WhyStale string `json:"-"` // counts them too
	Outside  int64  `json:"outside"`
	// FailedOutside counts the failures outside the sweep, as Outside does the results.
	FailedOutside int64 `json:"failed_outside"`
	Running       bool  `json:"running"`
	// Rate is in tasks a second: the live run's of late, else the last run's on average.
	Rate        float64   `json:"rate"`
	SecondsLeft float64   `json:"seconds_left"` // at that rate; 0 where it cannot be known
	Run         *Run      `json:"run"`          // the live one, else the last; nil before the first
	Runs        []Run     `json:"runs"`         // the live ones
	Failures    []Cause   `json:"failures"`
	Blocked     int64     `json:"blocked"`
	Stages      []*Status `json:"stages,omitempty"`
	// RunningTasks are those that have been running longest, in that order.
	RunningTasks []RunningTask `json:"running_tasks"`
	Best         *Best         `json:"best"` // nil with no objective, or no value of it
	NoBest       string        `json:"-"`    // why an objective has none, although there are results

	// Uncounted is the stages whose tasks are unknown, since they have not run and there is no config.
	Uncounted int64 `json:"uncounted_stages,omitempty"`

	causes   []event.Cause
	recorded bool // Blocked is as the last run found it
}

// A Run tells where and when a campaign ran.
type Run struct {
	Number  int64     `json:"number"`
	Host    string    `json:"host"`
	PID     int       `json:"pid"`
	User    string    `json:"user"`
	Job     string    `json:"job"`
	Workers int       `json:"workers"`
	Started time.Time `json:"started"`
	Seen    time.Time `json:"seen"`
	Outcome string    `json:"outcome"`
	Rate    float64   `json:"rate"`
}

// A RunningTask is one that a slot was working on when its run last wrote to the store.
type RunningTask struct {
	Stage    string          `json:"stage,omitempty"`
	Function string          `json:"function,omitempty"` // of a driver
	Params   json.RawMessage `json:"params"`
	Host     string          `json:"host"`
	Rank     int             `json:"rank"`
	Run      int64           `json:"run"`
	Seconds  float64         `json:"seconds"`
	fields   store.Fields
}

// Describe names the task by its stage or function, and its parameters.
func (t *RunningTask) Describe() string { return Describe(t.Stage+t.Function, t.fields) }

// Describe names a task. of is its stage or its driver's function, or "".
func Describe(of string, params store.Fields) string {
	text := cmp.Or(params.String(), "(no parameters)")
	if of != "" {
		return of + ": " + text
	}
	return text
}

func longest(tasks []RunningTask) []RunningTask {
	slices.SortStableFunc(tasks, func(a, b RunningTask) int { return cmp.Compare(b.Seconds, a.Seconds) })
	return tasks[:min(len(tasks), tasksListed)]
}

// A Cause is a group of failures.
type Cause struct {
	Count int64  `json:"count"`
	Kind  string `json:"kind"`
	Error string `json:"error"`
}

// Read returns the status. A campaign that has not run has all its tasks left.
func Read(ctx context.Context, cfg *config.Config, st store.Store) (*Status, error) {
	s := &Status{Name: cfg.Name, Stage: cfg.Stage, Store: st.String(), Runs: []Run{}, Failures: []Cause{}, RunningTasks: []RunningTask{}}
	view, hasView := st.(store.View)
	if hasView {
		var err error
		s.Blocked, err = view.Blocked(ctx)
		if err != nil {
			return nil, err
		}
	}
	campaign, err := st.Campaign(ctx)
	if errors.Is(err, store.ErrNoCampaign) && cfg.Stage != "" && cfg.Path == "" {
		s.Uncounted = 1
		return s, nil
	} else if errors.Is(err, store.ErrNoCampaign) {
		tasks, err := sweep.New(cfg)
		if err != nil {
			return nil, err
		}
		s.setTotal(tasks.Len())
		return s, tasks.Close()
	} else if err != nil {
		return nil, err
	}
	counts, err := st.Count(ctx)
	if err != nil {
		return nil, err
	}
	s.Done, s.Failed, s.Outside, s.FailedOutside = counts.Done, counts.Failed, counts.Outside, counts.FailedOutside
	s.setTotal(campaign.Total)
	s.Running = campaign.Running != nil
	s.Stale, s.WhyStale, err = Stale(ctx, st)
	if err != nil {
		return nil, err
	}
	if s.Failed > 0 {
		s.causes, err = st.Causes(ctx, causesShown)
		if err != nil {
			return nil, err
		}
	}
	cfg.ShowFolders(s.causes)
	for _, c := range s.causes {
		s.Failures = append(s.Failures, Cause{c.Count, string(c.Failure.Kind), c.Failure.Error})
	}
	if cfg.Objective.Column != "" && s.Done > 0 {
		s.Best, s.NoBest, err = findBest(ctx, cfg, st, campaign)
		if err != nil {
			return nil, err
		}
	}
	runs := campaign.Live
	if !s.Running {
		runs, err = st.Runs(ctx)
		runs = runs[max(0, len(runs)-1):]
	}
	for i := range runs {
		if !hasView {
			s.Blocked, s.recorded = runs[i].Progress.Blocked, true
		}
		s.addRun(&runs[i])
	}
	s.RunningTasks = longest(s.RunningTasks)
	return s, err
}

// setTotal allows for a driver, whose total is known only at its end.
func (s *Status) setTotal(total int64) {
	s.Total = max(s.Total, total, s.Done+s.Failed)
	s.Left = max(0, s.Total-s.Done-s.Failed-s.Blocked)
}

func (s *Status) addRun(r *store.Run) {
	s.Run = &Run{r.Number, r.Host, r.PID, r.User, r.Job, r.Workers, r.Started, r.Seen, r.Outcome, r.Progress.Rate}
	s.setTotal(r.Progress.Submitted)
	if p := r.Progress; (!s.Running || p.Rate == 0) && p.Seconds > 0 {
		s.Run.Rate = float64(p.Ran) / p.Seconds
	}
	s.Rate += s.Run.Rate
	if s.Rate > 0 {
		s.SecondsLeft = float64(s.Left) / s.Rate
	}
	if s.Running {
		s.Run.Outcome = "running"
		s.Runs = append(s.Runs, *s.Run)
		for _, t := range r.Progress.Tasks {
			s.RunningTasks = append(s.RunningTasks, RunningTask{s.Stage, t.Function, t.Params.Object(), t.Host, t.Rank, r.Number, t.Seconds, t.Params})
		}
	} else if r.Ended.IsZero() {
		s.Run.Outcome = "killed"
	}
}

const timeLayout = "Jan 2 15:04"

func (r *Run) where() string {
	text := fmt.Sprintf("on %s with %s", r.Host, event.Count(r.Workers, "worker"))
	if r.Job != "" {
		text += " in job " + r.Job
	}
	return text
}

// Describe says where a live run is, and since when.
func (r *Run) Describe() string {
	return fmt.Sprintf("%s since %s (pid %d)", r.where(), r.Started.Local().Format(timeLayout), r.PID)
}

// State says in one sentence whether the campaign runs, and where.
func (s *Status) State() string {
	r := s.Run
	switch {
	case r == nil:
		return "has not run yet"
	case len(s.Runs) > 1:
		return "running in " + event.Count(len(s.Runs), "joined run")
	case s.Running:
		return "running " + r.Describe()
	}
	return fmt.Sprintf("not running; run %d %s ended %s: %s", r.Number, r.where(), r.Seen.Local().Format(timeLayout), r.Outcome)
}

// Stale counts the stale results, and says why they are so and what to do.
func Stale(ctx context.Context, st store.Store) (count int64, text string, err error) {
	if view, ok := st.(store.View); ok {
		count, text, err = view.Stale(ctx)
	}
	if count == 0 {
		return 0, "", err
	}
	return count, fmt.Sprintf("%s, since %s", event.Count(count, "stale result"), text), err
}

// LeftOut counts the stored rows outside the sweep, and says how to get them.
func (s *Status) LeftOut() []string { return Outside(s.Outside, s.FailedOutside) }

// Outside has a phrase for each of these counts of rows outside the sweep that is not zero.
func Outside(results, failures int64) (texts []string) {
	if results > 0 {
		texts = append(texts, event.Count(results, "result")+" outside the sweep, which `farmrun export --all` adds")
	}
	if failures > 0 {
		texts = append(texts, event.Count(failures, "failure")+" outside the sweep, which `farmrun export --failed --all` adds")
	}
	return texts
}

func (s *Status) tasks() string {
	text := fmt.Sprintf("%s in all, %s done, %s failed, ", event.Number(s.Total), event.Number(s.Done), event.Number(s.Failed))
	if s.Blocked > 0 {
		text += event.Number(s.Blocked) + " blocked, "
	}
	text += event.Number(s.Left) + " left"
	if s.Uncounted > 0 && s.Stages == nil {
		return "only the config can tell"
	} else if s.Uncounted > 0 {
		text += "; and those of " + event.Count(s.Uncounted, "stage") + " not yet run"
	}
	return text
}

// String returns the status for a person.
func (s *Status) String() string {
	if s.Stages == nil {
		return s.text(s.Name, "store: "+s.Store+"\n")
	}
	text := console.Printable(fmt.Sprintf("%s: %s\ntasks: %s\nstore: %s\n", s.Name, event.Count(len(s.Stages), "stage"), s.tasks(), s.Store))
	for _, stage := range s.Stages {
		if s.Try != "" {
			stage.Try = s.Try + " --stage " + stage.Stage
		}
		text += "\n" + stage.text("stage "+stage.Stage, "")
	}
	return text
}

func (s *Status) text(title, storeLine string) string {
	var b strings.Builder
	fmt.Fprintf(&b, "%s: %s\ntasks: %s\n", title, s.State(), s.tasks())
	if s.Rate > 0 && s.Left > 0 {
		fmt.Fprintf(&b, "rate:  %s, at which the rest takes %s\n", console.Rate(s.Rate), event.Duration(event.Seconds(s.SecondsLeft)))
	} else if s.Rate > 0 {
		fmt.Fprintf(&b, "rate:  %s\n", console.Rate(s.Rate))
	}
	for _, r := range s.Runs {
		if len(s.Runs) > 1 {
			fmt.Fprintf(&b, "run %d: %s, at %s\n", r.Number, r.Describe(), console.Rate(r.Rate))
		}
	}
	for i, t := range s.RunningTasks[:min(len(s.RunningTasks), tasksShown)] {
		label := "busy:"
		if i > 0 {
			label = ""
		}
		fmt.Fprintf(&b, "%-6s %s, for %s on %s\n", label, console.Brief(Describe(t.Function, t.fields)), event.Duration(event.Seconds(t.Seconds)), t.Host)
	}
	if s.Best != nil {
		fmt.Fprintf(&b, "best:  %s\n", console.Brief(s.Best.String()))
	} else if s.NoBest != "" {
		fmt.Fprintf(&b, "best:  none, since %s\n", s.NoBest)
	}
	if s.Stale > 0 {
		fmt.Fprintf(&b, "stale: %s\n", s.WhyStale)
	}
	b.WriteString(storeLine)
	for _, text := range s.LeftOut() {
		fmt.Fprintf(&b, "       also holds %s\n", text)
	}
	return console.Printable(b.String()) + console.Causes(s.causes, s.Try)
}
