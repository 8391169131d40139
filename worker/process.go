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
	"github.com/farmrun/farmrun/internal/file"
	"github.com/farmrun/farmrun/internal/protocol"
	"github.com/farmrun/farmrun/internal/task/share"
	"github.com/farmrun/farmrun/worker/internal/taskprocess"
	"github.com/farmrun/farmrun/worker/internal/taskring"
)

func closeAll(files ...*os.File) {
	for _, f := range files {
		_ = f.Close() // of a nil file, or for the second time, does no harm
	}
}

// abandon is a variable so that a test can be a slow file server.
var abandon = taskprocess.Abandon

// filesPerSlot is how many descriptors a rank holds for a slot while its process starts.
const filesPerSlot = 12

// A process is the rank's handle on a task process. Under isolation: none it is a goroutine,
// which cannot be killed and is left behind instead.
//
// Starting a process, waiting for it and removing its files may all hang on a file server. A
// goroutine does them, since the rank's thread must never be silent.
type process struct {
	memory             *taskring.Memory
	wakeups, dismissal *os.File // the rank's ends of taskprocess.Files
	output             *output  // nil for a goroutine

	os         atomic.Pointer[os.Process]
	killed     atomic.Bool
	startError atomic.Pointer[error]
	state      atomic.Pointer[os.ProcessState] // nil unless it has really ended
	gone       chan struct{}                   // closed when nothing is left of it
	ended      chan struct{}                   // closed then too, or when it is left behind
	end        func()                          // closes ended, once

	dismissed bool
	killAt    time.Duration  // once it is dismissed
	cause     *event.Failure // why the rank killed it
	blamed    uint32         // the count of claims at which it did
}

// startProcess returns at once. If the fork fails, the process ends with a startError.
func startProcess(c slotConfig) (*process, error) {
	p := &process{gone: make(chan struct{}), ended: make(chan struct{})}
	p.end = sync.OnceFunc(func() {
		close(p.ended)
		c.rank.Waker.Wake()
	})
	theirs, err := p.connect(c)
	var printer *os.File
	if err == nil && !c.setup.InProcess {
		p.output, printer, err = newOutput(os.Stderr, &p.memory.Printed)
	}
	if err != nil {
		theirs.Close()
		close(p.gone)
		p.close()
		return nil, cannotStart(c, err)
	}
	go func() {
		defer p.end()
		defer close(p.gone)
		if !c.setup.InProcess {
			p.run(c, theirs, printer)
		} else if err := taskprocess.Serve(theirs, c.rank.Functions, c.env, func() {}); err != nil {
			fmt.Fprintln(c.rank.Stderr, "farmrun:", err)
		}
	}()
	return p, nil
}

func cannotStart(c slotConfig, err error) error {
	slots := c.setup.Slots
	if c.rank.Abort != nil { // the ranks share this process
		slots = c.setup.HostSlots
	}
	return fmt.Errorf("cannot start a task process: %w", file.ExplainLimit(err, taskring.Size, 64+filesPerSlot*slots))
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

// run starts the process, waits for it, and ends whatever it has left.
func (p *process) run(c slotConfig, theirs taskprocess.Files, printer *os.File) {
	defer p.output.close()
	child, err := fork(theirs, printer, c.env)
	theirs.Close()
	closeAll(printer)
	if err != nil {
		err = cannotStart(c, err)
		p.startError.Store(&err)
		return
	}
	p.os.Store(child)
	if p.killed.Load() {
		killGroup(child)
	}
	state, _ := child.Wait() // without a state, failure says no more than that it ended
	p.state.Store(state)
	_ = syscall.Kill(-child.Pid, syscall.SIGKILL)
	abandon(p.memory)
}

func fork(theirs taskprocess.Files, printer *os.File, env []string) (*os.Process, error) {
	null, err := os.Open(os.DevNull)
	if err != nil {
		return nil, err
	}
	defer closeAll(null)
	return os.StartProcess(file.Executable(), os.Args, &os.ProcAttr{
		Env:   append(slices.Clip(env), taskprocess.Variable+"=1"),
		Files: append([]*os.File{null, printer, printer}, theirs.List()...),
		// In a group of its own it escapes the terminal's Ctrl-C, and dies with its children.
		Sys: &syscall.SysProcAttr{Setpgid: true},
	})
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

// killFor kills the process for what it did while its count of claims was as given.
func (p *process) killFor(cause event.Failure, claimed uint32) {
	if p.cause == nil && p.state.Load() == nil {
		p.cause, p.blamed = &cause, claimed
	}
	p.kill()
}

// killedForAnother reports whether the task for which the rank killed the process had ended by
// then, so that the kill met the next.
func (p *process) killedForAnother() bool {
	claimed, _ := p.memory.Claims()
	return p.cause != nil && p.cause.Kind == event.FailTimeout && claimed != p.blamed
}

// killGroup kills a task process and its children at once, since the rank may not live to see it end.
func killGroup(leader *os.Process) {
	if leader.Signal(syscall.Signal(0)) == nil { // it is not yet reaped, so the number is still its own
		_ = syscall.Kill(-leader.Pid, syscall.SIGKILL)
	}
	_ = leader.Kill() // a task may have moved it to another group
}

func (p *process) kill() {
	again := p.killed.Swap(true)
	if again {
		return
	}
	if p.output == nil {
		p.end()
		return
	}
	if child := p.os.Load(); child != nil {
		killGroup(child)
	}
	time.AfterFunc(clock.Silence/3, p.end) // one that hangs on a dead file server cannot die, and is left behind
}

// printed returns the end of what the process has printed since its last task began.
func (p *process) printed() string {
	if p.output == nil {
		return ""
	}
	return p.output.since(p.memory.PrintedAtStart.Load())
}

// close frees a process that has ended.
func (p *process) close() {
	closeAll(p.dismissal, p.wakeups)
	if p.memory != nil {
		go func() {
			<-p.gone
			p.memory.Close()
		}()
	}
}
