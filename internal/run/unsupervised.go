package run

import (
	"errors"

	"github.com/farmrun/farmrun/internal/campaign"
	"github.com/farmrun/farmrun/internal/config"
	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/ui/console"
	"github.com/farmrun/farmrun/master"
)

// An unsupervised call is one whose rank 0 does the supervisor's part too. All stages have the same ranks.
type unsupervised struct {
	process *process
	request *Request
	console *console.Console
	ended   func(event.Outcome)

	sequence *sequence // nil without stages
}

// options returns those of the next master. cfg is nil if the config cannot be loaded, which that master then tells.
func (u *unsupervised) options() (o master.Options, cfg *config.Config) {
	if u.sequence != nil {
		stage, request := u.sequence.next()
		return u.forStage(&request), stage
	}
	cfg, err := u.request.Load()
	if err == nil {
		u.request.setDeadline(cfg)
	}
	if err == nil && cfg.Stages != nil {
		u.sequence, _ = newSequence(cfg, *u.request)
	}
	if u.sequence == nil {
		return u.process.masterOptions(u.request, u.console, u.ended), cfg
	}
	request, cfg := *u.request, u.sequence.stages[0]
	request.Stage, request.StopGrace = cfg.Stage, cfg.StopGrace
	o = u.forStage(&request)
	plan := o.Plan
	o.Plan = func() (*campaign.Plan, error) { // checks take time, during which the master must answer its workers
		listener := &onceListener{Listener: u.console}
		checked := u.sequence.check(func(_ *config.Config, r Request) event.Outcome { return checkCampaign(&r, u.process.program, listener) })
		if checked.Code != event.ExitDone {
			return nil, errors.New(checked.Message)
		}
		_, request = u.sequence.next()
		return plan()
	}
	return o, cfg
}

func (u *unsupervised) forStage(request *Request) master.Options {
	q := u.sequence
	o := u.process.masterOptions(request, u.console, func(o event.Outcome) {
		u.console.Try = request.TryLine()
		u.console.Outcome(q.stageEnded(o))
	})
	o.More = func(stop string) bool {
		if stop != "" {
			q.stop = stop
		}
		return q.more()
	}
	return o
}

// finish ends a call with stages, once its last master has.
func (u *unsupervised) finish() {
	if u.sequence != nil {
		u.ended(u.sequence.outcome())
	}
}
