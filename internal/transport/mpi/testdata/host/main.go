// Host is a cgo program that is linked against an MPI and initialises it itself.
package main

// #include <stdlib.h>
// int MPI_Init(void *, void *);
// int MPI_Finalize(void);
import "C"

import (
	"fmt"
	"log"
	"runtime"

	"github.com/farmrun/farmrun/internal/transport/mpi"
)

func main() {
	runtime.LockOSThread()
	before := mpi.HostInitialised()
	C.MPI_Init(nil, nil)
	during := mpi.HostInitialised()
	hosted := 0
	for range 2 {
		w, err := mpi.Init()
		check(err)
		buf, err := mpi.Alloc(1)
		check(err)
		r := w.NewRequests(2)
		check(r.Irecv(0, buf))
		check(r.Isend(1, (w.Rank()+1)%w.Size(), nil))
		for left := 2; left > 0; {
			done, err := r.Testsome()
			check(err)
			left -= len(done)
		}
		if w.Hosted() && w.Size() == 2 {
			hosted++
		}
		check(w.Finalize())
	}
	after := mpi.HostInitialised()
	code := C.MPI_Finalize()
	fmt.Println("initialised:", before, during, after, mpi.HostInitialised(), "hosted:", hosted, "code:", code)
	C.exit(0) // MPICH 5 counts on its atexit handler
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
