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

	stage  stage             // the first that it has not passed
	passed [stageDone][]note // by stage
	waits  []note
	fault  *note
	silent bool    // the stage's deadline passed
	exit   string  // how the launcher ended
	said   excerpt // what is not a note
}

// runProbes runs a job until it ends, meets a fault or misses a deadline. It calls passed, if
// set, after each stage.
func (d *doctor) runProbes(ctx context.Context, ranks int, launcherArgs []string, s secret, passed func(*job, stage)) *job {
	// Starting takes longer as ranks grow in number.
	j := &job{ranks: ranks, deadline: d.Deadline + time.Duration(ranks/20)*time.Second}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	program := []string{d.self, "doctor", "--" + ProbeFlag + "=" + brief{j.deadline, d.files}.encode()}
	probes, err := launch.Start(ctx, launch.Spec{Launcher: d.launcher, LauncherArgs: launcherArgs, Ranks: ranks, Program: program}, &j.said)
	if err != nil {
		j.exit = err.Error()
		return j
	}
	notes := make(chan note)
	go j.read(probes.Stdout, notes)
	_ = json.NewEncoder(probes.Stdin).Encode(s) // if the job has died already, its notes end
	ended := j.follow(notes, passed)
	j.said.freeze() // the launcher's complaints about being ended are of no use
	cancel()
	for range notes {
	}
	exit := probes.Wait()
	j.exit = exit.String()
	if ended && exit.Success() && j.stage == stageFinish {
		j.stage = stageDone
	}
	return j
}

func (j *job) read(output io.Reader, notes chan<- note) {
	defer close(notes)
	for lines := bufio.NewReader(output); ; {
		line, err := lines.ReadBytes('\n')
		if n, ok := parseNote(line); ok {
			notes <- n
		} else {
			_, _ = j.said.Write(line)
		}
		if err != nil {
			return
		}
	}
}

// follow reports whether the job ended by itself.
func (j *job) follow(notes <-chan note, passed func(*job, stage)) bool {
	deadline := time.NewTimer(j.deadline)
	defer deadline.Stop()
	for j.fault == nil || j.stage < min(j.fault.Stage, stageJoin) {
		select {
		case <-deadline.C:
			j.silent = true
			return false
		case n, open := <-notes:
			if !open {
				return true
			}
			j.take(n)
		}
		for ; j.stage < stageFinish && len(j.passed[j.stage]) >= j.reporters(j.stage); j.stage++ {
			deadline.Reset(j.deadline)
			if passed != nil {
				passed(j, j.stage)
			}
		}
	}
	return false
}

func (j *job) reporters(s stage) int {
	if s <= stageJoin {
		return j.ranks
	}
	return 1
}

func (j *job) take(n note) {
	switch {
	case n.Fault != "":
		if j.fault == nil {
			j.fault = &n
		}
	case n.WaitsFor != "":
		j.waits = append(j.waits, n)
	default:
		j.passed[n.Stage] = append(j.passed[n.Stage], n)
	}
}

// hosts lists those on which a probe has passed the stage.
func (j *job) hosts(s stage) []string {
	return distinct(j.passed[s], func(n note) string { return n.Host })
}

// An excerpt keeps the start of what a job printed, which is where the cause is.
type excerpt struct {
	mu     sync.Mutex
	text   []byte
	frozen bool
}

func (e *excerpt) Write(p []byte) (int, error) {
	const most = 2 << 10
	e.mu.Lock()
	defer e.mu.Unlock()
	if !e.frozen {
		e.text = append(e.text, p[:min(len(p), most-len(e.text))]...)
	}
	return len(p), nil
}

func (e *excerpt) freeze() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.frozen = true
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
