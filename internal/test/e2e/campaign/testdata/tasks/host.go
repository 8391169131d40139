package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"runtime"

	"github.com/ebitengine/purego"

	"github.com/farmrun/farmrun/farm"
)

// host is a program that uses MPI itself, and runs a campaign twice in between.
func host(path string, options []farm.Option) {
	runtime.LockOSThread()
	library, err := purego.Dlopen(path, purego.RTLD_NOW|purego.RTLD_GLOBAL)
	if err != nil {
		log.Fatal(err)
	}
	var initialise func(argc, argv uintptr) int32
	var finalise func() int32
	purego.RegisterLibFunc(&initialise, library, "MPI_Init")
	purego.RegisterLibFunc(&finalise, library, "MPI_Finalize")
	if code := initialise(0, 0); code != 0 {
		log.Fatal("MPI_Init gave ", code)
	}
	for range 2 {
		s, err := farm.Run(context.Background(), os.Args[1], options...)
		if err != nil {
			log.Fatal(err)
		}
		if s != (farm.Summary{}) {
			fmt.Printf("done %d, ran %d, on %d workers over %s\n", s.Done, s.Ran, s.Workers, s.Transport)
		}
	}
	fmt.Printf("finalised with %d\n", finalise())
}
