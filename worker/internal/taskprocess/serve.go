// Package taskprocess is the process in which a slot's attempts run: a copy of the program with
// no MPI in it. Under isolation: none it is a goroutine of the rank that works just the same.
package taskprocess

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"
	"time"

	"github.com/farmrun/farmrun/internal/clock"
	"github.com/farmrun/farmrun/internal/protocol"
	"github.com/farmrun/farmrun/internal/task"
	"github.com/farmrun/farmrun/worker/internal/taskring"
)

// Variable is set in the environment of a task process.
const Variable = "FARMRUN_TASK_PROCESS"

// largeBuffer is the size beyond which a task's and its result's memory is not kept for the next.
const largeBuffer = 4 << 20

// Files join a task process to its rank. They are its descriptors from 3 on.
type Files struct {
	Memory   *os.File
	WakeRank *os.File // a byte written to it wakes the rank
	Wakeups  *os.File // a byte read from it wakes the process
	Dismiss  *os.File // its end of file dismisses the process, also when the rank is killed
}

// List returns the files in the order of their descriptors.
func (f *Files) List() []*os.File { return []*os.File{f.Memory, f.WakeRank, f.Wakeups, f.Dismiss} }

// Close closes the files that there are.
func (f *Files) Close() {
	for _, file := range f.List() {
		_ = file.Close()
	}
}

// Main is the whole of a process that was started with Variable set. It never returns.
func Main(functions []*task.Function) {
	_ = os.Unsetenv(Variable) // a task may itself run a farmrun program
	inherit := func(fd int) *os.File {
		syscall.CloseOnExec(fd)
		return os.NewFile(uintptr(fd), "rank")
	}
	_ = syscall.SetNonblock(6, true) // so that waiting for the dismissal takes no thread
	files := Files{Memory: inherit(3), WakeRank: inherit(4), Wakeups: inherit(5), Dismiss: inherit(6)}
	killGroup := func() { _ = syscall.Kill(-os.Getpid(), syscall.SIGKILL) }
	if err := Serve(files, functions, nil, killGroup); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	killGroup()
	os.Exit(0)
}

// Serve runs tasks until it is dismissed. If a task does not heed that, it calls overdue.
// It moves the process to the tasks' folder. A process of its own passes no env.
func Serve(files Files, functions []*task.Function, env []string, overdue func()) error {
	defer files.Close()
	memory, err := taskring.Open(files.Memory)
	if err != nil {
		return err
	}
	defer memory.Close()
	begin, err := readBegin(memory)
	if err != nil {
		return err
	}
	ctx, stopWatching := watchDismissal(files.Dismiss, begin.Setup.Stop.Grace+clock.Kill*3/4, func() {
		Abandon(memory)
		overdue()
	})
	defer stopWatching()
	rank := &rankLink{Memory: memory, wakeRank: int(files.WakeRank.Fd()), wakeups: int(files.Wakeups.Fd())}
	if err := runTasks(ctx, begin, functions, env, rank); err != nil {
		memory.SetSetupError(err) // the rank tells of it
	}
	return nil
}

// runTasks returns an error only for a fault of the set-up.
func runTasks(ctx context.Context, begin *protocol.Begin, functions []*task.Function, env []string, rank *rankLink) error {
	if err := os.Chdir(begin.Setup.Folders.Dir); err != nil {
		return fmt.Errorf("tasks run in the config's folder, which this host cannot see: %w; keep the campaign on a shared file system", err)
	}
	if env == nil {
		env = os.Environ()
	}
	attempts, err := newAttempts(begin, functions, env, rank)
	if err != nil {
		return err
	}
	defer attempts.close()
	if err := attempts.start(ctx); err != nil || ctx.Err() != nil {
		return err
	}
	return loop(ctx, rank, attempts)
}

func readBegin(memory *taskring.Memory) (*protocol.Begin, error) {
	frame := memory.Inbox.Frame()
	m, _, err := protocol.Decode(frame)
	begin, ok := m.(*protocol.Begin)
	if !ok {
		return nil, errors.Join(err, protocol.ErrMalformed)
	}
	memory.Inbox.SkipFrame(frame)
	return begin, nil
}

// watchDismissal returns a context that ends when the rank dismisses the process or dies. It
// calls overdue unless stop follows within the patience.
func watchDismissal(dismiss *os.File, patience time.Duration, overdue func()) (ctx context.Context, stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	stopped, done := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(done)
		_, _ = io.Copy(io.Discard, dismiss)
		cancel()
		select {
		case <-stopped:
		case <-time.After(patience):
			overdue()
		}
	}()
	return ctx, func() {
		close(stopped)
		_ = dismiss.Close()
		<-done
	}
}

// Abandon ends what the attempt that a task process was running leaves behind.
func Abandon(memory *taskring.Memory) {
	if group, leftovers := memory.Tracked(); group > 1 {
		task.Abandon(group, leftovers)
	}
}

func loop(ctx context.Context, rank *rankLink, attempts *attempts) (err error) {
	var entry, result []byte
	claim := rank.Claim
	outputTaken := func() bool { return !rank.Unread.Load() }
	for rank.await(claim) {
		entry = rank.readTask(entry[:0])
		if entry == nil {
			return nil
		}
		if printed := rank.Printed.Load(); printed != rank.PrintedAtStart.Load() {
			rank.PrintedAtStart.Store(printed)
		}
		result, err = attempts.run(ctx, entry, result[:0])
		if ctx.Err() != nil {
			return nil // it was cut off, and whatever it returned means nothing
		}
		if err != nil {
			return err
		}
		failed := protocol.StatusOf(result) != protocol.Succeeded
		if failed {
			rank.Unread.Store(true)
		}
		if !rank.writeResult(result) || failed && !rank.await(outputTaken) {
			return nil
		}
		if failed {
			err = attempts.start(ctx)
		}
		if err != nil {
			return err
		}
		if cap(entry)+cap(result) > largeBuffer {
			entry, result = nil, nil
		}
	}
	return nil
}
