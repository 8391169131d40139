package worker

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
	"github.com/farmrun/farmrun/worker/internal/lane"
)

// ServeIfTaskProcess returns at once unless a worker started this process to run tasks.
// Then it runs them, and exits.
func ServeIfTaskProcess(functions []*task.Function) {
	if os.Getenv(processVariable) == "" {
		return
	}
	_ = os.Unsetenv(processVariable) // a task may itself run a farmrun program
	var files [4]*os.File
	for i := range files {
		syscall.CloseOnExec(3 + i)
		if i == 3 {
			_ = syscall.SetNonblock(3+i, true) // so that waiting on the lifeline takes no thread
		}
		files[i] = os.NewFile(uintptr(3+i), "rank")
	}
	endGroup := func() { _ = syscall.Kill(-os.Getpid(), syscall.SIGKILL) }
	if err := serve(ends{files[0], files[1], files[2], files[3]}, functions, nil, endGroup); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	endGroup()
	os.Exit(0)
}

// A child is the loop of a task process.
type child struct {
	lane        *lane.Lane
	rope, alarm int
	ctx         context.Context // ends when the rank dismisses the process or dies
	crowded     bool
	runner
}

// serve runs tasks until it is dismissed. If a task does not heed that, it calls overdue.
// A task process passes no env, and is moved to the tasks' folder.
func serve(e ends, functions []*task.Function, env []string, overdue func()) error {
	l, err := lane.Open(e.memory)
	if err != nil {
		closeAll(e.files()...)
		return err
	}
	ctx, cancel := context.WithCancel(context.Background())
	served, watched := make(chan struct{}), make(chan struct{})
	defer func() {
		close(served)
		closeAll(e.files()...)
		<-watched
		l.Close()
	}()
	go func() {
		defer close(watched)
		_, _ = io.Copy(io.Discard, e.lifeline)
		cancel()
		select {
		case <-served:
		case <-time.After(clock.Kill * 3 / 4):
			endCommand(l)
			overdue()
		}
	}()
	c := &child{lane: l, rope: int(e.rope.Fd()), alarm: int(e.alarm.Fd()), ctx: ctx}
	if err := c.begin(functions, env); err != nil {
		return err
	}
	defer c.close()
	c.loop()
	return nil
}

func (c *child) begin(functions []*task.Function, env []string) error {
	size, _ := letterSize(&c.lane.Inbox)
	m, _, err := protocol.Decode(c.lane.Inbox.Take(nil, size))
	begin, ok := m.(*protocol.Begin)
	if !ok {
		return errors.Join(err, protocol.ErrMalformed)
	}
	if env == nil {
		if err := os.Chdir(begin.Setup.Dir); err != nil {
			return err
		}
		env = os.Environ()
	}
	c.crowded, c.runner.newPost = begin.Setup.Crowded, c.newPost
	if err := c.prepare(begin, functions, env, c.lane); err != nil {
		return err
	}
	c.lane.Busy.Store(true)
	c.lane.Ready.Store(true)
	clock.WakeFile(c.rope)
	return nil
}

func (c *child) loop() {
	var entry, result []byte
	claim, read := c.lane.Claim, func() bool { return !c.lane.Unread.Load() }
	for c.lane.Claim() || c.await(claim) {
		if entry = c.receive(entry[:0]); entry == nil {
			return
		}
		if printed := c.lane.Printed.Load(); printed != c.lane.Mark.Load() {
			c.lane.Mark.Store(printed)
		}
		var succeeded bool
		if result, succeeded = c.attempt(c.ctx, entry, result[:0]); c.ctx.Err() != nil {
			return // it was cut off, and whatever it returned means nothing
		}
		if !succeeded {
			c.lane.Unread.Store(true)
		}
		if !c.publish(result) || !succeeded && !c.await(read) {
			return
		}
		if cap(entry)+cap(result) > 4*outboxBound {
			entry, result = nil, nil
		}
	}
}

// await returns true once done does, and false if the process is dismissed first.
func (c *child) await(done func() bool) bool {
	if done() {
		return true
	}
	c.ended = 0
	c.lane.Busy.Store(false)
	defer c.lane.Busy.Store(true)
	for {
		if ok, alive := c.sleep(done, time.Hour); ok || !alive {
			return ok
		}
	}
}

// sleep rings the rank's bell and waits up to d to be woken, unless done already. It tells
// whether done then, and whether the process is still wanted.
func (c *child) sleep(done func() bool, d time.Duration) (ok, alive bool) {
	c.lane.Asleep.Store(true)
	defer c.lane.Asleep.Store(false)
	if done() {
		return true, true
	}
	if clock.WakeFile(c.rope); clock.Readable(c.alarm, d) {
		var b [16]byte
		if n, err := syscall.Read(c.alarm, b[:]); n <= 0 && !errors.Is(err, syscall.EINTR) {
			return false, false
		}
	}
	return done(), true
}

// receive appends the task that was just claimed. It returns nil on dismissal.
func (c *child) receive(entry []byte) []byte {
	ring := &c.lane.Tasks
	if next := ring.Peek(); len(next) >= protocol.TaskHeader && protocol.Size(next) <= len(next) {
		entry = append(entry, next[:protocol.Size(next)]...)
		ring.Skip(len(entry))
		return entry
	}
	for size := protocol.TaskHeader; ; {
		if entry = ring.Take(entry, size-len(entry)); len(entry) >= protocol.TaskHeader {
			size = protocol.Size(entry)
			entry = ring.Take(grow(entry, size-len(entry)), size-len(entry))
		}
		if len(entry) == size {
			return entry
		}
		if !c.await(func() bool { return ring.Len() > 0 }) {
			return nil
		}
	}
}

func (c *child) publish(result []byte) bool {
	ring := &c.lane.Results
	for {
		if result = result[ring.Write(result):]; len(result) == 0 {
			return true
		}
		if !c.await(func() bool { return ring.Room() > 0 }) {
			return false
		}
	}
}
