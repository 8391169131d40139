package campaign

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"sync"
	"syscall"

	"github.com/farmrun/farmrun/internal/file"
	"github.com/farmrun/farmrun/internal/protocol"
)

// A driver function runs in a child of the master, as a task does in a child of its worker. Nothing
// can catch os.Exit, which in the master would lose the queue and look like the death of a rank.
const driverVariable = "FARMRUN_DRIVER_PROCESS"

// ErrDriverKilled says that a signal ended the driver's process, which is no fault of the driver's.
var ErrDriverKilled = errors.New("the driver's process was killed")

// ServeIfDriverProcess returns at once, unless a master started this process to run the driver.
func ServeIfDriverProcess(program *Program) {
	if os.Getenv(driverVariable) == "" {
		return
	}
	_ = os.Unsetenv(driverVariable) // a driver may itself run a farmrun program
	ignored := make(chan os.Signal, 1)
	signal.Notify(ignored, protocol.StopSignals...) // the master says when to stop
	signal.Notify(ignored, syscall.SIGPIPE)
	runDriverFunction(os.NewFile(3, "master"), program)
	os.Exit(0)
}

// run starts the driver function, serves its calls, and returns its error.
func (d *Driver) run() error {
	conn, theirs, err := connectDriver()
	if err != nil {
		return fmt.Errorf("cannot start it: %w", err)
	}
	defer conn.Close()
	if d.InProcess {
		go runDriverFunction(theirs, d.Plan.Program)
		_, err := d.serve(conn)
		return err
	}
	cmd := &exec.Cmd{
		Path: file.Executable(), Args: os.Args, Dir: d.StartDir, Env: append(os.Environ(), driverVariable+"=1"),
		Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr, ExtraFiles: []*os.File{theirs},
	}
	err = cmd.Start()
	_ = theirs.Close()
	if err != nil {
		return fmt.Errorf("cannot start its process: %w", err)
	}
	returned, err := d.serve(conn)
	_ = conn.Close() // which ends the process
	_ = cmd.Wait()   // ProcessState tells how it ended
	switch {
	case returned:
		return err
	case !cmd.ProcessState.Exited():
		return fmt.Errorf("%w (%v)", ErrDriverKilled, cmd.ProcessState)
	}
	return fmt.Errorf("it ended its process (%v), by os.Exit, log.Fatal or a panic in another goroutine", cmd.ProcessState)
}

func connectDriver() (ours *driverConn, theirs *os.File, err error) {
	syscall.ForkLock.RLock() // so that no other child inherits the socket
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err == nil {
		syscall.CloseOnExec(fds[0])
		syscall.CloseOnExec(fds[1])
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return nil, nil, err
	}
	ours, err = newDriverConn(os.NewFile(uintptr(fds[0]), "driver"))
	if err != nil {
		_ = syscall.Close(fds[1])
		return nil, nil, err
	}
	return ours, os.NewFile(uintptr(fds[1]), "master"), nil
}

// serve takes the function's calls in order, until it returns or its process ends. Calls that
// are still open then end when the driver is stopped.
func (d *Driver) serve(conn *driverConn) (returned bool, err error) {
	p := d.Plan
	conn.send(driverSetup{Dir: p.Dir, SharedDir: d.SharedDir, Files: len(d.Files), Seed: p.Seed, Constants: p.Constants, Place: p.Place("params")}, nil)
	defer context.AfterFunc(d.ctx, func() { conn.send(driverReply{Stopping: true}, nil) })()
	var failed sync.Map // the error of each call that had one, by its number
	for {
		var call driverCall
		if err := conn.decoder.Decode(&call); err != nil {
			return false, err
		}
		switch {
		case call.Kind == callPieces:
			go conn.send(driverReply{Number: call.Number, Pieces: int(d.pieces.Load())}, nil)
			continue
		case call.Kind == callReturn && call.Error == nil:
			return true, nil
		case call.Kind == callReturn:
			cause, _ := failed.Load(call.Error.Call)
			call.Error.cause, _ = cause.(error)
			return true, call.Error
		}
		request, outcomes, err := d.submitCall(&call, conn.in)
		go func() {
			if err == nil {
				err = d.await(request)
			}
			reply := driverReply{Number: call.Number}
			switch {
			case err == nil:
				reply.Outcomes = outcomes
			case errors.Is(err, errStopping):
				reply.Stopping = true
			default:
				failed.Store(call.Number, err)
				reply.Error = &callError{Text: err.Error(), Call: call.Number}
			}
			conn.send(reply, nil)
		}()
	}
}

func (d *Driver) submitCall(call *driverCall, following io.Reader) (*Request, []Outcome, error) {
	if call.Overlapped {
		d.overlapped.Store(true)
	}
	if call.Kind == callTasks {
		return d.submitTasks(call.Function, call.Params)
	}
	r, data := &Request{Done: make(chan struct{})}, io.LimitReader(following, call.Size)
	err := d.submitPiece(r, call.Name, data)
	_, _ = io.Copy(io.Discard, data) // what an error left unread
	return r, nil, err
}
