// Bench measures farmrun against its targets, each figure beside its peer or floor in the
// same run, and prints a Markdown table. It needs Linux and a quiet machine.
//
//	go run ./bench [-list] [-quick] [-keep DIR] [-mpi NAME] [-beside DIR] [NAME...]
//
// Every campaign goes through the built farmrun, with default settings, into a fresh database
// of a private PostgreSQL that commits durably, or a fresh SQLite file. The exit code is 1 if a
// benchmark could not run or its results were wrong; a missed target only shows in the table.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"
)

// A benchmark measures one row of targets, or a few that share their runs.
type benchmark struct {
	name   string
	run    func(*rig) error
	method string
	needs  []peer
}

// The last three share one large table, whose autovacuum would disturb any that came after.
var benchmarks = []benchmark{
	{"realistic", realistic, "3 parameters, a result of 8 floats and a text, `repeat: 4` at -np 4, then a second run that doubles the sweep; in PostgreSQL against one binary COPY of the same rows and against tuned mpi4py.futures, and in SQLite against a prepared insert; median of 7", []peer{mpi4py, psycopg2}},
	{"noop2", noop(2), "2 million no-op tasks at -np 2, against mpi4py.futures, tuned and as it comes, and one binary COPY of the same rows; median of 3", []peer{mpi4py, psycopg2}},
	{"noop4", noop(4), "the same at -np 4", []peer{mpi4py, psycopg2}},
	{"arrays", arrays, "results of 1,000 float64 at -np 3, from Go as a declared and as a discovered column and from NumPy, against one binary COPY of the same rows; median of 3", []peer{scipy}},
	{"python", pythonNoop, "a no-op Python function at -np 2, against mpi4py.futures as it comes; median of 5", []peer{mpi4py, psycopg2}},
	{"scipy", pythonFit, "a curve_fit of 1 to 2 ms at -np 3, against mpi4py.futures with its best chunksize and a COPY loop; median of 3", []peer{mpi4py, psycopg2, scipy}},
	{"stages", stages, "a million no-op tasks, a stage after them, and a gather in groups of 1,000, at -np 4 and from launch to exit, against the first stage alone; median of 3; memory against a tenth of the size", nil},
	{"join", joined, "10 ms sleeps in four joined runs of 8 local workers, against one run of 32, from the launch until all have ended; then no-op tasks in one run, joined or not; median of 3", nil},
	{"sleep10", sleep10, "10 ms sleeps at -np 64, against bare MPI with no store; efficiency is ideal time over `seconds`; median of 5", nil},
	{"sleep1", sleep1, "the same with 1 ms sleeps, under Open MPI and under MPICH", nil},
	{"relays", relays, "the same with 10 ms sleeps and `fanout: 4` at -np 24", nil},
	{"simulated", simulated, "the real scheduler and transport with 100,000 workers behind relays, in simulated time; median of 3", nil},
	{"uneven", uneven, "Pareto task times, and jumps between 1 µs and 1 s, at -np 16, against the computed time of handing tasks out one by one at no cost", nil},
	{"slowstore", slowStore, "20 KB results at -np 16, into a table whose trigger sleeps ten times as long as the workers need", nil},
	{"wide", wide, "two waves of 12 s tasks with 10 MB results at -np 64; counts the overlap in the second, when result sizes are known", nil},
	{"idle", idle, "CPU time of each rank with its task process while one task sleeps, at -np 16, against bare MPI that polls every 10 ms", nil},
	{"launch", launchToExit, "launch to exit of one task of a built program at -np 4 and 64, against an empty MPI program with the same launcher flags; median of 7", nil},
	{"commands", commands, "/bin/echo on two workers, against xargs -P2 -n1 and GNU parallel --joblog; median of 5", []peer{gnuParallel}},
	{"report", report, "farmrun report of a million realistic tasks with an objective, in each store, against an export of the same; median of 3", nil},
	{"watch", watched, "realistic tasks into PostgreSQL at -np 4, with and without status --watch; median of 5", nil},
	{"sink", slowSink, "tasks that compute at -np 3, with and without a sink that sleeps 1 s a batch; median of 3", nil},
	{"rounds", driverRounds, "dependent driver rounds of 26 tasks at -np 2, against bare MPI round trips; median of 3", nil},
	{"team", teamRounds, "rounds of an 8-byte Broadcast and a 208-byte Gather at -np 3, against bare MPI on two ranks; median of 3", nil},
	{"broadcast", broadcast, "a 1 GiB Broadcast between two members, against MPI_Bcast into a fresh buffer; median of 5", nil},
	{"blocks", blocks, "2^31+1 bytes through Exchange, Broadcast and Share, every byte compared; needs some 8 GB of memory", nil},
	{"trillion", trillion, "the first 500,000 points of a sweep of 10^12, against a sweep of just those, at -np 4; median of 3", nil},
	{"memory", memory, "peak resident memory (VmHWM) of every process, for 500,000 and 5 million no-op tasks at -np 4", nil},
	{"export", export, "farmrun export of 5 million rows as CSV, against psql's \\copy of the same columns; median of 5", nil},
	{"resume", resume, "running a finished campaign of 5 million tasks again, and then with 1,000 more points", nil},
}

type options struct {
	quick             bool
	keep, mpi, beside string
}

func main() {
	var o options
	list := flag.Bool("list", false, "name the benchmarks and their methods")
	flag.BoolVar(&o.quick, "quick", false, "cut the sizes, to prove that the benchmarks work; the figures then mean nothing")
	flag.StringVar(&o.keep, "keep", "", "leave the configs and built programs in `DIR`, and print the command lines")
	flag.StringVar(&o.mpi, "mpi", "", "the MPI for farmrun and the floors, by a `NAME` such as mpich4 (default: Open MPI)")
	flag.StringVar(&o.beside, "beside", "", "run the realistic benchmark with the checkout in `DIR` too, taking turns")
	flag.Parse()
	chosen, err := choose(flag.Args())
	switch {
	case err != nil:
	case *list:
		for _, b := range chosen {
			fmt.Printf("%-10s %s\n", b.name, b.method)
		}
	default:
		err = measure(o, chosen)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func choose(names []string) ([]benchmark, error) {
	for _, name := range names {
		if !slices.ContainsFunc(benchmarks, func(b benchmark) bool { return b.name == name }) {
			return nil, fmt.Errorf("there is no benchmark %q; -list names them, and flags go before the names", name)
		}
	}
	return slices.DeleteFunc(slices.Clone(benchmarks), func(b benchmark) bool {
		return len(names) > 0 && !slices.Contains(names, b.name)
	}), nil
}

func measure(o options, chosen []benchmark) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	r := &rig{ctx: ctx, options: o}
	defer r.close()
	if err := r.open(chosen); err != nil {
		return err
	}
	var failed []string
	for _, b := range chosen {
		began := time.Now()
		if err := b.run(r); err != nil {
			fmt.Fprintf(os.Stderr, "%s FAILED: %v\n", b.name, err)
			r.rows = append(r.rows, row{work: b.name, verdict: "FAILED"})
			failed = append(failed, b.name)
		}
		fmt.Fprintf(os.Stderr, "%s took %.0f s\n", b.name, time.Since(began).Seconds())
		if ctx.Err() != nil {
			break
		}
	}
	r.print()
	if len(failed) > 0 {
		return fmt.Errorf("these failed, for the reasons above: %v", failed)
	}
	return nil
}
