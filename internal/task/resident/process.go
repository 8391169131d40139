// Package resident runs tasks in a process that a slot starts once and keeps, with one task in
// flight. It has the kind of task that speaks JSON Lines; package python builds on its Process.
package resident

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/farmrun/farmrun/internal/clock"
	"github.com/farmrun/farmrun/internal/task"
	"github.com/farmrun/farmrun/internal/task/child"
	"github.com/farmrun/farmrun/internal/task/folder"
)

// The named pipes in a Process's folder. Wrappers and containers close inherited descriptors.
const (
	inputPipe  = "input"
	outputPipe = "output"
)

// A Process is a running resident program, with a folder of its own.
type Process struct {
	Dir     string
	Answers *bufio.Reader // its errors are those of End

	slot *task.SlotInfo
	// This side holds both pipes open both ways. Opening then never blocks, and the program may
	// close and reopen them. Their ends tell nothing anyway, since a forked child keeps them open.
	input, output int
	exit          [2]int // a pipe that gets a byte when the program has ended
	pid           int
	status        syscall.WaitStatus
	exited        chan struct{}
	kill          func(task.Stop)
	poller        clock.Poller
}

// NewProcess makes the folder and the pipes. The caller must Close it.
func NewProcess(slot *task.SlotInfo) (p *Process, err error) {
	p = &Process{slot: slot, input: -1, output: -1, exit: [2]int{-1, -1}}
	p.Answers = bufio.NewReaderSize((*answerReader)(p), 64<<10)
	// Of all folders, a container is surest to see the config's. Not every file system has pipes.
	// A slot that ends may remove the first just as it is made.
	for _, parent := range []string{slot.Folders.Residents(), slot.Folders.Residents(), os.TempDir()} {
		err = p.makePipes(parent)
		if err == nil {
			return p, nil
		}
		p.Close()
	}
	return nil, fmt.Errorf("cannot make named pipes in the config's folder or in TMPDIR: %w; make one of them writable", err)
}

