package worker

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/farmrun/farmrun/internal/clock"
	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/protocol"
	"github.com/farmrun/farmrun/internal/task/command"
	"github.com/farmrun/farmrun/internal/task/share"
	"github.com/farmrun/farmrun/worker/internal/lane"
)

// processVariable is set in the environment of a task process.
const processVariable = "FARMRUN_TASK_PROCESS"

// ends are the task process's ends of what joins it to its rank, in the order of their
// descriptors from 3 on.
type ends struct {
	memory   *os.File
	rope     *os.File // rings the rank's bell
	alarm    *os.File // a byte wakes the process
	lifeline *os.File // its end of file dismisses the process, also when the rank is killed
}

func (e *ends) files() []*os.File { return []*os.File{e.memory, e.rope, e.alarm, e.lifeline} }

func closeAll(files ...*os.File) {
	for _, f := range files {
		_ = f.Close() // of a nil file, or for the second time, does no harm
	}
}

// A process is the rank's handle on a task process. Under isolation: none it is a goroutine
// that works just the same, but cannot be killed and is left behind instead.
type process struct {
	lane            *lane.Lane
	alarm, lifeline *os.File
	os              *os.Process // nil for a goroutine
	output          *output     // nil for a goroutine

	ended  chan struct{}
	end    func()                          // closes ended, once
	state  atomic.Pointer[os.ProcessState] // nil unless it has really ended
	killed bool

	born, heeded time.Duration // when it started, and last had no task waiting to be claimed
	claimed      uint32
	since        time.Duration // when the running task was first seen
	dismissed    bool
	killAt       time.Duration  // once it is dismissed
	cause        *event.Failure // why the rank killed it
}

func (s *slot) spawn() error {
	p := &process{ended: make(chan struct{}), born: s.now, since: s.now, heeded: s.now}
	bell := s.Waker
	p.end = sync.OnceFunc(func() {
		close(p.ended)
		bell.Wake()
	})
	theirs, err := p.connect(bell)
	if err == nil {
		begin := protocol.Encode(protocol.Begin{Setup: *s.setup, Rank: s.Endpoint.Rank(), Slot: s.index, SharedDir: share.Dir(s.setup.Token, s.Host)}, 0)
		if !postLetter(&p.lane.Inbox, begin, nil) {
			err = errors.New("the command and the parameters' names take more than 4 MiB")
		}
	}
	switch {
	case err != nil:
	case s.setup.InProcess:
		go p.serveInProcess(s.worker, theirs, s.env)
		s.process = p
		return nil
	default:
		err = p.start(theirs, s.env)
	}
	closeAll(theirs.files()...)
	if err != nil {
		p.close()
		return fmt.Errorf("cannot start a task process: %w", err)
	}
	s.process = p
	return nil
}

func (p *process) connect(bell *clock.Waker) (theirs ends, err error) {
	if p.lane, theirs.memory, err = lane.New(); err != nil {
		return theirs, err
	}
	if theirs.rope, err = bell.File(); err != nil {
		return theirs, err
	}
	if theirs.alarm, p.alarm, err = os.Pipe(); err != nil {
		return theirs, err
	}
	theirs.lifeline, p.lifeline, err = os.Pipe()
	return theirs, err
}

func (p *process) serveInProcess(w *worker, theirs ends, env []string) {
	defer p.end()
	if err := serve(theirs, w.Functions, env, func() {}); err != nil {
		fmt.Fprintln(w.Stderr, "farmrun:", err)
	}
}

func (p *process) start(theirs ends, env []string) error {
	null, err := os.Open(os.DevNull)
	if err != nil {
		return err
	}
	defer closeAll(null)
	var printer *os.File
	if p.output, printer, err = newOutput(os.Stderr, &p.lane.Printed); err != nil {
		return err
	}
	defer closeAll(printer)
	p.os, err = os.StartProcess(executable(), os.Args, &os.ProcAttr{
		Env:   append(env[:len(env):len(env)], processVariable+"=1"),
		Files: append([]*os.File{null, printer, printer}, theirs.files()...),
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

// wake tells the process that the lane has changed, if it is waiting for that.
func (p *process) wake() {
	if p.lane.Asleep.Load() && p.lane.Asleep.Swap(false) {
		_, _ = p.alarm.Write([]byte{0}) // a process that has died is noticed elsewhere
	}
}

// dismiss cancels the running task's context and lets the process end.
func (p *process) dismiss(killAt time.Duration) {
	if !p.dismissed {
		p.dismissed, p.killAt = true, killAt
		closeAll(p.lifeline, p.alarm)
	}
}

func (p *process) kill() {
	if p.os == nil {
		p.end()
	} else {
		_ = p.os.Kill()
		if !p.killed { // one that hangs on a dead file server cannot die, and is left behind
			p.killed = true
			time.AfterFunc(clock.Silence/3, p.end)
		}
	}
}

// printed returns the end of what the process has printed since its last task began.
func (p *process) printed() string {
	if p.output == nil {
		return ""
	}
	return p.output.since(p.lane.Mark.Load())
}

// close frees a process that has ended, and ends whatever it left running.
func (p *process) close() {
	closeAll(p.lifeline, p.alarm)
	if p.os != nil {
		_ = syscall.Kill(-p.os.Pid, syscall.SIGKILL)
		endCommand(p.lane)
	}
	if p.output != nil {
		p.output.close()
	}
	if p.lane != nil {
		p.lane.Close()
	}
}

// endCommand kills the command that a task process was running, and removes its folders.
func endCommand(l *lane.Lane) {
	group := l.Group.Load()
	if group <= 1 {
		return
	}
	paths, _, _ := strings.Cut(string(l.Leftovers[:]), "\x00\x00")
	// A folder that cannot be removed now is swept up by the master at the run's end.
	_ = command.Abandon(int(group), strings.FieldsFunc(paths, func(r rune) bool { return r == 0 }))
}
