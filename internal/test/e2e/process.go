package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/test/testbed"
)

// A Process is a command that was started in a campaign's folder. It leads a process group
// of its own, as a shell's job does.
type Process struct {
	PID int

	c              *Campaign
	cmd            *exec.Cmd
	stdout, stderr output
	deadline       time.Time
	ended          chan struct{}
}

type output struct {
	sync.Mutex
	buffer bytes.Buffer
}

func (o *output) Write(p []byte) (int, error) {
	o.Lock()
	defer o.Unlock()
	return o.buffer.Write(p)
}

func (o *output) String() string {
	o.Lock()
	defer o.Unlock()
	return o.buffer.String()
}

// Environ returns the environment without what would steer farmrun to a store or to the
// hosts of a batch job that the tests happen to run in.
func Environ() []string {
	steers := regexp.MustCompile(`^(FARM_|PG|SLURM_|PBS_|LSB_|PE_HOSTFILE=)`)
	return slices.DeleteFunc(os.Environ(), steers.MatchString)
}

func (c *Campaign) start(cmd *exec.Cmd, env []string) *Process {
	c.t.Helper()
	p := &Process{c: c, cmd: cmd, deadline: time.Now().Add(c.Timeout), ended: make(chan struct{})}
	cmd.Dir, cmd.Stdout, cmd.Stderr = c.Dir, &p.stdout, &p.stderr
	cmd.Env = slices.Concat(Environ(), env, c.Env, []string{"PWD=" + c.Dir, c.Marker.Env()})
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.WaitDelay = 5 * time.Second // for an orphan that holds the pipes open
	must(c.t, cmd.Start())
	p.PID = cmd.Process.Pid
	go func() {
		defer close(p.ended)
		_ = cmd.Wait() // Code tells how it ended
	}()
	c.t.Cleanup(func() {
		p.KillAll()
		if c.t.Failed() {
			c.t.Log(p)
		}
	})
	return p
}

// Stdout returns what the process has printed so far.
func (p *Process) Stdout() string { return p.stdout.String() }

// Stderr returns the messages so far.
func (p *Process) Stderr() string { return p.stderr.String() }

func (p *Process) String() string {
	tail := func(s string) string { return s[max(0, len(s)-3000):] }
	return fmt.Sprintf("%q\n--- stdout\n%s--- stderr\n%s", p.cmd.Args, tail(p.Stdout()), tail(p.Stderr()))
}

// Ended reports whether the process has ended.
func (p *Process) Ended() bool {
	select {
	case <-p.ended:
		return true
	default:
		return false
	}
}

// Wait waits for the process to end, within the campaign's timeout.
func (p *Process) Wait() *Process {
	p.c.t.Helper()
	select {
	case <-p.ended:
	case <-time.After(time.Until(p.deadline)):
		if !p.Ended() {
			p.c.t.Fatalf("still running after %v: %v", p.c.Timeout, p.c.Marker.Processes())
		}
	}
	return p
}

// Await waits until done returns true. The process must not end before that.
func (p *Process) Await(what string, done func() bool) {
	p.c.t.Helper()
	for interval := time.Millisecond; ; interval = min(2*interval, 50*time.Millisecond) {
		ended := p.Ended() // asked first, so that done sees all that an ended process did
		switch {
		case done():
			return
		case ended:
			p.c.t.Fatalf("%v before: %s", p.cmd.ProcessState, what)
		case time.Now().After(p.deadline):
			p.c.t.Fatalf("waited %v in vain for: %s", p.c.Timeout, what)
		}
		time.Sleep(interval)
	}
}

// AwaitStderr waits until stderr matches a regular expression.
func (p *Process) AwaitStderr(pattern string) {
	p.c.t.Helper()
	re := regexp.MustCompile(pattern)
	p.Await("stderr matches "+pattern, func() bool { return re.MatchString(p.Stderr()) })
}

// Code waits for the exit code, which is -1 after a fatal signal.
func (p *Process) Code() int {
	p.c.t.Helper()
	return p.Wait().cmd.ProcessState.ExitCode()
}

// Expect waits for the process to exit with this code, and with stderr matching each of the
// regular expressions.
func (p *Process) Expect(code int, stderr ...string) *Process {
	p.c.t.Helper()
	if p.Code() != code {
		p.c.t.Fatalf("%v, want exit status %d", p.cmd.ProcessState, code)
	}
	for _, pattern := range stderr {
		if !regexp.MustCompile(pattern).MatchString(p.Stderr()) {
			p.c.t.Errorf("stderr does not match %q", pattern)
		}
	}
	return p
}

// Summary waits for the JSON object on the last line of stdout.
func (p *Process) Summary() (s event.Summary) {
	p.c.t.Helper()
	out := strings.TrimSpace(p.Wait().Stdout())
	if err := json.Unmarshal([]byte(out[strings.LastIndexByte(out, '\n')+1:]), &s); err != nil {
		p.c.t.Fatalf("stdout does not end with a summary: %v", err)
	}
	return s
}

// Signal sends a signal to this process alone.
func (p *Process) Signal(signal syscall.Signal) {
	p.c.t.Helper()
	must(p.c.t, p.cmd.Process.Signal(signal))
}

// KillAll sends SIGKILL to every process of the campaign at once, as a power cut would, and
// waits until they are gone.
func (p *Process) KillAll() {
	p.c.t.Helper()
	must(p.c.t, p.c.Marker.Kill())
	<-p.ended
}

// Rank waits for the process that is this MPI rank, and returns it.
func (p *Process) Rank(rank int) (found testbed.Process) {
	p.c.t.Helper()
	want := strconv.Itoa(rank)
	p.Await("rank "+want+" runs", func() bool {
		all := slices.DeleteFunc(p.c.Marker.Processes(), func(q testbed.Process) bool {
			return q.Getenv("OMPI_COMM_WORLD_RANK") != want && q.Getenv("PMI_RANK") != want
		})
		for _, found = range all {
			// Between fork and exec, a rank's child looks like the rank.
			if !slices.ContainsFunc(all, func(q testbed.Process) bool { return q.PID == found.Parent }) {
				return true
			}
		}
		return false
	})
	return found
}
