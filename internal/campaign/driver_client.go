package campaign

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/farmrun/farmrun/internal/task"
	"github.com/farmrun/farmrun/internal/task/share"
	"github.com/farmrun/farmrun/internal/value"
)

// driverID sets the driver's own random stream, and so never changes.
var driverID = value.ID{'d', 'r', 'i', 'v', 'e', 'r'}

// A DriverClient passes a driver function's calls on to the master's Driver. Its methods may be
// called from any goroutine.
type DriverClient struct {
	setup   driverSetup
	program *Program
	conn    *driverConn
	ctx     context.Context // ends when the run stops

	calls   atomic.Int64 // so far
	running atomic.Int64 // calls of Run, now
	waiting sync.Map     // the channel for each open call's reply, by its number

	sharing sync.Mutex // keeps a piece from being replaced while it is read
	reader  *share.Reader
	own     map[string]bool // the names that the driver has shared
}

// runDriverFunction returns when the master has closed the socket: after the function's end, or
// because it is gone itself.
func runDriverFunction(socket *os.File, program *Program) {
	conn, err := newDriverConn(socket)
	if err != nil {
		fmt.Fprintln(os.Stderr, "farmrun:", err)
		return
	}
	defer conn.Close()
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	c := &DriverClient{program: program, conn: conn, ctx: ctx, own: map[string]bool{}}
	if conn.decoder.Decode(&c.setup) != nil {
		return
	}
	c.reader = share.NewReader(c.setup.SharedDir)
	go c.callFunction()
	for {
		var reply driverReply
		if conn.decoder.Decode(&reply) != nil {
			return
		}
		if reply.Stopping {
			stop()
		} else if waiter, ok := c.waiting.Load(reply.Number); ok {
			waiter.(chan driverReply) <- reply
		}
	}
}

func (c *DriverClient) callFunction() {
	err := errors.New("its goroutine was ended") // stays if the driver calls runtime.Goexit
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("panic: %v\n%s", p, debug.Stack())
		}
		last := driverCall{Kind: callReturn}
		if err != nil {
			last.Error = &callError{Text: err.Error()}
		}
		if failed, ok := errors.AsType[*callError](err); ok {
			last.Error.Call = failed.Call
		}
		c.conn.send(last, nil)
	}()
	if failure := os.Chdir(c.setup.Dir); failure != nil {
		err = failure
		return
	}
	slot := &task.SlotInfo{Seed: c.setup.Seed, Shared: c.shared}
	err = c.program.Driver(&task.Context{Context: c.ctx, SlotInfo: slot, ID: driverID}, c)
}

// Params returns the config's parameters as a map, and where they were written.
func (c *DriverClient) Params() (constants value.Value, place string) {
	return c.setup.Constants, c.setup.Place
}

// Run runs one task of f for each of params or, for a team's function, one for each worker.
func (c *DriverClient) Run(ctx context.Context, f *task.Function, params []value.Value) ([]Outcome, error) {
	function := slices.Index(c.program.Functions, f)
	if function < 0 {
		return nil, fmt.Errorf("the function %q was not passed to farm.Main, so the workers do not have it", f.Name)
	}
	if err := ctx.Err(); err != nil {
		return nil, c.interrupted(err)
	}
	running := c.running.Add(1)
	defer c.running.Add(-1)
	reply, err := c.await(ctx, c.begin(driverCall{Kind: callTasks, Function: function, Params: params, Overlapped: running > 1}, nil))
	return reply.Outcomes, err
}

// Share puts data on every host, for the tasks that are submitted from now on.
func (c *DriverClient) Share(ctx context.Context, name string, data []byte) error {
	c.sharing.Lock()
	c.own[name] = true
	call := c.begin(driverCall{Kind: callShare, Name: name, Size: int64(len(data))}, data)
	c.sharing.Unlock()
	_, err := c.await(ctx, call)
	return err
}

// shared is farm.Shared for the driver. Data that the driver itself shared is copied, not mapped:
// sharing the name again removes the piece, and the driver may still hold the bytes.
func (c *DriverClient) shared(name string, _ int) ([]byte, error) {
	c.sharing.Lock()
	defer c.sharing.Unlock()
	pieces := c.setup.Files
	if len(c.own) > 0 {
		// The master answers this even after a stop. If it is gone, this process is about to end.
		call := c.begin(driverCall{Kind: callPieces}, nil)
		defer c.waiting.Delete(call.number)
		pieces = (<-call.reply).Pieces
	}
	if !c.own[name] {
		return c.reader.Get(name, pieces)
	}
	path, err := c.reader.Path(name, pieces)
	if err != nil {
		return nil, err
	}
	return os.ReadFile(path)
}

// An openCall has been sent, and awaits its reply.
type openCall struct {
	number int64
	reply  chan driverReply
}

func (c *DriverClient) begin(call driverCall, data []byte) openCall {
	call.Number = c.calls.Add(1)
	open := openCall{call.Number, make(chan driverReply, 1)}
	c.waiting.Store(open.number, open.reply)
	c.conn.send(call, data)
	return open
}

func (c *DriverClient) await(ctx context.Context, call openCall) (driverReply, error) {
	defer c.waiting.Delete(call.number)
	select {
	case reply := <-call.reply:
		if reply.Error != nil {
			return reply, reply.Error
		}
		return reply, nil
	case <-ctx.Done():
		return driverReply{}, c.interrupted(ctx.Err())
	case <-c.ctx.Done():
		return driverReply{}, errStopping
	}
}

// interrupted returns errStopping if the run is ending, and else err, which comes from a context
// that the driver made.
func (c *DriverClient) interrupted(err error) error {
	if c.ctx.Err() == nil {
		return err
	}
	return errStopping
}
