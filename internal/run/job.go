package run

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/farmrun/farmrun/internal/clock"
	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/transport/mpi"
	"github.com/farmrun/farmrun/master"
)

// jobVariable marks the processes of one job, so that those which outlive it can be found.
const jobVariable = "FARMRUN_JOB"

var (
	masterSilence = 2 * clock.Silence  // longer than its workers', so that it can tell of theirs
	startSilence  = 20 * clock.Silence // thousands of ranks take minutes to start
)

// An ending is what is known of a job that has ended.
type ending struct {
	outcome *event.Outcome // nil if the master died first
	last    event.Summary  // as last reported
	heard   bool
	late    bool   // it was killed at the deadline
	how     string // the launcher's end, which says nothing of the campaign
}

// result returns the job's outcome, and whether that ends the run.
func (e ending) result() (o event.Outcome, final bool) {
	if e.outcome != nil {
		return *e.outcome, !e.outcome.Relaunch
	}
	return event.Outcome{Summary: e.last, Message: "the job died (" + e.how + ")"}, false
}

// A job is one launch of the program.
type job struct {
	*supervisor
	cmd   *exec.Cmd
	stdin *json.Encoder
	muted atomic.Bool // the launcher's complaints about being ended are of no use
	ending

	clock   clock.Stopwatch
	heardAt time.Duration
	warned  bool
	endAt   time.Duration // when the launcher is told to end; 0 until that is due
	killAt  time.Duration // and when it is killed
}

// Write takes the job's stderr.
func (j *job) Write(p []byte) (int, error) {
	if !j.muted.Load() {
		_, _ = j.console.Write(p) // the job must not suffer from a closed stderr
	}
	return len(p), nil
}

// runJob runs a command that plays a role, and returns when all its processes have ended.
func (s *supervisor) runJob(argv, env []string) ending {
	token := jobVariable + "=" + rand.Text()
	j := &job{supervisor: s, cmd: exec.Command(argv[0], argv[1:]...)}
	j.cmd.Env = append(append(mpi.CleanEnv(os.Environ()), env...), token)
	j.cmd.SysProcAttr = jobAttributes()
	j.cmd.WaitDelay = clock.Kill // for a leftover process that holds the pipes open
	output, outputEnd := io.Pipe()
	j.cmd.Stdout, j.cmd.Stderr = outputEnd, j
	stdin, err := j.cmd.StdinPipe()
	if err == nil {
		err = j.cmd.Start()
	}
	if err != nil {
		o := event.Refusal(fmt.Errorf("cannot start %s: %w", argv[0], err))
		return ending{outcome: &o}
	}
	j.stdin = json.NewEncoder(stdin)
	reports := make(chan report)
	go func() {
		defer close(reports)
		readReports(output, s.stdout, func(r report) { reports <- r })
	}()
	go func() {
		_ = j.cmd.Wait() // its state is read below
		_ = outputEnd.Close()
	}()
	_ = j.stdin.Encode(&s.flags.Request) // a job that has died already is noticed below
	j.watch(reports)
	if j.how == "" {
		j.how = j.cmd.ProcessState.String()
	}
	if !slices.Contains(env, roleVariable+"="+roleCheck) {
		endLeftovers(token)
	}
	return j.ending
}

func (j *job) watch(reports <-chan report) {
	tick := time.NewTicker(50 * time.Millisecond)
	defer tick.Stop()
	if j.stop != nil {
		j.passStop()
	}
	for {
		select {
		case r, open := <-reports:
			if !open {
				return
			}
			j.take(r)
		case sig := <-j.signals:
			j.signalled(sig)
			j.passStop()
		case now := <-tick.C:
			j.enforce(now)
		}
	}
}

func (j *job) age() time.Duration { return j.clock.Tick(time.Now()) }

func (j *job) take(r report) {
	j.heard, j.heardAt = true, j.age()
	switch {
	case r.Notice != "":
		j.console.Notice(r.Notice)
	case r.Progress != nil:
		j.last, j.flags.FirstRun = r.Progress.Summary, cmp.Or(j.flags.FirstRun, r.Progress.Run)
		j.console.Progress(*r.Progress)
	case r.Outcome != nil:
		j.outcome = r.Outcome
		j.endWithin(clock.Silence)
	case r.Unclean:
		j.muted.Store(true)
		j.endWithin(clock.Kill)
	}
}

// passStop asks rank 0 to stop. A signal to the launcher would kill it within a second.
func (j *job) passStop() {
	_ = j.stdin.Encode(j.stop)
	switch {
	case !j.heard:
		j.endWithin(0) // nothing has run, so nothing is lost
	case j.stop.AtOnce:
		j.endWithin(1500 * time.Millisecond)
	default:
		j.endWithin(clock.Grace * 3)
	}
}

func (j *job) endWithin(d time.Duration) {
	if at := j.age() + d + 1; j.endAt == 0 || at < j.endAt {
		j.endAt = at
	}
}

// enforce ends a job whose master is frozen, or which outstays its time.
func (j *job) enforce(now time.Time) {
	age := j.age()
	if j.stdout.writing.Load() { // the reader of stdout is slow, not the master
		j.heardAt = age
	}
	patience := clock.Kill
	if deadline := j.flags.Deadline; !deadline.IsZero() {
		last := master.Margin(j.flags.Started, deadline) / 6
		patience = min(patience, last/2)
		if now.After(deadline.Add(-last)) {
			if j.late = true; j.stop == nil {
				j.stop = &master.StopRequest{Reason: "stopped at the walltime"}
			}
			j.endWithin(-1)
		}
	}
	switch silent := age - j.heardAt; {
	case j.heard && silent > masterSilence || silent > startSilence:
		j.how = "rank 0 was silent for " + event.Duration(silent)
		j.endWithin(-1)
	case !j.heard && silent > clock.Stall && !j.warned:
		j.warned = true
		j.console.Notice("still waiting for the ranks to start, after " + event.Duration(silent))
	}
	switch {
	case j.killAt != 0 && age >= j.killAt:
		_ = j.cmd.Process.Kill()
	case j.killAt == 0 && j.endAt != 0 && age >= j.endAt:
		j.muted.Store(true)
		j.killAt = age + patience
		_ = j.cmd.Process.Signal(syscall.SIGTERM)
	}
}
