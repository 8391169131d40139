package worker

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/farmrun/farmrun/internal/clock"
	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/protocol"
	"github.com/farmrun/farmrun/internal/task"
	"github.com/farmrun/farmrun/internal/task/share"
	"github.com/farmrun/farmrun/worker/internal/taskprocess"
	"github.com/farmrun/farmrun/worker/internal/taskring"
)

func closeAll(files ...*os.File) {
	for _, f := range files {
		_ = f.Close() // of a nil file, or for the second time, does no harm
	}
}

// A process is the rank's handle on a task process. Under isolation: none it is a goroutine,
// which cannot be killed and is left behind instead.
type process struct {
	spec               task.Spec
	memory             *taskring.Memory
	wakeups, dismissal *os.File    // the rank's ends of taskprocess.Files
	os                 *os.Process // nil for a goroutine
	output             *output     // nil for a goroutine

	ended chan struct{}
	end   func()                          // closes ended, once
	state atomic.Pointer[os.ProcessState] // nil unless it has really ended

	dismissed bool
	killAt    time.Duration // once it is dismissed
	killed    bool
	cause     *event.Failure // why the rank killed it
}

func startProcess(c slotConfig) (*process, error) {
	p := &process{spec: c.setup.Tasks.Spec, ended: make(chan struct{})}
	p.end = sync.OnceFunc(func() {
		close(p.ended)
		c.rank.Waker.Wake()
	})
	theirs, err := p.connect(c)
	if err == nil && c.setup.InProcess {
		go p.serveInProcess(c, theirs)
		return p, nil
	}
	if err == nil {
		err = p.fork(theirs, c.env)
	}
	theirs.Close()
	if err != nil {
		p.close()
		return nil, fmt.Errorf("cannot start a task process: %w", err)
	}
	return p, nil
}

// connect makes the shared memory, with the process's first message in it, and the pipes.
func (p *process) connect(c slotConfig) (theirs taskprocess.Files, err error) {
	p.memory, theirs.Memory, err = taskring.New()
	if err != nil {
		return theirs, err
	}
	begin := protocol.Begin{Setup: *c.setup, Rank: c.rank.Endpoint.Rank(), Slot: c.index, SharedDir: share.Dir(c.setup.Token, c.rank.Host)}
	if !p.memory.Inbox.WriteFrame(protocol.Encode(begin, 0), nil) {
		return theirs, errors.New("the command and the parameters' names take more than 4 MiB")
	}
	theirs.WakeRank, err = c.rank.Waker.File()
	if err != nil {
		return theirs, err
	}
	theirs.Wakeups, p.wakeups, err = os.Pipe()
	if err != nil {
		return theirs, err
	}
	theirs.Dismiss, p.dismissal, err = os.Pipe()
	return theirs, err
}

func (p *process) serveInProcess(c slotConfig, theirs taskprocess.Files) {
	defer p.end()
	if err := taskprocess.Serve(theirs, c.rank.Functions, c.env, func() {}); err != nil {
		fmt.Fprintln(c.rank.Stderr, "farmrun:", err)
	}
}

func (p *process) fork(theirs taskprocess.Files, env []string) error {
	null, err := os.Open(os.DevNull)
	if err != nil {
		return err
	}
	defer closeAll(null)
	var printer *os.File
	p.output, printer, err = newOutput(os.Stderr, &p.memory.Printed)
	if err != nil {
		return err
	}
	defer closeAll(printer)
	p.os, err = os.StartProcess(executable(), os.Args, &os.ProcAttr{
		Env:   append(slices.Clip(env), taskprocess.Variable+"=1"),
		Files: append([]*os.File{null, printer, printer}, theirs.List()...),
		// In a group of its own it escapes the terminal's Ctrl-C, and dies with its children.
		Sys: &syscall.SysProcAttr{Setpgid: true},
	})
	if err != nil {
		return err
	}
	go func() {
		state, _ := p.os.Wait() // without a state, failure says no more than that it ended
		p.state.Store(state)
		p.end()
	}()
	return nil
}

// executable returns this very program, even if its file has since been rebuilt.
func executable() string {
	const self = "/proc/self/exe"
	path, _ := os.Executable()
	running, err := os.Stat(self)
	if named, _ := os.Stat(path); err != nil || os.SameFile(running, named) {
		return path // which, unlike self, gives the process its name in ps
	}
	return self
}

// wake tells the process that the memory has changed, if it is waiting for that.
func (p *process) wake() {
	if p.memory.Asleep.Load() && p.memory.Asleep.Swap(false) {
		_, _ = p.wakeups.Write([]byte{0}) // a process that has died is noticed elsewhere
	}
}

// dismiss cancels the running task's context and lets the process end.
func (p *process) dismiss(killAt time.Duration) {
	if !p.dismissed {
		p.dismissed, p.killAt = true, killAt
		closeAll(p.dismissal, p.wakeups)
	}
}

func (p *process) killFor(cause event.Failure) {
	p.cause = &cause
	p.kill()
}

func (p *process) kill() {
	if p.os == nil {
		p.end()
		return
	}
	_ = p.os.Kill()
	if !p.killed { // one that hangs on a dead file server cannot die, and is left behind
		p.killed = true
		time.AfterFunc(clock.Silence/3, p.end)
	}
}

// printed returns the end of what the process has printed since its last task began.
func (p *process) printed() string {
	if p.output == nil {
		return ""
	}
	return p.output.since(p.memory.Mark.Load())
}

// close frees a process that has ended, and ends whatever it left running.
func (p *process) close() {
	closeAll(p.dismissal, p.wakeups)
	if p.os != nil {
		_ = syscall.Kill(-p.os.Pid, syscall.SIGKILL)
		taskprocess.Abandon(p.spec, p.memory)
	}
	if p.output != nil {
		p.output.close()
	}
	if p.memory != nil {
		p.memory.Close()
	}
}
