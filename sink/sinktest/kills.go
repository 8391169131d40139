package sinktest

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"time"
)

// These tell a copy of the test binary that it is to be killed, and where to start.
const (
	configVariable = "FARMRUN_SINKTEST_CONFIG"
	stateVariable  = "FARMRUN_SINKTEST_STATE"
)

const (
	killRounds = 16
	// A process that its timer has not killed after this many batches kills itself.
	mostBatches = 100
)

// kills has a real process write to the sink and die of SIGKILL, again and again.
func kills(t *trial) {
	if state := os.Getenv(stateVariable); state != "" {
		var round uint64
		_, err := fmt.Sscan(state, &round, &t.cursor, &t.given)
		t.must(err, "reading "+stateVariable)
		writeUntilKilled(t, round)
	}
	for round := range killRounds {
		t.runKilledProcess(round)
	}
	r := t.reopen()
	last := t.given + 5
	r.deliver(last)
	r.close()
	t.check(last)
}

func (t *trial) runKilledProcess(round int) {
	self, err := os.Executable()
	t.must(err, "finding the test binary")
	names := strings.Split(t.Name(), "/")
	for i, name := range names {
		names[i] = "^" + regexp.QuoteMeta(name) + "$"
	}
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, self, "-test.run="+strings.Join(names, "/"))
	// What the killed process's test leaves in its temporary folders goes when this test ends.
	cmd.Env = append(os.Environ(), configVariable+"="+t.path, "TMPDIR="+t.TempDir(),
		fmt.Sprintf("%s=%d %d %d", stateVariable, round, t.cursor, t.given))
	cmd.WaitDelay = 5 * time.Second
	output, err := cmd.CombinedOutput()
	t.must(ctx.Err(), "waiting for the sink")
	if cmd.ProcessState == nil || cmd.ProcessState.Sys().(syscall.WaitStatus).Signal() != syscall.SIGKILL {
		t.Fatalf("after %d kills the sink's process ended by itself (%v):\n%s", round, err, output)
	}
	note, err := os.ReadFile(t.path + ".note")
	if err == nil {
		_, err = fmt.Sscan(string(note), &t.cursor, &t.given)
	}
	t.must(err, "reading how far the killed process came")
}

// writeUntilKilled never returns. Most rounds end at a seeded share of the time that a batch takes,
// which is inside Write; every fourth ends between two batches.
func writeUntilKilled(t *trial, round uint64) {
	die := func() {
		_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
		select {}
	}
	note, err := os.OpenFile(t.path+".note", os.O_WRONLY|os.O_CREATE, 0o600)
	t.must(err, "opening the note")
	saveProgress := func(given int) {
		_, err := note.WriteAt(fmt.Appendf(nil, "%12d %12d\n", t.cursor, given), 0)
		t.must(err, "writing the note")
	}
	rng := rand.New(rand.NewPCG(1, round))
	r := t.reopen()
	batchesBeforeKill := 2 + rng.IntN(3)
	for n := range mostBatches {
		last, start := t.given+1+rng.IntN(8), time.Now()
		saveProgress(last)
		r.deliver(last)
		saveProgress(last)
		if n == batchesBeforeKill && round%4 == 3 {
			break
		} else if n == batchesBeforeKill {
			time.AfterFunc(time.Duration(2*rng.Float64()*float64(time.Since(start))), die)
		}
	}
	die()
}
