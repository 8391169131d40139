package doctor

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/farmrun/farmrun/internal/run/launch"
)

// A job is one launch of probes, and what came of it.
type job struct {
	ranks    int
	deadline time.Duration

	phase  phase               // the first that it has not passed
	passed [phaseDone][]report // by phase
	waits  []report
	fault  *report
	silent bool     // the phase's deadline passed
	exit   string   // how the launcher ended
	output []string // all that it printed but reports
}

// runProbes runs a job until it ends, meets a fault or misses a deadline. It calls passed, if
// set, after each phase.
func (d *doctor) runProbes(ctx context.Context, ranks int, launcherArgs []string, s storeAccess, passed func(*job, phase)) *job {
	// Starting takes longer as ranks grow in number.
	j := &job{ranks: ranks, deadline: d.Deadline + time.Duration(ranks/20)*time.Second}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	spec, _ := json.Marshal(probeSpec{j.deadline, d.files})
	program := []string{d.self, "doctor", fmt.Sprintf("--%s=%x", ProbeFlag, spec)}
	printed := new(excerpt)
	probes, err := launch.Start(ctx, launch.Spec{Launcher: d.launcher, LauncherArgs: launcherArgs, Ranks: ranks, Program: program}, printed)
	if err != nil {
		j.exit = err.Error()
		return j
	}
	reports := make(chan report)
	go readReports(probes.Stdout, printed, reports)
	_ = json.NewEncoder(probes.Stdin).Encode(s) // if the job has died already, its reports end
	ended := j.follow(reports, passed)
	j.output = printed.lines() // before the launcher complains of being ended
	cancel()
	for range reports {
	}
	exit := probes.Wait()
	j.exit = exit.String()
	if ended && exit.Success() && j.phase == phaseFinish {
		j.phase = phaseDone
	}
	return j
}

// readReports sorts a job's stdout into reports and all else, until it ends.
func readReports(stdout io.Reader, other io.Writer, reports chan<- report) {
	defer close(reports)
	lines := bufio.NewScanner(stdout)
	lines.Buffer(nil, math.MaxInt) // rank 0 reports every link in one line
	for lines.Scan() {
		if r, ok := parseReport(lines.Bytes()); ok {
			reports <- r
		} else {
			fmt.Fprintln(other, lines.Text())
		}
	}
}

// follow reports whether the job ended by itself.
func (j *job) follow(reports <-chan report, passed func(*job, phase)) bool {
	deadline := time.NewTimer(j.deadline)
	defer deadline.Stop()
	for j.fault == nil || j.phase < min(j.fault.Phase, phaseJoin) {
		select {
		case <-deadline.C:
			j.silent = true
			return false
		case r, open := <-reports:
			if !open {
				return true
			}
			j.add(r)
		}
		for ; j.phase < phaseFinish && j.allPassed(); j.phase++ {
			deadline.Reset(j.deadline)
			if passed != nil {
				passed(j, j.phase)
			}
		}
	}
	return false
}

// allPassed reports whether every probe that reports the current phase has done so.
func (j *job) allPassed() bool {
	n := len(j.passed[j.phase])
	return n >= j.ranks || j.phase > phaseJoin && n > 0
}

func (j *job) add(r report) {
	switch {
	case r.Fault != "":
		if j.fault == nil {
			j.fault = &r
		}
	case r.WaitsFor != "":
		j.waits = append(j.waits, r)
	default:
		j.passed[r.Phase] = append(j.passed[r.Phase], r)
	}
}

// An excerpt keeps the start of what a job printed, which is where the cause is.
type excerpt struct {
	mu   sync.Mutex
	text []byte
}

func (e *excerpt) Write(p []byte) (int, error) {
	const most = 2 << 10
	e.mu.Lock()
	defer e.mu.Unlock()
	e.text = append(e.text, p[:min(len(p), most-len(e.text))]...)
	return len(p), nil
}

// lines leaves out blank lines and rules.
func (e *excerpt) lines() []string {
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.DeleteFunc(strings.Split(string(e.text), "\n"), func(line string) bool { return strings.Trim(line, "-= \r") == "" })
}
