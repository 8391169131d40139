package doctor

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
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
	silent bool    // the phase's deadline passed
	exit   string  // how the launcher ended
	output excerpt // all that it printed but reports
}

// runProbes runs a job until it ends, meets a fault or misses a deadline. It calls passed, if
// set, after each phase.
func (d *doctor) runProbes(ctx context.Context, ranks int, launcherArgs []string, s storeAccess, passed func(*job, phase)) *job {
	// Starting takes longer as ranks grow in number.
	j := &job{ranks: ranks, deadline: d.Deadline + time.Duration(ranks/20)*time.Second}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	program := []string{d.self, "doctor", "--" + ProbeFlag + "=" + probeSpec{j.deadline, d.files}.encode()}
	probes, err := launch.Start(ctx, launch.Spec{Launcher: d.launcher, LauncherArgs: launcherArgs, Ranks: ranks, Program: program}, &j.output)
	if err != nil {
		j.exit = err.Error()
		return j
	}
	reports := make(chan report)
	go j.read(probes.Stdout, reports)
	_ = json.NewEncoder(probes.Stdin).Encode(s) // if the job has died already, its reports end
	ended := j.follow(reports, passed)
	j.output.stopRecording() // the launcher's complaints about being ended are of no use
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

func (j *job) read(stdout io.Reader, reports chan<- report) {
	defer close(reports)
	for lines := bufio.NewReader(stdout); ; {
		line, err := lines.ReadBytes('\n')
		if r, ok := parseReport(line); ok {
			reports <- r
		} else {
			_, _ = j.output.Write(line)
		}
		if err != nil {
			return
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
		for ; j.phase < phaseFinish && len(j.passed[j.phase]) >= j.reporters(j.phase); j.phase++ {
			deadline.Reset(j.deadline)
			if passed != nil {
				passed(j, j.phase)
			}
		}
	}
	return false
}

func (j *job) reporters(s phase) int {
	if s <= phaseJoin {
		return j.ranks
	}
	return 1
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
	mu      sync.Mutex
	text    []byte
	stopped bool
}

func (e *excerpt) Write(p []byte) (int, error) {
	const most = 2 << 10
	e.mu.Lock()
	defer e.mu.Unlock()
	if !e.stopped {
		e.text = append(e.text, p[:min(len(p), most-len(e.text))]...)
	}
	return len(p), nil
}

func (e *excerpt) stopRecording() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.stopped = true
}

// lines leaves out blank lines and rules.
func (e *excerpt) lines() (lines []string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for line := range strings.Lines(string(e.text)) {
		if strings.Trim(line, "-= \r\n") != "" {
			lines = append(lines, strings.TrimSpace(line))
		}
	}
	return lines
}
