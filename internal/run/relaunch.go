package run

import (
	"cmp"
	"fmt"
	"time"

	"github.com/farmrun/farmrun/internal/clock"
	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/master"
)

// maxWithoutProgress is how many jobs in a row may die with no task finished.
const maxWithoutProgress = 3

const goOn = "; run the same command again to go on"

// A jobResult is what is known of a job that has ended.
type jobResult struct {
	outcome    *event.Outcome // nil if rank 0 died before it sent one
	progress   event.Summary  // as last reported
	run        int64          // the run's number in the store; 0 if it got none
	reported   bool           // rank 0 sent anything at all
	atWalltime bool           // the supervisor ended it, as the walltime was up
	cause      string         // how it ended, for messages
}

// relaunchRules decide whether a job is followed by another, and sum the jobs up into one
// outcome. They have no clock, goroutine or I/O.
type relaunchRules struct {
	relaunches      int64
	firstRun        int64
	withoutProgress int  // jobs in a row
	advanced        bool // a checkpoint, in any job
	totals          totals
}

// A decision ends the run with its outcome, or has the job launched again.
type decision struct {
	outcome  event.Outcome // on a relaunch, its Message is the notice
	relaunch bool
	pause    time.Duration // before the relaunch
}

// jobEnded decides what follows a job. stop is nil unless the run was told to stop.
func (r *relaunchRules) jobEnded(job jobResult, stop *master.StopRequest) decision {
	o := event.Outcome{Summary: job.progress, Message: "the job died (" + job.cause + ")", Relaunch: true}
	if job.outcome != nil {
		o = *job.outcome
	}
	r.firstRun = cmp.Or(r.firstRun, job.run)
	r.withoutProgress++
	progressed := r.totals.add(&o)
	r.advanced = r.advanced || o.Advanced
	if progressed || o.Advanced {
		r.withoutProgress = 0
	}
	first := r.relaunches == 0
	switch {
	case o.NoneFinished && (o.Ran > 0 || r.advanced): // an earlier job did get on
		o.Code, o.Message = event.ExitStopped, "stopped, as the walltime is near"+goOn
	case !o.Relaunch && (first || o.Code != event.ExitRefused): // after a relaunch, "nothing ran" would be untrue
	case stop != nil && job.atWalltime && o.Ran == 0 && !r.advanced:
		o.Code, o.Message, o.NoneFinished = event.ExitGaveUp, event.NothingFinished, true
	case stop != nil:
		o.Code, o.Message = event.ExitStopped, stop.Reason+goOn
	case first && !job.reported:
		o = event.Refusal(fmt.Errorf("the ranks did not start (%s); the launcher's own messages are above, and `farmrun doctor` tests the installation", job.cause))
	case !o.Relaunch || r.withoutProgress >= maxWithoutProgress:
		o.Code, o.Message = event.ExitGaveUp, "gave up, as launching again does not help: "+o.Message
		if job.outcome == nil {
			o.Message += ". Look above for a crash, or for os.Exit or log.Fatal in a sink, or in a driver or a task under `isolation: none`"
		}
	default:
		r.relaunches++
		o.Message += "; launching again to go on from what is stored"
		return decision{outcome: o, relaunch: true, pause: time.Duration(r.withoutProgress) * clock.Heartbeat / 2}
	}
	return decision{outcome: o}
}

// request returns what the next job is asked for, given what the user asked for.
func (r *relaunchRules) request(asked Request) Request {
	asked.Relaunches, asked.FirstRun = r.relaunches, r.firstRun
	if asked.Join && r.firstRun != 0 { // the runs since the first are not all this call's
		asked.FirstRun, asked.RerunStale, asked.KeepResults = 0, false, false
		asked.takeFromLimit(r.totals.Ran)
	}
	return asked
}

// totals sum up the jobs of one call of farmrun.
type totals struct {
	event.Summary
	settledBefore int64 // tasks that had a result or a failure before the first job
	joined        bool
}

// add makes o's summary that of the whole call, and reports whether more tasks are settled.
func (t *totals) add(o *event.Outcome) (progressed bool) {
	if o.Transport == "" { // the job did not get as far as the campaign
		o.Summary = t.Summary
		return false
	}
	settled := o.Done + o.Failed
	if t.Transport == "" { // it is the first that did
		t.settledBefore = settled - o.Ran
	}
	progressed = o.Ran > 0 || settled > max(t.Done+t.Failed, t.settledBefore)
	o.Ran += t.Ran
	if !t.joined {
		o.Ran = max(o.Ran, settled-t.settledBefore) // a job that dies has stored a little more than it last reported
	}
	o.Seconds += t.Seconds
	t.Summary = o.Summary
	return progressed
}
