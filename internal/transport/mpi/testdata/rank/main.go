// Rank runs one rank of the scenario that its first argument names.
package main

import (
	"bufio"
	"bytes"
	"fmt"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/farmrun/farmrun/internal/transport/mpi"
)

func main() {
	runtime.LockOSThread()
	expect(!mpi.HostInitialised(), "MPI is initialised before Init")
	w, err := mpi.Init()
	check(err)
	job, _ := mpi.Launched()
	expect(job.Rank == w.Rank() && job.Size == w.Size() && !w.Hosted(), "the launcher says %+v, MPI %+v", job, w)
	for _, scenario := range strings.Split(os.Args[1], ",") {
		map[string]func(*mpi.World){
			"exchange": exchange, "errors": failures, "signals": signals, "task": task, "report": report, "cost": cost,
			"abort": func(w *mpi.World) { w.Abort(7) },
			"none":  func(*mpi.World) {},
		}[scenario](w)
	}
	check(w.Finalize())
	signals(w)
	_, err = mpi.Init()
	expect(err != nil && strings.Contains(err.Error(), "only once"), "a second Init gave %v", err)
	fmt.Printf("finished %d of %d with %s\n", w.Rank(), w.Size(), w.Library())
}

// exchange passes a large message round the ring, growing the table while it is under way.
func exchange(w *mpi.World) {
	const size = 1 << 20
	in, out := must(mpi.Alloc(size)), must(mpi.Alloc(size))
	copy(out, bytes.Repeat([]byte{byte(w.Rank() + 1)}, size))
	r := w.NewRequests(2)
	expect(len(must(r.Testsome())) == 0, "an empty slot completed")
	check(r.Irecv(1, in))
	r.Grow(3)
	check(r.Isend(4, (w.Rank()+1)%w.Size(), out))
	completed := 0
	for completed != 1<<1|1<<4 {
		for _, slot := range must(r.Testsome()) {
			completed += 1 << slot
		}
		time.Sleep(50 * time.Microsecond)
	}
	previous := (w.Rank() + w.Size() - 1) % w.Size()
	expect(bytes.Count(in, []byte{byte(previous + 1)}) == size, "the message was damaged")

	check(w.Barrier())
	check(r.Irecv(1, in))
	expect(testing.AllocsPerRun(100, func() { must(r.Testsome()) }) == 0, "Testsome allocates")
	check(r.Cancel(1))
	check(r.Irecv(1, in)) // the slot is empty again
	check(r.Cancel(1))
	check(r.Cancel(0))
	check(w.Bcast(out[:8], 1))
	expect(out[7] == 2, "the broadcast gave %d", out[7])
	check(w.Barrier())
	mpi.Free(in)
	mpi.Free(out)
}

func failures(w *mpi.World) {
	r, buf := w.NewRequests(1), must(mpi.Alloc(1<<31))
	fails := func(err error, text string) {
		expect(err != nil && strings.Contains(strings.ToLower(err.Error()), text), "got %v, want %q", err, text)
	}
	fails(r.Isend(0, w.Size(), nil), "invalid rank")
	fails(r.Isend(0, -1, nil), "no rank")
	fails(r.Isend(0, 0, buf), "limit")
	check(r.Irecv(0, buf[:1]))
	fails(r.Irecv(0, buf[:1]), "in use")
	check(r.Cancel(0))
}

var nothing *int

func signals(*mpi.World) {
	func() {
		defer func() { expect(recover() != nil, "no panic") }()
		*nothing++
	}()
	got := make(chan os.Signal, 1)
	for _, sig := range []syscall.Signal{syscall.SIGUSR1, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGINT} {
		signal.Notify(got, sig)
		check(syscall.Kill(os.Getpid(), sig))
		expect(<-got == sig, "another signal than %v arrived", sig)
	}
}

// task has rank 0 run the remaining arguments as a worker runs a command.
func task(w *mpi.World) {
	if w.Rank() == 0 {
		mpi.CloseOnExec()
		cmd := exec.Command(os.Args[2], os.Args[3:]...)
		cmd.Env, cmd.Stdout, cmd.Stderr = mpi.CleanEnv(os.Environ()), os.Stdout, os.Stderr
		check(cmd.Run())
	}
}

func report(w *mpi.World) {
	line := ""
	if w.Rank() == 0 {
		line = must(bufio.NewReader(os.Stdin).ReadString('\n'))
	}
	fmt.Printf("rank=%d cores=%d note=%s stdin=%q\n", w.Rank(), runtime.NumCPU(), os.Getenv("FARMRUN_NOTE"), line)
}

// cost times Testsome when nothing has arrived.
func cost(w *mpi.World) {
	for _, n := range []int{1, 16, 256} {
		r, buf := w.NewRequests(n), must(mpi.Alloc(n))
		for slot := range n {
			check(r.Irecv(slot, buf[slot:slot+1]))
		}
		best := time.Hour
		for range 200 {
			start := time.Now()
			for range 1000 {
				must(r.Testsome())
			}
			best = min(best, time.Since(start)/1000)
		}
		fmt.Printf("Testsome over %d receives: %v\n", n, best)
		for slot := range n {
			check(r.Cancel(slot))
		}
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func expect(ok bool, format string, args ...any) {
	if !ok {
		log.Fatalf(format, args...)
	}
}
