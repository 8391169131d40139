package command

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/farmrun/farmrun/internal/clock"
	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/task"
	"github.com/farmrun/farmrun/internal/task/child"
	"github.com/farmrun/farmrun/internal/test/testbed"
)

// sleeper writes its process id to the file pid.
const sleeper = `sh -c 'echo $$ > new; mv new pid; exec sleep 60'`

func awaitSleeper(t *testing.T, c *Command) (pid int) {
	t.Helper()
	testbed.Eventually(t, "the child to start", func() bool {
		text, _ := os.ReadFile(filepath.Join(c.spec.Dir, "pid"))
		pid, _ = strconv.Atoi(strings.TrimSpace(string(text)))
		return pid > 0
	})
	return pid
}

// wantDead accepts a process that has been sent SIGKILL, which a busy machine may not have let end.
func wantDead(t *testing.T, line string, pid int) {
	t.Helper()
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, pending, exists := strings.Cut(string(status), "ShdPnd:")
	var signals uint64
	_, _ = fmt.Sscanf(pending, "%x", &signals)
	if exists && !strings.Contains(string(status), "(zombie)") && signals&(1<<(syscall.SIGKILL-1)) == 0 {
		_ = syscall.Kill(pid, syscall.SIGKILL)
		t.Errorf("%s: its child lives on", line)
	}
}

func TestBackgroundChildNeitherHangsNorOutlivesTheAttempt(t *testing.T) {
	for _, start := range []string{sleeper, sleeper + " >/dev/null 2>&1", "setsid " + sleeper, "timeout 60 " + sleeper + " >/dev/null 2>&1"} {
		c := open(t, Spec{Line: start + " & until [ -e pid ]; do sleep 0.01; done; echo done"})
		if got, failure := run(c, ""); got != "done" {
			t.Errorf("%s: %q, %v", start, got, failure)
		}
		wantDead(t, start, awaitSleeper(t, c))
	}
}

func TestStopEndsEveryChildAndIsNeverASuccess(t *testing.T) {
	defer func(old time.Duration) { clock.Kill = old }(clock.Kill)
	for _, test := range []struct {
		line, stderr string
		kill         time.Duration // long where the command must get to act on SIGTERM
	}{
		{"trap 'echo bye >&2; exit 0' TERM; " + sleeper + " & wait", "bye\n", time.Minute},
		{"trap '' TERM; " + sleeper + "; true", "", 100 * time.Millisecond},
		{"exec >/dev/null 2>&1; " + sleeper + "; true", "", 100 * time.Millisecond},
		{"setsid -w " + sleeper + " >/dev/null 2>&1; true", "", 100 * time.Millisecond},
	} {
		line, stderr := test.line, test.stderr
		clock.Kill = test.kill
		c := open(t, Spec{Line: ": {_out}; " + line})
		ctx, cancel := context.WithCancel(t.Context())
		pid := 0
		a := newTask(ctx, func(int, []string) { pid = awaitSleeper(t, c); cancel() })
		if _, failure := runTask(c, a, ""); failure == nil || !strings.Contains(failure.Error, "stopped") || failure.Stderr != stderr {
			t.Errorf("%s: %v", line, failure)
		}
		cancel()
		wantDead(t, line, pid)
		must(t, layoutOf(c).RemoveUnfinished())
		wantFiles(t, c.spec.Dir, "pid")
	}
}

func TestAbandonCleansUpFromOutside(t *testing.T) {
	c := open(t, Spec{Line: ": {_out} {_scratch}; timeout 60 " + sleeper + "; true"})
	abandon := func(pgid int, leftovers []string) {
		pid := awaitSleeper(t, c)
		task.Abandon(pgid, leftovers)
		testbed.Eventually(t, "the child to die", func() bool { alive := isAlive(pid); return !alive })
		for _, path := range []string{leftovers[0], leftovers[1]} {
			if _, err := os.Stat(path); err == nil {
				t.Errorf("%s is left", path)
			}
		}
	}
	if _, failure := runTask(c, newTask(t.Context(), abandon), ""); failure == nil || failure.Kind != event.FailSignal {
		t.Fatal(failure)
	}
}

func TestDescriptorsAreNeitherInheritedNorLeaked(t *testing.T) {
	launchers, err := syscall.Dup(2)
	must(t, err)
	defer child.Close(launchers)
	c := open(t, Spec{Line: "ls /proc/self/fd"})
	var counts [3]int
	for i := range counts {
		if got, failure := run(c, ""); got != "0\n1\n2\n3" { // the last is ls's own
			t.Fatal(got, failure)
		}
		fds, _ := os.ReadDir("/proc/self/fd")
		counts[i] = len(fds)
	}
	if counts[2] > counts[0] {
		t.Fatal(counts)
	}
}

func TestStopEndsTheRanksOfACommandsOwnMPIJob(t *testing.T) {
	testbed.LockMPI(t)
	for _, m := range testbed.MPIs(t) {
		args := append(append([]string{m.Launcher}, m.Flags...), "-np", "1", "sh", "-c", sleeper)
		c := open(t, Spec{Args: args, Env: append(os.Environ(), m.Env...)})
		ctx, cancel := context.WithCancel(t.Context())
		pid := 0
		a := newTask(ctx, func(int, []string) { pid = awaitSleeper(t, c); cancel() })
		if _, failure := runTask(c, a, ""); failure == nil {
			t.Errorf("%s: a stopped job succeeded", m.Name)
		}
		cancel()
		wantDead(t, m.Name, pid)
	}
}

// isAlive takes a zombie for dead.
func isAlive(pid int) bool {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	return err == nil && !bytes.Contains(stat, []byte(") Z "))
}
