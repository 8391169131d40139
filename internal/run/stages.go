package run

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/farmrun/farmrun/internal/campaign"
	"github.com/farmrun/farmrun/internal/config"
	"github.com/farmrun/farmrun/internal/event"
)

// A sequence takes one call through a campaign's stages, and sums their outcomes up. A campaign
// without stages is a sequence of one. It has no clock, goroutine or I/O.
type sequence struct {
	asked     Request
	stages    []*config.Config
	checked   []event.Outcome // of each stage
	ended     []event.Outcome // of the first ones
	firstPass []event.Outcome // of all stages, once a joined call goes through them again
	stop      string          // why no further stage may start
}

// newSequence leaves out the stages that the request's own does not come from.
func newSequence(cfg *config.Config, asked Request) (*sequence, error) {
	q := &sequence{asked: asked, stages: cfg.Parts()}
	if asked.Stage == "" {
		return q, nil
	}
	last, err := cfg.FindStage(asked.Stage)
	if err != nil {
		return nil, err
	}
	q.stages = slices.DeleteFunc(slices.Clone(q.stages), func(s *config.Config) bool { return s != last && !last.ComesFrom(s) })
	return q, nil
}

func (q *sequence) staged() bool { return q.stages[0].Stage != "" }

// request keeps --rerun-stale to the stage that the user has named, if any.
func (q *sequence) request(stage *config.Config) Request {
	r := q.asked
	r.RerunStale = r.RerunStale && (r.Stage == "" || r.Stage == stage.Stage)
	r.Stage, r.StopGrace = stage.Stage, stage.StopGrace
	return r
}

// check has every stage checked, in order, until one is refused.
func (q *sequence) check(check func(*config.Config, Request) event.Outcome) event.Outcome {
	var checked []event.Outcome
	digests := map[string]string{}
	for _, stage := range q.stages {
		r := q.request(stage)
		if up := slices.Index(q.stages, stage.Upstream); up >= 0 {
			r.UpstreamResults = checked[up].Results
		}
		o := check(stage, r)
		if o.Code != event.ExitDone {
			return o
		}
		checked = append(checked, o)
		digests[stage.Stage] = o.Digest
	}
	for _, o := range checked {
		if err := campaign.CheckStages(q.stages[0], digests, o.Live); err != nil {
			return event.Refusal(err)
		}
	}
	q.checked = checked
	if q.asked.Join && q.staged() {
		q.asked.Digests = digests
	}
	return event.Outcome{}
}

// next returns the stage that is to run, and what it is asked for.
func (q *sequence) next() (*config.Config, Request) {
	stage := q.stages[len(q.ended)]
	r := q.request(stage)
	if len(q.ended) == 0 && q.firstPass == nil { // the code of a later one may have been edited since its check
		r.Imports, r.Checked = q.checked[0].Imports, true
	}
	r.takeFromLimit(q.ran())
	if q.firstPass != nil {
		r.RerunStale, r.KeepResults = false, false
	}
	return stage, r
}

// surelyHasTasks reports whether the next stage is worth its ranks without a look at what is left.
func (q *sequence) surelyHasTasks() bool {
	at := len(q.ended)
	up := slices.Index(q.stages, q.stages[at].Upstream)
	if q.firstPass != nil {
		return false
	} else if up < 0 {
		return !q.staged() || q.checked[at].Limited
	}
	upstream := q.ended[up]
	return upstream.Done == upstream.Total && (upstream.Ran > 0 || q.checked[at].Limited)
}

func (q *sequence) ran() (tasks int64) {
	for _, o := range slices.Concat(q.firstPass, q.ended) {
		tasks += o.Ran
	}
	return tasks
}

// stageEnded returns what is to be shown of a stage at once. Why the call ends is left to its outcome.
func (q *sequence) stageEnded(o event.Outcome) (shown event.Outcome) {
	again := q.firstPass != nil && q.firstPass[len(q.ended)].Code == o.Code && o.Ran == 0
	q.ended = append(q.ended, o)
	q.stop = cmp.Or(q.stop, o.Stop)
	// Others may have finished the stages that this call left to them, and then none of them has the last word.
	if len(q.ended) == len(q.stages) && q.firstPass == nil && q.stop == "" && o.Code <= event.ExitFailed && q.any(event.ExitShared) {
		q.firstPass, q.ended = q.ended, nil
	}
	if again {
		return event.Outcome{}
	} else if o.Code > event.ExitFailed {
		o.Message = ""
	}
	return o
}

