package run

import (
	"strings"
	"testing"

	"github.com/farmrun/farmrun/internal/clock"
	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/master"
)

// died is a job that ended with no outcome, after it had finished ran tasks of done.
func died(done, ran int64) jobResult {
	return jobResult{reported: true, cause: "signal: killed", progress: event.Summary{Transport: "mpi", Done: done, Ran: ran}}
}

func ended(o event.Outcome) jobResult { return jobResult{reported: true, outcome: &o} }

func TestWhichJobEndsTheRun(t *testing.T) {
	type jobs = []jobResult
	sigterm := &master.StopRequest{Reason: "stopped by SIGTERM"}
	refused := ended(event.Outcome{Code: event.ExitRefused, Message: "no store"})
	lostRank := ended(event.Outcome{Code: event.ExitStopped, Message: "a rank died", Relaunch: true})
	noneFinished := ended(event.Outcome{Code: event.ExitGaveUp, Message: "in any words", NoneFinished: true})
	cutOff := jobResult{reported: true, atWalltime: true}
	for name, c := range map[string]struct {
		jobs jobs                // all but the last are followed by another
		stop *master.StopRequest // during the last
		code int
		text string
	}{
		"an outcome stands":                      {jobs{ended(event.Outcome{Code: event.ExitFailed, Message: "2 failed"})}, sigterm, 1, "2 failed"},
		"a first refusal stands":                 {jobs{refused}, nil, 2, "no store"},
		"a refusal after tasks ran":              {jobs{died(1, 1), refused}, nil, 69, "does not help: no store"},
		"ranks that never start":                 {jobs{{cause: "exit status 1"}}, nil, 2, "did not start (exit status 1)"},
		"ranks that do not start again":          {jobs{died(1, 1), {}, ended(event.Outcome{})}, nil, 0, ""},
		"three deaths with no progress":          {jobs{died(4, 0), died(4, 0), died(4, 0)}, nil, 69, "(signal: killed). Look above"},
		"progress starts the count again":        {jobs{died(0, 0), died(0, 0), died(1, 1), lostRank, lostRank, lostRank}, nil, 69, "help: a rank died"},
		"a death during a stop":                  {jobs{died(1, 1)}, sigterm, 75, "stopped by SIGTERM; run the same"},
		"a walltime with nothing finished":       {jobs{noneFinished}, nil, 69, "in any words"},
		"a walltime after an earlier job's work": {jobs{died(1, 1), noneFinished}, nil, 75, "walltime is near"},
		"cut off with nothing finished":          {jobs{cutOff}, sigterm, 69, event.NothingFinished},
		"cut off after an earlier job's work":    {jobs{died(1, 1), cutOff}, sigterm, 75, "run the same"},
	} {
		var rules relaunchRules
		last := len(c.jobs) - 1
		for i, job := range c.jobs[:last] {
			if d := rules.jobEnded(job, nil); !d.relaunch || !strings.Contains(d.outcome.Message, "launching again to go on") {
				t.Errorf("%s: job %d gave %+v", name, i+1, d)
			}
		}
		if d := rules.jobEnded(c.jobs[last], c.stop); d.relaunch || d.outcome.Code != c.code || !strings.Contains(d.outcome.Message, c.text) {
			t.Errorf("%s: got %+v, want code %d and %q", name, d, c.code, c.text)
		}
	}
}

func TestNextJobGoesOnFromTheEarlierOnes(t *testing.T) {
	var rules relaunchRules
	first, second := died(14, 4), died(14, 0)
	first.run, second.run = 7, 8
	if pause := rules.jobEnded(first, nil).pause; pause != 0 {
		t.Errorf("a pause of %v after progress", pause)
	}
	if pause := rules.jobEnded(second, nil).pause; pause != clock.Heartbeat/2 {
		t.Errorf("a pause of %v after none", pause)
	}
	if r := rules.request(Request{Limit: 10}); r.Limit != 10 || r.Relaunches != 2 || r.FirstRun != 7 {
		t.Errorf("the next request is %+v", r)
	}
}

func TestSummaryCoversEveryLaunchOfACall(t *testing.T) {
	var sum totals
	for i, c := range []struct {
		reported   event.Summary
		ran        int64
		progressed bool
	}{
		{event.Summary{Transport: "mpi", Done: 15, Ran: 5}, 5, true},
		{event.Summary{}, 5, false},                           // died while starting
		{event.Summary{Transport: "mpi", Done: 17}, 7, true},  // finds two more than the first reported
		{event.Summary{Transport: "mpi", Done: 17}, 7, false}, // finishes nothing
		{event.Summary{Transport: "mpi", Done: 19, Failed: 1, Ran: 3}, 10, true},
	} {
		o := event.Outcome{Summary: c.reported}
		if progressed := sum.add(&o); progressed != c.progressed || o.Ran != c.ran {
			t.Errorf("launch %d: ran %d, progressed %v; want %d, %v", i+1, o.Ran, progressed, c.ran, c.progressed)
		}
	}
}
