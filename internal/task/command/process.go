package command

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"syscall"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/sys/unix"

	"github.com/farmrun/farmrun/internal/clock"
	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/task"
	"github.com/farmrun/farmrun/internal/task/child"
)

const (
	// exitInterval is the time between looks at a silent command, which may have ended and left
	// its pipes to a child.
	exitInterval = 50 * time.Millisecond
	readBytes    = 64 << 10
)

// A process is one run of a program. One thread starts it, reads its pipes and reaps it, since
// a trivial command would spend much of its time on the hand-overs between goroutines.
type process struct {
	path      string
	argv, env []string
	dir       string
	maxOutput int64
	discard   bool   // stdout is no part of the result
	forks     bool   // it may leave a process that has neither its group nor its pipes
	marked    string // the folder whose child.Mark is in env, or ""
	buffer    []byte // of readBytes
	stopFor   func(context.Context) task.Stop
	copies    [2][]io.Writer // get all of stdout and stderr
	terminal  bool           // it has this process's group and stdin, and each other stream that has no copy

	copyErr   error
	pid       int
	polls     [2]unix.PollFd // stdout and stderr; poll skips one that has ended, whose Fd is -1
	stop      context.CancelFunc
	stdout    []byte
	tails     [2]tail // of stdout and stderr
	usage     store.Usage
	overLimit bool // stdout has passed maxOutput
}

// useTerminal shows the program's streams, by way of a pipe only where they are needed here too.
func (p *process) useTerminal(needsStdout bool) {
	p.terminal = true
	for i, stream := range []*os.File{os.Stdout, os.Stderr} {
		if len(p.copies[i]) > 0 || i == 0 && needsStdout {
			p.copies[i] = append(p.copies[i], stream)
		}
	}
}

// run returns once the program and all that it has started are gone.
func (p *process) run(ctx context.Context, started func(group int)) error {
	runtime.LockOSThread() // the parent-death signal comes when the thread that forked ends
	defer runtime.UnlockOSThread()
	pipes, err := p.start()
	defer child.Close(pipes...)
	if err != nil {
		return task.StartError(p.argv[0], p.dir, err)
	}
	started(p.pid)
	err = p.supervise(ctx, pipes)
	if p.overLimit {
		return fmt.Errorf("stdout is over the limit of %s; raise max_output, set output: none, or write to a file in {_out}",
			humanize.IBytes(uint64(p.maxOutput)))
	}
	return err
}

// start returns the pipes' reading ends, which the caller must close even after an error.
func (p *process) start() (pipes []int, err error) {
	null, err := unix.Open(os.DevNull, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	defer child.Close(null)
	files := []uintptr{uintptr(null)}
	for i := range p.polls {
		ends, err := child.Pipe()
		if err != nil {
			return pipes, err
		}
		defer child.Close(ends[1])
		pipes = append(pipes, ends[0])
		files = append(files, uintptr(ends[1]))
		p.polls[i] = unix.PollFd{Fd: int32(ends[0]), Events: unix.POLLIN}
	}
	attr := &syscall.ProcAttr{Dir: p.dir, Env: p.env, Sys: child.Attributes(), Files: files}
	if p.terminal {
		attr.Sys, files[0] = nil, 0
		for i, copies := range p.copies {
			if len(copies) == 0 {
				files[i+1] = uintptr(i + 1)
			}
		}
	}
	p.pid, err = syscall.ForkExec(p.path, p.argv, attr)
	if errors.Is(err, syscall.ENOEXEC) { // a script with no #! line, which a shell would run
		p.pid, err = syscall.ForkExec(posixShell, append([]string{shellName, "-c", `"$0" "$@"`, p.path}, p.argv[1:]...), attr)
	}
	return pipes, err
}

// supervise waits for the program, and then ends what it has left. When ctx ends or stdout
// passes its limit, another goroutine ends them all, while this one goes on reading and waiting.
func (p *process) supervise(ctx context.Context, pipes []int) error {
	ctx, p.stop = context.WithCancel(ctx)
	defer p.stop()
	meter := child.StartMeter(p.pid)
	ended := make(chan struct{})
	preventEnd := context.AfterFunc(ctx, func() {
		meter.Sample()
		stop := p.stopFor(ctx)
		p.family(pipes).End(stop.Signal, stop.Grace, time.Sleep)
		close(ended)
	})
	var account syscall.Rusage
	err := p.wait(&account)
	p.usage = meter.Stop(&account)
	prevented := preventEnd()
	if prevented {
		p.drain()
		if p.hasOpenPipe() || p.forks || syscall.Kill(-p.pid, 0) == nil {
			p.family(pipes).End(syscall.SIGTERM, child.Linger, p.readFor)
		}
	} else {
		for !clock.Closed(ended) {
			p.read(child.PollInterval)
		}
		err = stopped(ctx)
	}
	p.read(0)
	return err
}

func (p *process) family(pipes []int) *child.Family {
	family := child.NewFamily(p.pid, pipes...)
	if p.marked != "" {
		family.AddMarked(p.marked)
	}
	return family
}

// wait reads until the program has ended. It blocks on the program only once the pipes have
// ended, as they usually do at the same moment.
func (p *process) wait(account *syscall.Rusage) error {
	for {
		p.read(exitInterval)
		options := 0
		if p.hasOpenPipe() {
			options = syscall.WNOHANG
		}
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(p.pid, &status, options, account)
		switch {
		case errors.Is(err, syscall.EINTR) || pid == 0:
		case err != nil:
			return fmt.Errorf("cannot wait for the command: %w", err)
		case status != 0:
			return exitError(status)
		default:
			return nil
		}
	}
}

func (p *process) hasOpenPipe() bool { return p.polls[0].Fd >= 0 || p.polls[1].Fd >= 0 }

// drain reads until the pipes close, or for linger. The first read does not depend on the
// clock, so that all that the command itself wrote is read however busy the host is.
func (p *process) drain() {
	const maxPipeBytes = 1 << 20
	for i := 0; i <= maxPipeBytes/readBytes && p.hasOpenPipe() && p.read(0); i++ {
	}
	for deadline := time.Now().Add(child.Linger); p.hasOpenPipe() && !p.overLimit && time.Now().Before(deadline); {
		p.read(child.PollInterval)
	}
}

// readFor reads for a while, so that no process blocks on a full pipe as it exits.
func (p *process) readFor(d time.Duration) {
	for deadline := time.Now().Add(d); time.Now().Before(deadline); {
		p.read(d)
	}
}

// read takes what the pipes hold, and reports whether anything happened within the timeout.
func (p *process) read(timeout time.Duration) bool {
	if n, err := unix.Poll(p.polls[:], int(timeout.Milliseconds())); n <= 0 {
		return errors.Is(err, unix.EINTR)
	}
	for i := range p.polls {
		poll := &p.polls[i]
		if poll.Fd < 0 || poll.Revents == 0 {
			continue
		}
		n, err := unix.Read(int(poll.Fd), p.buffer)
		p.tails[i].add(p.buffer[:max(n, 0)])
		for _, to := range p.copies[i] {
			_, failed := to.Write(p.buffer[:max(n, 0)])
			p.copyErr = cmp.Or(p.copyErr, failed)
		}
		switch {
		case errors.Is(err, unix.EINTR):
		case n <= 0:
			poll.Fd = -1
		case i > 0 || p.discard:
		case p.overLimit || int64(len(p.stdout)+n) > p.maxOutput:
			p.overLimit = true
			p.stop()
		default:
			p.stdout = append(p.stdout, p.buffer[:n]...)
		}
	}
	return true
}
