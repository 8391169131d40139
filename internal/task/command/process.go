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
	// nap is the time between looks at processes that are not our children.
	nap       = 10 * time.Millisecond
	readBytes = 64 << 10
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
	bell   [2]int // a pipe that ends a poll when the process or the context has ended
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
	if r.bell, err = pipe(); err != nil {
		return err
	}
	if r.null, err = os.Open(os.DevNull); err != nil {
		closeAll(r.bell[:]...)
	}
	r.buffer = make([]byte, readBytes)
	return err
}

func (r *runner) close() error {
	if r.null == nil {
		return nil
	}
	closeAll(r.bell[:]...)
	err := r.null.Close()
	r.null = nil
	return err
}

// forget empties the buffers, and lets go of a large one.
func (r *runner) forget() {
	if r.stdout, r.stderr.data = r.stdout[:0], r.stderr.data[:0]; cap(r.stdout) > 1<<20 {
		r.stdout = nil
	}
}

func (r *runner) ring() { _, _ = unix.Write(r.bell[1], []byte{0}) }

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
	job     *job
	pid     int
	polls   [4]unix.PollFd // stdout, stderr, the bell and the process itself; what is closed is -1
	exit    chan error
	flooded bool
}

// run returns once the job and all that it has started are gone.
func (r *runner) run(ctx context.Context, j *job) error {
	runtime.LockOSThread() // the parent-death signal comes when the thread that forked ends
	defer runtime.UnlockOSThread()
	p := &process{runner: r, job: j, exit: make(chan error, 1)}
	if err := p.start(); err != nil {
		return startError(j, err)
	}
	defer func() { closeAll(int(p.polls[0].Fd), int(p.polls[1].Fd)) }()
	if j.started != nil {
		j.started(p.pid)
	}
	// Both ringers are waited for, so that neither can write to a bell that has been closed.
	reaped, cancelled := make(chan struct{}), make(chan struct{})
	if p.polls[pollProcess].Fd < 0 {
		go func() { p.exit <- wait(p.pid); r.ring(); close(reaped) }()
	} else { // read reaps it, which spares a thread and its waking
		close(reaped)
		defer p.reap()
	}
	stop := context.AfterFunc(ctx, func() { r.ring(); close(cancelled) })
	err := p.supervise(ctx)
	if <-reaped; !stop() {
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
		if stdout, err = pipe(); err != nil {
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
	for i, fd := range [...]int{stdout[0], stderr[0], p.bell[0], openProcess(p.pid)} {
		p.polls[i] = unix.PollFd{Fd: int32(fd), Events: unix.POLLIN}
	}
	return nil
}

const pollProcess = 3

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
	for len(p.exit) == 0 && ctx.Err() == nil && !p.flooded {
		p.read(-1)
	}
	var err error
	if len(p.exit) == 0 {
		p.end(clock.Kill / 2)
		err = stopped(ctx)
	} else {
		p.drain()
		if err = <-p.exit; p.piped() || p.job.forks || syscall.Kill(-p.pid, 0) == nil {
			p.end(linger)
		}
	}
	if p.flooded {
		return fmt.Errorf("stdout is over the limit of %s; raise max_output, set output: none, or write to a file in {_out}",
			humanize.IBytes(uint64(p.job.maxOutput)))
	}
	return err
}

func (p *process) piped() bool { return p.polls[0].Fd >= 0 || p.polls[1].Fd >= 0 }

// drain reads until the pipes close, or for linger. The first read does not depend on the
// clock, so that all that the command itself wrote is read however busy the host is.
func (p *process) drain() {
	const fullestPipe = 1 << 20
	for i := 0; i <= fullestPipe/readBytes && p.piped() && p.read(0); i++ {
	}
	for deadline := time.Now().Add(linger); p.piped() && !p.flooded && time.Now().Before(deadline); {
		p.read(nap)
	}
}

// end stops all of the job's processes, and reads on so that none blocks as it says goodbye.
func (p *process) end(grace time.Duration) {
	f := newFamily(p.pid, int(p.polls[0].Fd), int(p.polls[1].Fd))
	for _, signal := range [...]syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		for deadline := time.Now().Add(grace); f.signal(signal) && time.Now().Before(deadline); {
			for next := time.Now().Add(nap); time.Now().Before(next); {
				p.read(nap)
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
// A negative timeout is for ever.
func (p *process) read(timeout time.Duration) bool {
	ms := int(timeout.Milliseconds())
	if timeout < 0 {
		ms = -1
	}
	if n, err := unix.Poll(p.polls[:], ms); n <= 0 {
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
		case errors.Is(err, unix.EINTR) || int(poll.Fd) == p.bell[0]:
		case n <= 0:
			closeAll(int(poll.Fd))
			poll.Fd = -1
		case i == 1:
			p.stderr.add(p.buffer[:n])
		case p.flooded || int64(len(p.stdout)+n) > p.job.maxOutput:
			p.flooded = true
		default:
			p.stdout = append(p.stdout, p.buffer[:n]...)
		}
	}
	return true
}
