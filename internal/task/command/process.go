package command

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"syscall"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/sys/unix"

	"github.com/farmrun/farmrun/internal/clock"
	"github.com/farmrun/farmrun/internal/transport/mpi"
)

const (
	// linger is how long a filter such as >(tee log) may go on writing after the command
	// has ended, and then how long what is left has between SIGTERM and SIGKILL.
	linger = 200 * time.Millisecond
	// pollInterval is the time between looks at processes that are not our children.
	pollInterval = 10 * time.Millisecond
	readBytes    = 64 << 10
)

// A job is a program to run.
type job struct {
	path      string
	argv, env []string
	dir       string
	maxOutput int64
	merge     bool // stdout goes with stderr
	forks     bool // it may leave a process that has neither its group nor its pipes
	started   func(pgid int)
}

// A runner runs jobs one after another, with the same buffers.
type runner struct {
	null   *os.File
	waker  [2]int // a pipe that ends a poll when the process or the context has ended
	buffer []byte
	stdout []byte
	stderr tail
}

func (r *runner) open() (err error) {
	if r.null != nil {
		return nil
	}
	// An MPI program that inherits the launcher's descriptors takes itself for one of our ranks.
	mpi.CloseOnExec()
	r.waker, err = pipe()
	if err != nil {
		return err
	}
	r.null, err = os.Open(os.DevNull)
	if err != nil {
		closeAll(r.waker[:]...)
	}
	r.buffer = make([]byte, readBytes)
	return err
}

func (r *runner) close() error {
	if r.null == nil {
		return nil
	}
	closeAll(r.waker[:]...)
	err := r.null.Close()
	r.null = nil
	return err
}

// forget empties the buffers, and lets go of a large one.
func (r *runner) forget() {
	r.stdout, r.stderr.data = r.stdout[:0], r.stderr.data[:0]
	if cap(r.stdout) > 1<<20 {
		r.stdout = nil
	}
}

func (r *runner) wake() { _, _ = unix.Write(r.waker[1], []byte{0}) }

func closeAll(fds ...int) {
	for _, fd := range fds {
		if fd >= 0 {
			_ = unix.Close(fd)
		}
	}
}

// A process is a running job.
type process struct {
	*runner
	job       *job
	pid       int
	polls     [4]unix.PollFd // by the indexes below; poll skips one that is closed, whose Fd is -1
	exit      chan error
	overLimit bool // stdout has passed maxOutput
}

const (
	pollStdout = iota
	pollStderr
	pollWaker
	pollProcess
)

// run returns once the job and all that it has started are gone.
func (r *runner) run(ctx context.Context, j *job) error {
	runtime.LockOSThread() // the parent-death signal comes when the thread that forked ends
	defer runtime.UnlockOSThread()
	p := &process{runner: r, job: j, exit: make(chan error, 1)}
	if err := p.start(); err != nil {
		return startError(j, err)
	}
	defer func() { closeAll(int(p.polls[pollStdout].Fd), int(p.polls[pollStderr].Fd)) }()
	if j.started != nil {
		j.started(p.pid)
	}
	// Both callers of wake are waited for, so that neither can write to a pipe that has been closed.
	reaped, cancelled := make(chan struct{}), make(chan struct{})
	if p.polls[pollProcess].Fd < 0 {
		go func() { p.exit <- wait(p.pid); r.wake(); close(reaped) }()
	} else { // read reaps it, which saves a thread and a wake-up for each task
		close(reaped)
		defer p.reap()
	}
	stop := context.AfterFunc(ctx, func() { r.wake(); close(cancelled) })
	err := p.supervise(ctx)
	<-reaped
	prevented := stop()
	if !prevented {
		<-cancelled
	}
	return err
}

func (p *process) start() (err error) {
	if err := p.open(); err != nil {
		return err
	}
	stderr, err := pipe()
	if err != nil {
		return err
	}
	stdout, out := [2]int{-1, -1}, stderr[1]
	if !p.job.merge {
		stdout, err = pipe()
		if err != nil {
			closeAll(stderr[:]...)
			return err
		}
		out = stdout[1]
	}
	defer closeAll(stdout[1], stderr[1])
	attr := &syscall.ProcAttr{Dir: p.job.dir, Env: p.job.env, Sys: processAttributes(),
		Files: []uintptr{p.null.Fd(), uintptr(out), uintptr(stderr[1])}}
	p.pid, err = syscall.ForkExec(p.job.path, p.job.argv, attr)
	if errors.Is(err, syscall.ENOEXEC) { // a script with no #! line, which a shell would run
		p.pid, err = syscall.ForkExec(posixShell, append([]string{shellName, "-c", `"$0" "$@"`, p.job.path}, p.job.argv[1:]...), attr)
	}
	if err != nil {
		closeAll(stdout[0], stderr[0])
		return err
	}
	for i, fd := range [...]int{stdout[0], stderr[0], p.waker[0], openProcess(p.pid)} {
		p.polls[i] = unix.PollFd{Fd: int32(fd), Events: unix.POLLIN}
	}
	return nil
}

