package main

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/farmrun/farmrun/internal/run/launch"
)

// futures runs futures.py.
type futures struct {
	rig      *rig
	launcher *launch.Launcher
	np       int
	function string // as MODULE.py:NAME
}

// A tuning is the number of tasks in a message, and of rows in a commit.
type tuning struct{ chunk, commit int }

func (t tuning) String() string {
	return fmt.Sprintf("mpi4py.futures at its best (chunks of %s, %s rows a commit)", count(t.chunk), count(t.commit))
}

// newFutures finds the MPI that mpi4py was built for, whichever farmrun is using.
func (r *rig) newFutures(np int, function string) (futures, error) {
	vendor := firstLine(python, "-c", "import mpi4py; mpi4py.rc.initialize = False; from mpi4py import MPI; print(MPI.get_vendor()[0])")
	l, err := findLauncher(strings.ToLower(strings.ReplaceAll(vendor, " ", "")))
	if err != nil {
		return futures{}, fmt.Errorf("the MPI of mpi4py: %w", err)
	}
	return futures{r, l, np, function}, nil
}

func (f futures) run(n int, t tuning) (float64, error) {
	db, err := f.rig.newDatabase()
	if err != nil {
		return 0, err
	}
	defer db.drop()
	seconds, err := f.rig.reported(ranks(f.launcher, f.np, python, "-m", "mpi4py.futures", "futures.py",
		db.url, f.function, strconv.Itoa(f.np), strconv.Itoa(n), strconv.Itoa(t.chunk), strconv.Itoa(t.commit)))()
	if err != nil {
		return 0, err
	}
	if f.function == realisticFunction {
		return seconds, verifyRealistic(db, n/tasksPerI)
	}
	return seconds, db.verify("peer", n, rightValue)
}

// tune finds the best chunk size, and then the best commit size for that.
func (f futures) tune(n int, chunks, commits []int) (best tuning, err error) {
	least := math.Inf(1)
	try := func(t tuning) {
		seconds, failed := f.run(n, t)
		err = cmp.Or(err, failed)
		if seconds < least {
			best, least = t, seconds
		}
	}
	for _, chunk := range chunks {
		try(tuning{size(f.rig, chunk), size(f.rig, commits[0])})
	}
	for _, commit := range commits[1:] {
		try(tuning{best.chunk, size(f.rig, commit)})
	}
	return best, err
}