func (q *sequence) any(code int) bool {
	return slices.ContainsFunc(q.ended, func(o event.Outcome) bool { return o.Code == code })
}

// goesOn reports whether later stages may run after this outcome. Failed tasks, and those that other runs hold, keep only their own dependents waiting.
func goesOn(o event.Outcome) bool { return o.Code <= event.ExitFailed || o.Code == event.ExitShared }

// more reports whether another stage is to run.
func (q *sequence) more() bool {
	n := len(q.ended)
	return n < len(q.stages) && q.stop == "" && (n == 0 || goesOn(q.ended[n-1]))
}

// outcome sums the call up.
func (q *sequence) outcome() event.Outcome {
	if len(q.ended) == 0 {
		q.ended, q.firstPass = q.firstPass, nil
	}
	last := q.ended[len(q.ended)-1]
	if !q.staged() || len(q.checked) < len(q.stages) {
		return last
	}
	o := q.sum()
	switch {
	case last.Limited:
		o.Code, o.Message = last.Code, event.AtLimit(o.Ran).Message
	case last.NoneFinished && o.Ran > 0:
		o.Code, o.Message = event.ExitStopped, "stopped, as the walltime is near"+goOn
	case last.Code == event.ExitRefused && o.Ran > 0: // "nothing ran" would be untrue
		o.Code, o.Message = event.ExitGaveUp, last.Message
	case !goesOn(last):
		o.Code, o.Message, o.Relaunch = last.Code, last.Message, last.Relaunch
	case len(q.ended) < len(q.stages) && q.stop != "":
		o.Code, o.Message = event.ExitStopped, q.stop+goOn
	case len(q.ended) < len(q.stages):
		o.Code, o.Message = event.ExitGaveUp, "not all ranks are left for the next stage"+goOn
	case q.any(event.ExitShared):
		o.Code, o.Message = event.ExitShared, "other live runs hold what is left, or the tasks that it comes from"
	case o.Blocked > 0 && o.Failed == 0:
		o.Code, o.Message = event.ExitStopped, "results of an earlier stage were removed during this call"+goOn
	case o.Blocked > 0:
		o.Code, o.Message = event.ExitFailed, fmt.Sprintf("%s failed, and %s blocked by that; --retry-failed runs both",
			event.Count(o.Failed, "task"), event.Number(o.Blocked))
	case q.any(event.ExitFailed):
		o.Code, o.Message = event.ExitFailed, "all stages have run, and not without failures; see above"
	}
	if left := q.stages[len(q.ended):]; len(left) > 0 && o.Code != event.ExitRefused {
		o.Message = strings.TrimSpace(o.Message) + "\nNot begun: " + event.List(left, 10, func(s *config.Config) string { return s.Stage })
	}
	return o
}

// sum goes by its check for a stage that was not opened.
func (q *sequence) sum() (sum event.Outcome) {
	for i, stage := range q.stages {
		s := q.checked[i].Summary
		if i < len(q.ended) && q.ended[i].Transport != "" {
			s = q.ended[i].Summary
		}
		if q.firstPass != nil {
			first := q.firstPass[i]
			s.Ran, s.Seconds, s.Workers, s.Transport = s.Ran+first.Ran, s.Seconds+first.Seconds, max(s.Workers, first.Workers), first.Transport
		}
		sum.Stages = append(sum.Stages, event.StageSummary{Stage: stage.Stage, Summary: s})
		sum.Total += s.Total
		sum.Done += s.Done
		sum.Failed += s.Failed
		sum.Blocked += s.Blocked
		sum.Ran += s.Ran
		sum.Seconds += s.Seconds
		sum.Workers, sum.Relays = max(sum.Workers, s.Workers), max(sum.Relays, s.Relays)
		if s.Ran > 0 || sum.Transport == "" {
			sum.Transport = s.Transport
		}
	}
	return sum
}