// reap waits for a process that is being polled.
func (p *process) reap() {
	if poll := &p.polls[pollProcess]; poll.Fd >= 0 {
		p.exit <- wait(p.pid)
		closeAll(int(poll.Fd))
		poll.Fd, poll.Revents = -1, 0
	}
}

func wait(pid int) error {
	var status syscall.WaitStatus
	for {
		switch _, err := syscall.Wait4(pid, &status, 0, nil); {
		case errors.Is(err, syscall.EINTR):
		case err != nil:
			return fmt.Errorf("cannot wait for the command: %w", err)
		case status != 0:
			return exitError(status)
		default:
			return nil
		}
	}
}

func (p *process) supervise(ctx context.Context) error {
	for len(p.exit) == 0 && ctx.Err() == nil && !p.overLimit {
		p.read(time.Hour)
	}
	var err error
	if len(p.exit) == 0 {
		p.end(clock.Kill / 2)
		err = stopped(ctx)
	} else {
		p.drain()
		err = <-p.exit
		if p.hasOpenPipe() || p.job.forks || syscall.Kill(-p.pid, 0) == nil {
			p.end(linger)
		}
	}
	if p.overLimit {
		return fmt.Errorf("stdout is over the limit of %s; raise max_output, set output: none, or write to a file in {_out}",
			humanize.IBytes(uint64(p.job.maxOutput)))
	}
	return err
}

func (p *process) hasOpenPipe() bool {
	return p.polls[pollStdout].Fd >= 0 || p.polls[pollStderr].Fd >= 0
}

// drain reads until the pipes close, or for linger. The first read does not depend on the
// clock, so that all that the command itself wrote is read however busy the host is.
func (p *process) drain() {
	const maxPipeBytes = 1 << 20
	for i := 0; i <= maxPipeBytes/readBytes && p.hasOpenPipe() && p.read(0); i++ {
	}
	for deadline := time.Now().Add(linger); p.hasOpenPipe() && !p.overLimit && time.Now().Before(deadline); {
		p.read(pollInterval)
	}
}

// end stops all of the job's processes, and reads on so that none blocks as it exits.
func (p *process) end(grace time.Duration) {
	f := newFamily(p.pid, int(p.polls[pollStdout].Fd), int(p.polls[pollStderr].Fd))
	for _, signal := range [...]syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		for deadline := time.Now().Add(grace); f.signal(signal) && time.Now().Before(deadline); {
			for next := time.Now().Add(pollInterval); time.Now().Before(next); {
				p.read(pollInterval)
			}
			if signal == syscall.SIGTERM {
				signal = 0 // a second one means "hurry" to mpirun, which then leaves its files
			}
		}
		grace = linger
	}
	p.read(0)
}

// read takes what the pipes hold, and reports whether anything happened within the timeout.
func (p *process) read(timeout time.Duration) bool {
	if n, err := unix.Poll(p.polls[:], int(timeout.Milliseconds())); n <= 0 {
		return errors.Is(err, unix.EINTR)
	}
	if p.polls[pollProcess].Revents != 0 {
		p.reap()
	}
	for i := range p.polls {
		poll := &p.polls[i]
		if poll.Fd < 0 || poll.Revents == 0 {
			continue
		}
		switch n, err := unix.Read(int(poll.Fd), p.buffer); {
		case errors.Is(err, unix.EINTR) || i == pollWaker:
		case n <= 0:
			closeAll(int(poll.Fd))
			poll.Fd = -1
		case i == pollStderr:
			p.stderr.add(p.buffer[:n])
		case p.overLimit || int64(len(p.stdout)+n) > p.job.maxOutput:
			p.overLimit = true
		default:
			p.stdout = append(p.stdout, p.buffer[:n]...)
		}
	}
	return true
}
