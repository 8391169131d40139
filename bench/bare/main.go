// Bare holds the floors of the benchmarks: MPI programs with no farm and no store. Rank 0
// prints the seconds that the work took.
//
//	bare empty | version | wait | sleep TASKS NANOSECONDS | rounds N | bcast BYTES
package main

import (
	"errors"
	"fmt"
	"log"
	"os"
	"runtime"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"github.com/farmrun/farmrun/internal/clock"
	"github.com/farmrun/farmrun/internal/transport/mpi"
)

func main() {
	runtime.LockOSThread()
	if len(os.Args) < 2 {
		log.Fatal("name a floor")
	}
	w := must(mpi.Init())
	number := func(i int) int { return must(strconv.Atoi(os.Args[i+1])) }
	switch os.Args[1] {
	case "empty":
	case "version":
		fmt.Println(w.Library())
	case "wait":
		idle(w)
	case "sleep":
		sleep(w, number(1), time.Duration(number(2)))
	case "rounds":
		rounds(w, number(1))
	case "bcast":
		bcast(w, number(1))
	default:
		log.Fatalf("there is no floor %q", os.Args[1])
	}
	check(w.Finalize())
}

// check ends the rank on an error, and with it the job.
func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

func report(w *mpi.World, began time.Time) {
	if w.Rank() == 0 {
		fmt.Println(time.Since(began).Seconds())
	}
}

// nap sleeps in the kernel: time.Sleep on a locked thread costs two more switches.
func nap(d time.Duration) {
	for end := time.Now().Add(d); d > 0; d = time.Until(end) {
		timeout := unix.NsecToTimeval(int64(d))
		_, _ = unix.Select(0, nil, nil, nil, &timeout) // after a signal the loop sleeps the rest
	}
}

// complete polls until n requests have ended. With no pause it spins.
func complete(requests *mpi.Requests, n int, pause time.Duration) {
	for {
		// Open MPI looks before it makes progress, so that one call may miss what has come.
		for range 2 {
			n -= len(must(requests.Testsome()))
			if n <= 0 {
				return
			}
		}
		if pause > 0 {
			nap(pause)
		} else {
			clock.Yield()
		}
	}
}

// idle has the ranks poll for a message, which rank 0 sends when its file has been removed.
func idle(w *mpi.World) {
	requests, buf := w.NewRequests(w.Size()), must(mpi.Alloc(8))
	if w.Rank() > 0 {
		check(requests.Irecv(0, buf))
		complete(requests, 1, 10*time.Millisecond)
		return
	}
	check(os.WriteFile("waiting", nil, 0o644))
	for gone := error(nil); gone == nil; _, gone = os.Stat("waiting") {
		nap(time.Second / 2)
	}
	for rank := 1; rank < w.Size(); rank++ {
		check(requests.Isend(rank, rank, buf))
	}
	complete(requests, w.Size()-1, 0)
}

// rounds broadcasts 8 bytes, and gathers 208 from every other rank, n times.
func rounds(w *mpi.World, n int) {
	const reply = 208
	requests, out, in := w.NewRequests(w.Size()), must(mpi.Alloc(8)), must(mpi.Alloc(reply*w.Size()))
	check(w.Barrier())
	began := time.Now()
	for range n {
		check(w.Bcast(out, 0))
		if w.Rank() > 0 {
			check(requests.Isend(0, 0, in[:reply]))
			complete(requests, 1, 0)
			continue
		}
		for rank := 1; rank < w.Size(); rank++ {
			check(requests.Irecv(rank, in[rank*reply:][:reply]))
		}
		complete(requests, w.Size()-1, 0)
	}
	report(w, began)
}

// bcast receives into pages that were never touched, as a call that returns a new slice must.
func bcast(w *mpi.World, n int) {
	buf := must(mpi.Alloc(n))
	if w.Rank() == 0 {
		for i := range buf {
			buf[i] = byte(i>>12) | 1
		}
	}
	check(w.Barrier())
	began := time.Now()
	check(w.Bcast(buf, 0))
	check(w.Barrier())
	report(w, began)
	for i := 0; i < n; i += 1 << 12 {
		if buf[i] != byte(i>>12)|1 {
			check(errors.New("the broadcast did not arrive whole"))
		}
	}
}
