package worker

import (
	"testing"
	"time"

	"github.com/farmrun/farmrun/internal/clock"
)

func TestWatchdogTimesEachTaskFromItsClaim(t *testing.T) {
	const timeout = time.Minute
	w := newWatchdog(0, timeout)
	running := func(claimed uint32) observation {
		return observation{claimed: claimed, midTask: true, ready: true, busy: true}
	}
	for _, step := range []struct {
		at   time.Duration
		seen observation
		want verdict
	}{
		{time.Second, running(1), healthy},
		{2 * time.Second, running(1), slow},
		{timeout, running(2), healthy},
		{2 * timeout, running(2), slow},
		{2*timeout + clock.Kill, running(2), overdue},
	} {
		if got, why := w.observe(step.at, step.seen, time.Millisecond); got != step.want {
			t.Errorf("at %v the verdict is %d (%s), want %d", step.at, got, why, step.want)
		}
	}
}

func TestWatchdogGivesAProgramLongerToStartThanToClaim(t *testing.T) {
	for _, c := range []struct {
		ready bool
		after time.Duration
		want  verdict
	}{{true, 2 * clock.Silence, overdue}, {false, 2 * clock.Silence, healthy}, {false, 2 * slowestStart, neverStarted}} {
		w := newWatchdog(0, 0)
		if got, _ := w.observe(c.after, observation{unclaimed: 1, ready: c.ready}, 0); got != c.want {
			t.Errorf("%+v: the verdict is %d", c, got)
		}
	}
}
