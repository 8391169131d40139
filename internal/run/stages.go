package run

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/farmrun/farmrun/internal/config"
	"github.com/farmrun/farmrun/internal/event"
)

// A sequence takes one call through a campaign's stages, and sums their outcomes up. A campaign
// without stages is a sequence of one. It has no clock, goroutine or I/O.
type sequence struct {
	asked   Request
	stages  []*config.Config
	checked []event.Outcome // of each stage
	ended   []event.Outcome // of the first ones
	stop    string          // why no further stage may start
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

// check has every stage checked, in order, until one is refused.
func (q *sequence) check(check func(*config.Config, Request) event.Outcome) event.Outcome {
	for _, stage := range q.stages {
		r := q.asked
		r.Stage = stage.Stage
		if up := slices.Index(q.stages, stage.Upstream); up >= 0 {
			r.UpstreamResults = q.checked[up].Results
		}
		o := check(stage, r)
		if o.Code != event.ExitDone {
			return o
		}
		q.checked = append(q.checked, o)
	}
	return event.Outcome{}
}

// next returns the stage that is to run, and what it is asked for.
func (q *sequence) next() (*config.Config, Request) {
	at, r := len(q.ended), q.asked
	stage := q.stages[at]
	r.Stage, r.StopGrace, r.Imports, r.Checked = stage.Stage, stage.StopGrace, q.checked[at].Imports, true
	if r.Limit > 0 {
		r.Limit -= q.ran()
		r.OpenOnly = r.Limit <= 0
	}
	return stage, r
}

// surelyHasTasks reports whether the next stage is worth its ranks without a look at what is left.
func (q *sequence) surelyHasTasks() bool {
	at := len(q.ended)
	up := slices.Index(q.stages, q.stages[at].Upstream)
	if up < 0 {
		return !q.staged() || q.checked[at].Limited
	}
	upstream := q.ended[up]
	return upstream.Done == upstream.Total && (upstream.Ran > 0 || q.checked[at].Limited)
}

func (q *sequence) ran() (tasks int64) {
	for _, o := range q.ended {
		tasks += o.Ran
	}
	return tasks
}

// stageEnded returns what is to be shown of a stage at once. Why the call ends is left to its outcome.
func (q *sequence) stageEnded(o event.Outcome) (shown event.Outcome) {
	q.ended = append(q.ended, o)
	q.stop = cmp.Or(q.stop, o.Stop)
	if o.Code > event.ExitFailed {
		o.Message = ""
	}
	return o
}

// more reports whether another stage is to run. Failed tasks hold up only those that need them.
func (q *sequence) more() bool {
	n := len(q.ended)
	return n < len(q.stages) && q.stop == "" && (n == 0 || q.ended[n-1].Code <= event.ExitFailed)
}

// outcome sums the call up.
func (q *sequence) outcome() event.Outcome {
	last := q.ended[len(q.ended)-1]
	if !q.staged() || len(q.checked) < len(q.stages) {
		return last
	}
	o := q.sum()
	failed := slices.ContainsFunc(q.ended, func(o event.Outcome) bool { return o.Code == event.ExitFailed })
	switch {
	case last.Limited:
		o.Code, o.Message = last.Code, event.AtLimit(o.Ran).Message
	case last.NoneFinished && o.Ran > 0:
		o.Code, o.Message = event.ExitStopped, "stopped, as the walltime is near"+goOn
	case last.Code == event.ExitRefused && o.Ran > 0: // "nothing ran" would be untrue
		o.Code, o.Message = event.ExitGaveUp, last.Message
	case last.Code > event.ExitFailed:
		o.Code, o.Message, o.Relaunch = last.Code, last.Message, last.Relaunch
	case len(q.ended) < len(q.stages) && q.stop != "":
		o.Code, o.Message = event.ExitStopped, q.stop+goOn
	case len(q.ended) < len(q.stages):
		o.Code, o.Message = event.ExitGaveUp, "not all ranks are left for the next stage"+goOn
	case o.Blocked > 0:
		o.Code, o.Message = event.ExitFailed, fmt.Sprintf("%s failed, and %s blocked by that; --retry-failed runs both",
			event.Count(o.Failed, "task"), event.Number(o.Blocked))
	case failed:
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
