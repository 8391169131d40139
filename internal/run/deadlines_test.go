package run

import (
	"testing"
	"time"

	"github.com/farmrun/farmrun/internal/clock"
	"github.com/farmrun/farmrun/internal/event"
)

var runStart = time.Unix(1e9, 0)

// expectDue checks that nothing is due just before age, and want just after it.
func expectDue(t *testing.T, d *deadlines, age time.Duration, want action) {
	t.Helper()
	if got := d.onTick(age-1, runStart.Add(age-1)); got != keepWaiting {
		t.Fatalf("action %d before %v", got, age)
	}
	if got := d.onTick(age+1, runStart.Add(age+1)); got != want {
		t.Fatalf("action %d after %v, want %d", got, age, want)
	}
}

func TestLauncherIsToldToEndAndThenKilled(t *testing.T) {
	const at = time.Second
	for name, c := range map[string]struct {
		event func(*deadlines)
		wait  time.Duration
	}{
		"a silent master": {func(*deadlines) {}, masterSilence},
		"a slow stdout":   {func(d *deadlines) { d.onStdoutBlocked(at + time.Hour) }, time.Hour + masterSilence},
		"an outcome":      {func(d *deadlines) { d.onReport(at, report{Outcome: new(event.Outcome)}) }, clock.Silence},
		"an unclean end":  {func(d *deadlines) { d.onReport(at, report{Unclean: true}) }, clock.Kill},
		"a stop":          {func(d *deadlines) { d.onStop(at, false) }, 3 * clock.Grace},
		"a stop at once, which no later one delays": {func(d *deadlines) {
			d.onStop(at, true)
			d.onStop(at+time.Second, false)
		}, atOnceWait},
	} {
		t.Run(name, func(t *testing.T) {
			d := newDeadlines(runStart, time.Time{})
			d.onReport(at, report{Notice: "alive"})
			c.event(d)
			expectDue(t, d, at+c.wait, terminateLauncher)
			if silent := d.silentFor > 0; silent != (c.wait >= masterSilence) || d.atWalltime {
				t.Errorf("it blames the wrong thing: %+v", d)
			}
			expectDue(t, d, at+c.wait+clock.Kill, killLauncher)
		})
	}
}

func TestRanksThatDoNotStartGetOneWarningAndALongWait(t *testing.T) {
	d := newDeadlines(runStart, time.Time{})
	expectDue(t, d, clock.Stall, warnOfSlowStart)
	expectDue(t, d, startSilence, terminateLauncher)
}

func TestStopBeforeTheFirstReportWaitsForNothing(t *testing.T) {
	d := newDeadlines(runStart, time.Time{})
	d.onStop(time.Second, false)
	expectDue(t, d, time.Second, terminateLauncher)
}

func TestJobIsDeadBeforeItsWalltimeEnds(t *testing.T) {
	d := newDeadlines(runStart, runStart.Add(30*time.Second))
	expectDue(t, d, 29*time.Second, terminateLauncher)
	expectDue(t, d, 29500*time.Millisecond, killLauncher)
	if !d.atWalltime {
		t.Error("the walltime is not given as the cause")
	}
}

func TestWalltimeRunsOnWhileAJobIsSuspended(t *testing.T) {
	d := newDeadlines(runStart, runStart.Add(time.Hour))
	if got := d.onTick(time.Second, runStart.Add(time.Hour)); got != terminateLauncher {
		t.Errorf("action %d", got)
	}
}
