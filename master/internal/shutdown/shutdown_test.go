package shutdown

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/farmrun/farmrun/internal/event"
)

var (
	start    = time.Unix(1e9, 0)
	bySignal = Cause{Code: event.ExitStopped, Reason: "stopped by SIGTERM"}
	lostRank = Cause{Code: event.ExitGaveUp, Reason: "no worker is left", Relaunch: true}
)

type request struct {
	cause   Cause
	urgency Urgency
}

// transcript turns a shutdown in tenths of a second, and tells when each of its steps came.
func transcript(walltime time.Duration, requests map[time.Duration]request) (string, *Shutdown) {
	cfg := Config{Started: start, Grace: 10 * time.Second, Kill: 2 * time.Second}
	if walltime > 0 {
		cfg.Deadline = start.Add(walltime)
	}
	s, givenUp := New(cfg), false
	var lines []string
	for age := time.Duration(0); age < time.Hour; age += 100 * time.Millisecond {
		now := start.Add(age)
		var effects []Effect
		if r, ok := requests[age]; ok {
			effects = s.Stop(now, r.cause, r.urgency)
		}
		for _, e := range append(effects, s.Step(now)...) {
			lines = append(lines, fmt.Sprintf("%v %s(%v)", age, [...]string{"drain", "halt", "spool"}[e.Kind], e.Within.Round(time.Millisecond)))
		}
		if s.GivenUp(now) && !givenUp {
			givenUp = true
			lines = append(lines, fmt.Sprint(age, " leave"))
		}
		if s.Overdue(now) {
			lines = append(lines, fmt.Sprint(age, " exit"))
			break
		}
	}
	return strings.Join(lines, ", "), s
}

func TestStepsComeInOrderAndInTime(t *testing.T) {
	for name, c := range map[string]struct {
		walltime time.Duration
		requests map[time.Duration]request
		want     string
	}{
		"nothing": {},
		"a signal": {0, map[time.Duration]request{0: {bySignal, Graceful}},
			"0s drain(10s), 10s halt(2s), 15.1s leave, 20s spool(0s), 25.1s exit"},
		"a second signal does not put it off": {0, map[time.Duration]request{0: {bySignal, Graceful}, 5 * time.Second: {bySignal, Graceful}},
			"0s drain(10s), 10s halt(2s), 15.1s leave, 20s spool(0s), 25.1s exit"},
		"a second Ctrl-C": {0, map[time.Duration]request{0: {bySignal, Graceful}, time.Second: {bySignal, Immediate}},
			"0s drain(10s), 1s halt(167ms), 1.4s leave, 1.7s spool(0s), 2.1s exit"},
		"lost ranks": {0, map[time.Duration]request{0: {lostRank, WorkersLost}},
			"0s drain(0s), 0s halt(2s), 0s leave, 10s spool(0s), 15.1s exit"},
		"the walltime": {10 * time.Minute, nil,
			"9m0s drain(24s), 9m24s halt(2s), 9m32.1s leave, 9m40s spool(0s), 9m48.1s exit"},
	} {
		if got, _ := transcript(c.walltime, c.requests); got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", name, got, c.want)
		}
	}
}

func TestRankLostDuringAStopIsNoReasonToLaunchAgain(t *testing.T) {
	_, s := transcript(0, map[time.Duration]request{0: {bySignal, Graceful}, time.Second: {lostRank, WorkersLost}})
	if o := (Ending{Cause: s.Cause(), Unfinished: true}).Outcome(); o.Relaunch || o.Code != event.ExitStopped {
		t.Errorf("the outcome is %+v", o)
	}
}

func TestExitCodeSaysWhatIsLeft(t *testing.T) {
	_, atWalltime := transcript(time.Minute, nil)
	ran, failed, oops := event.Summary{Ran: 3}, event.Summary{Failed: 1}, errors.New("oops")
	for _, c := range []struct {
		Ending
		code     int
		says     string
		relaunch bool
	}{
		{Ending{Cause: &lostRank}, 0, "", false},
		{Ending{Cause: &lostRank, Unfinished: true}, 69, "no worker", true},
		{Ending{Summary: failed}, 1, "--retry-failed", false},
		{Ending{Summary: failed, Driven: true}, 0, "", false},
		{Ending{Driven: true, DriverError: oops}, 1, "the driver failed: oops", false},
		{Ending{Driven: true, DriverError: oops, SharingError: true}, 69, "oops", false},
		{Ending{Summary: ran, Unfinished: true}, 75, "--limit", false},
		{Ending{Summary: ran, Unfinished: true, Cause: atWalltime.Cause()}, 75, "walltime is near; run the same", false},
		{Ending{Unfinished: true, Cause: atWalltime.Cause()}, 69, "before any task finished", false},
		{Ending{StoreError: "away", Unstored: 1}, 69, "away", false},
		{Ending{StoreError: "away", Unstored: 1, Cause: &bySignal}, 75, "away", false},
		{Ending{SinkError: oops}, 75, "oops", false},
		{Ending{SinkError: oops, SinkFailed: true}, 1, "oops", false},
	} {
		o := c.Outcome()
		if o.Code != c.code || o.Relaunch != c.relaunch || !strings.Contains(o.Message, c.says) || c.says == "" && o.Message != "" {
			t.Errorf("%+v ends as %+v", c.Ending, o)
		}
	}
}