func (p *Process) makePipes(parent string) (err error) {
	_ = os.MkdirAll(parent, 0o777) // MkdirTemp tells if it is missing
	p.Dir, err = os.MkdirTemp(parent, "farmrun-slot-")
	if err != nil {
		return err
	}
	for name, fd := range map[string]*int{inputPipe: &p.input, outputPipe: &p.output} {
		path := filepath.Join(p.Dir, name)
		err = unix.Mkfifo(path, 0o600)
		if err == nil {
			*fd, err = unix.Open(path, unix.O_RDWR|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
		}
		if err != nil {
			return &os.PathError{Op: "mkfifo", Path: path, Err: err}
		}
	}
	p.exit, err = child.Pipe()
	return err
}

// Start starts the program. What it prints goes to stderr, and its stdin is empty. leftovers are
// further paths to remove if the slot is killed.
func (p *Process) Start(cmd *exec.Cmd, leftovers ...string) error {
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = os.Stderr, os.Stderr, child.Attributes()
	if p.slot.Terminal {
		cmd.Stdin, cmd.Stdout, cmd.SysProcAttr = os.Stdin, os.Stdout, nil
	}
	started, exited := make(chan error), make(chan struct{})
	go func() {
		runtime.LockOSThread() // the parent-death signal comes when the thread that forked ends
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		started <- err
		if err == nil {
			_ = cmd.Wait() // the status tells
			p.status, _ = cmd.ProcessState.Sys().(syscall.WaitStatus)
			close(exited)
			_, _ = unix.Write(p.exit[1], []byte{0})
		}
	}()
	if err := <-started; err != nil {
		return task.StartError(cmd.Args[0], cmd.Dir, err)
	}
	p.pid, p.exited = cmd.Process.Pid, exited
	var once sync.Once
	p.kill = func(stop task.Stop) {
		if p.slot.Terminal { // it leads no group
			_ = cmd.Process.Kill()
			return
		}
		once.Do(func() { child.NewFamily(p.pid).End(stop.Signal, stop.Grace, time.Sleep) })
	}
	p.slot.Track(p.pid, append(leftovers, p.Dir))
	return nil
}

// Running reports whether p has been started, and has not ended.
func (p *Process) Running() bool { return p != nil && p.exited != nil && !clock.Closed(p.exited) }

// EndWith ends the program when ctx ends, unless release is called first. If it does, release waits
// for that, since a program that is being stopped must get no further task.
func (p *Process) EndWith(ctx context.Context) (release func()) {
	prevent := context.AfterFunc(ctx, func() { p.kill(p.slot.StopFor(ctx)) })
	return func() {
		if !prevent() {
			p.kill(p.slot.StopFor(ctx))
			<-p.exited
		}
	}
}

// End ends the program with all that it has started, and returns how it ended, as a *task.Error.
func (p *Process) End() error {
	p.kill(task.Stop{Signal: syscall.SIGTERM, Grace: child.Linger})
	<-p.exited
	return task.ExitError(p.status)
}

// await returns true once fd is ready, and false once the program has ended and fd is not ready.
func (p *Process) await(fd int, events int16) bool {
	for {
		polls := []unix.PollFd{{Fd: int32(fd), Events: events}, {Fd: int32(p.exit[0]), Events: unix.POLLIN}}
		ready := p.poller.Poll(polls, time.Hour)
		if ready {
			return polls[0].Revents != 0
		}
	}
}

// Send writes to the program's input. Its errors are those of End.
func (p *Process) Send(b []byte) error {
	for {
		b = b[writePipe(p.input, b):]
		if len(b) == 0 {
			return nil
		}
		if !p.await(p.input, unix.POLLOUT) {
			return p.End()
		}
	}
}

type answerReader Process

func (r *answerReader) Read(b []byte) (int, error) {
	p := (*Process)(r)
	for p.await(p.output, unix.POLLIN) {
		n, _ := unix.Read(p.output, b)
		if n > 0 {
			return n, nil
		}
	}
	return 0, p.End()
}

// awaitRead waits until the program has read all of its input, and returns false if it ends first.
func (p *Process) awaitRead() bool {
	for pause := 10 * time.Microsecond; p.Running() && clock.Readable(p.input, 0); pause = min(2*pause, 20*time.Millisecond) {
		time.Sleep(pause)
	}
	return p.Running() || !clock.Readable(p.input, 0)
}

// Blame turns the end of a program that never read its task, of so many bytes, into a fault of the set-up.
func (p *Process) Blame(err error, sent int) error {
	if !errors.As(err, new(*task.Error)) || p.Running() {
		return err
	}
	if n, _ := io.ReadFull(pipeReader(p.input), make([]byte, sent)); n < sent {
		return err
	}
	return &task.SetupError{Err: fmt.Errorf("the resident process ended between two tasks: %w", err)}
}

// A pipeReader fails when the pipe is empty.
type pipeReader int

func (fd pipeReader) Read(b []byte) (int, error) {
	n, err := unix.Read(int(fd), b)
	return max(n, 0), err
}

// Close ends the program's input, gives it a moment to end by itself, and removes the folder.
func (p *Process) Close() {
	if p == nil {
		return
	}
	_ = unix.Close(p.input)
	if p.exited != nil {
		select {
		case <-p.exited:
		case <-time.After(clock.Kill / 2):
		}
		_ = p.End()
		clock.Readable(p.exit[0], time.Hour) // the waiting goroutine's last act
	}
	child.Close(p.output, p.exit[0], p.exit[1])
	_ = folder.Remove(p.Dir)
	_ = unix.Rmdir(p.slot.Folders.Residents()) // if this was the last
	p.slot.Track(0, nil)
	*p = Process{slot: p.slot, Answers: p.Answers, input: -1, output: -1, exit: [2]int{-1, -1}}
}
