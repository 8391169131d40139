package run

import (
	"math"
	"time"

	"github.com/farmrun/farmrun/internal/clock"
	"github.com/farmrun/farmrun/master"
)

const (
	never      time.Duration = math.MaxInt64
	atOnceWait               = 1500 * time.Millisecond // for a master that was told to stop at once
)

var (
	masterSilence = 2 * clock.Silence  // longer than its workers', so that it can tell of theirs
	startSilence  = 20 * clock.Silence // thousands of ranks take minutes to start
)

// deadlines decide when a job's launcher is told to end, and when it is killed. They have no
// clock, goroutine or I/O: each event comes with the job's age.
type deadlines struct {
	cutoff    time.Time     // just before the walltime ends; zero without one
	stopGrace time.Duration // that a stop gives tasks beyond the usual
	killDelay time.Duration // from telling the launcher to end to killing it

	reported      bool
	reportedAt    time.Duration
	endAt, killAt time.Duration
	warned        bool

	atWalltime bool          // the cutoff has passed
	silentFor  time.Duration // 0 unless rank 0 has been silent for too long
}

// An action is what the supervisor must do about a job.
type action int

const (
	keepWaiting action = iota
	warnOfSlowStart
	terminateLauncher
	killLauncher
)

// newDeadlines takes the start of the run, and the end of its walltime or zero.
func newDeadlines(started, walltimeEnd time.Time) *deadlines {
	d := &deadlines{killDelay: clock.Kill, endAt: never, killAt: never}
	if !walltimeEnd.IsZero() {
		reserve := master.Margin(started, walltimeEnd) / 6
		d.cutoff = walltimeEnd.Add(-reserve)
		d.killDelay = min(d.killDelay, reserve/2)
	}
	return d
}

func (d *deadlines) endBy(age time.Duration) { d.endAt = min(d.endAt, age) }

// onReport takes any report as a sign of life. After its last, the job has only to end.
func (d *deadlines) onReport(age time.Duration, r report) {
	d.reported, d.reportedAt = true, age
	switch {
	case r.Outcome != nil:
		d.endBy(age + clock.Silence)
	case r.Unclean:
		d.endBy(age + clock.Kill)
	}
}

// onStdoutBlocked excuses rank 0's silence: its reports wait behind what a slow reader has yet to take.
func (d *deadlines) onStdoutBlocked(age time.Duration) { d.reportedAt = age }

// onStop gives rank 0 time to act on a request to stop.
func (d *deadlines) onStop(age time.Duration, atOnce bool) {
	switch {
	case !d.reported:
		d.endBy(age) // nothing has run, so nothing is lost
	case atOnce:
		d.endBy(age + atOnceWait)
	default:
		d.endBy(age + 3*clock.Grace + d.stopGrace)
	}
}

// onTick returns what is due. The walltime goes by now, since it runs on while a job is suspended.
func (d *deadlines) onTick(age time.Duration, now time.Time) action {
	if !d.cutoff.IsZero() && now.After(d.cutoff) {
		d.atWalltime = true
		d.endBy(age)
	}
	silence := age - d.reportedAt
	if d.reported && silence > masterSilence || silence > startSilence {
		d.silentFor = silence
		d.endBy(age)
	}
	switch {
	case age >= d.killAt:
		return killLauncher
	case age >= d.endAt && d.killAt == never:
		d.killAt = age + d.killDelay
		return terminateLauncher
	case !d.reported && silence > clock.Stall && !d.warned:
		d.warned = true
		return warnOfSlowStart
	}
	return keepWaiting
}
