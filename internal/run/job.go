package run

import (
	"cmp"
	"context"
	"io"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/farmrun/farmrun/internal/clock"
	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/run/launch"
	"github.com/farmrun/farmrun/master"
)

// A jobWatcher is the loop around one job's deadlines: reports, stops and time go in, and
// signals to the launcher come out.
type jobWatcher struct {
	job       *launch.Job
	sender    *requestSender
	listener  event.Listener
	stdout    *lineWatcher
	stderr    *jobStderr
	stopwatch clock.Stopwatch
	deadlines *deadlines
	result    jobResult
}

// runJob launches a job, and returns when all its processes have ended.
func (s *supervisor) runJob(spec launch.Spec, request Request, listener event.Listener) jobResult {
	stderr := &jobStderr{to: s.console}
	job, err := launch.Start(context.Background(), spec, stderr)
	if err != nil {
		return jobResult{outcome: new(event.Refusal(err))}
	}
	w := &jobWatcher{job: job, listener: listener, stdout: s.stdout, stderr: stderr, deadlines: newDeadlines(request.Started, request.Deadline)}
	w.deadlines.stopGrace = request.StopGrace
	w.watch(request, &s.stopper)
	w.result.cause = job.Wait().String()
	if silence := w.deadlines.silentFor; silence > 0 {
		w.result.cause = "rank 0 was silent for " + event.Duration(silence)
	}
	return w.result
}

func (w *jobWatcher) watch(request Request, stopper *stopper) {
	reports := make(chan report)
	go func() {
		defer close(reports)
		readReports(w.job.Stdout, w.stdout, func(r report) { reports <- r })
	}()
	w.sender = sendRequest(w.job.Stdin, request)
	if stopper.request != nil {
		w.onStop(*stopper.request)
	}
	ticker := time.NewTicker(50 * time.Millisecond)
	defer ticker.Stop()
	for {
		select {
		case r, open := <-reports:
			if !open {
				return
			}
			w.onReport(r)
		case sig := <-stopper.signals:
			stopper.onSignal(sig)
			w.onStop(*stopper.request)
		case now := <-ticker.C:
			w.onTick(now)
			if w.deadlines.atWalltime {
				w.result.atWalltime = true
				stopper.stop("stopped at the walltime")
			}
		}
	}
}

func (w *jobWatcher) age() time.Duration { return w.stopwatch.Tick(time.Now()) }

func (w *jobWatcher) onReport(r report) {
	w.deadlines.onReport(w.age(), r)
	w.result.reported = true
	switch {
	case r.Notice != "":
		w.listener.Notice(r.Notice)
	case r.Progress != nil:
		w.result.progress = r.Progress.Summary
		w.result.run = cmp.Or(w.result.run, r.Progress.Run)
		w.listener.Progress(*r.Progress)
	case r.Outcome != nil:
		w.result.outcome = r.Outcome
	case r.NextPart:
		w.sender.sendPart()
	case r.Unclean:
		w.stderr.muted.Store(true)
	}
}

// onStop asks rank 0 to stop. A signal to the launcher would kill it within a second.
func (w *jobWatcher) onStop(stop master.StopRequest) {
	w.sender.sendStop(stop)
	w.deadlines.onStop(w.age(), stop.AtOnce)
}

func (w *jobWatcher) onTick(now time.Time) {
	age := w.age()
	if w.stdout.writing.Load() {
		w.deadlines.onStdoutBlocked(age)
	}
	switch w.deadlines.onTick(age, now) {
	case warnOfSlowStart:
		w.listener.Notice("still waiting for the ranks to start, after " + event.Duration(age))
	case terminateLauncher:
		w.stderr.muted.Store(true)
		_ = w.job.Signal(syscall.SIGTERM)
	case killLauncher:
		_ = w.job.Signal(syscall.SIGKILL)
	}
}

// jobStderr passes a job's stderr on, up to the launcher's complaints about being ended.
type jobStderr struct {
	to    io.Writer
	muted atomic.Bool
}

func (w *jobStderr) Write(p []byte) (int, error) {
	if !w.muted.Load() {
		_, _ = w.to.Write(p) // the job must not suffer from a closed stderr
	}
	return len(p), nil
}
