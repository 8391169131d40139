// Tasks is the program of the campaign tests. Its tasks leave traces in the config's folder,
// and wait for files there, so that a test can hold a run at any point.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"
	"sync"
	"time"

	"github.com/farmrun/farmrun/farm"
)

// Step says what the task numbered I does. Each of the other fields names a task, from 1.
type Step struct {
	I      int    `json:"i"`
	Hold   int    `json:"hold,omitempty"`  // this one and later ones wait for the file "open"
	Spin   int    `json:"spin,omitempty"`  // keeps every core busy until then
	Fail   int    `json:"fail,omitempty"`  // returns an error, until the file "mended" exists
	Flaky  int    `json:"flaky,omitempty"` // fails in its first attempt
	Panic  int    `json:"panic,omitempty"`
	Refuse int    `json:"refuse,omitempty"` // returns a permanent error
	Hang   int    `json:"hang,omitempty"`   // waits for the end of its context
	Sleep  int    `json:"sleep,omitempty"`  // milliseconds, for every task
	Pad    int    `json:"pad,omitempty"`    // bytes in every result
	Load   string `json:"load,omitempty"`   // only makes the task's message large
}

type StepResult struct {
	Square int     `json:"square"`
	Draw   float64 `json:"draw"`
	Pad    string  `json:"padding"`
}

func step(ctx context.Context, p Step) (StepResult, error) {
	if err := note("journal", p.I); err != nil {
		return StepResult{}, err
	}
	draw := farm.Rand(ctx).NormFloat64()
	switch {
	case p.I == p.Fail && !exists("mended"), p.I == p.Flaky && farm.Info(ctx).Attempt == 1:
		return StepResult{}, errors.New("did not converge")
	case p.I == p.Panic:
		panic("out of cheese")
	case p.I == p.Refuse:
		return StepResult{}, farm.Permanent(errors.New("no such model"))
	case p.I == p.Hang:
		<-ctx.Done()
	case p.I == p.Spin:
		spin(ctx)
	}
	for p.Hold > 0 && p.I >= p.Hold && !exists("open") && ctx.Err() == nil {
		time.Sleep(10 * time.Millisecond)
	}
	time.Sleep(time.Duration(p.Sleep) * time.Millisecond)
	return StepResult{p.I * p.I, draw, strings.Repeat("x", p.Pad)}, ctx.Err()
}

func spin(ctx context.Context) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(max(runtime.GOMAXPROCS(0), runtime.NumCPU())))
	var spinners sync.WaitGroup
	for range runtime.GOMAXPROCS(0) {
		spinners.Go(func() {
			for !exists("open") && ctx.Err() == nil {
				for start := time.Now(); time.Since(start) < 5*time.Millisecond; {
				}
			}
		})
	}
	spinners.Wait()
}

type Place struct {
	PID     int    `json:"pid"`
	Host    string `json:"host"`
	Rank    int    `json:"worker"`
	Slot    int    `json:"slot"`
	Threads string `json:"threads"`
	GPUs    string `json:"gpus"`
}

// Barrier makes each task wait until Of of them have started.
type Barrier struct {
	Of int `json:"of"`
}

func barrier(ctx context.Context, p Barrier) (Place, error) {
	info := farm.Info(ctx)
	fmt.Println("hello from a task")
	host, err := os.Hostname()
	err = errors.Join(err, note("journal", info.Replicate))
	for ; err == nil && ctx.Err() == nil; time.Sleep(5 * time.Millisecond) {
		var journal []byte
		journal, err = os.ReadFile("journal")
		if strings.Count(string(journal), "\n") >= p.Of {
			break
		}
	}
	return Place{os.Getpid(), host, info.Rank, info.Slot, os.Getenv("OMP_NUM_THREADS"), os.Getenv("CUDA_VISIBLE_DEVICES")}, err
}

func note(file string, line any) error {
	f, err := os.OpenFile(file, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o644)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(f, line)
	return errors.Join(err, f.Close())
}

func exists(file string) bool {
	_, err := os.Stat(file)
	return err == nil
}

func main() {
	options := []farm.Option{
		farm.Func("step", step), farm.Func("renamed", step), farm.Func("barrier", barrier), farm.Func("awkward", awkward),
		evolving(os.Getenv("TASKS_VERSION")), farm.Sink("tally", openTally),
		farm.Func("double", double), farm.Func("total", total),
	}
	if library := os.Getenv("TASKS_HOST_MPI"); library != "" {
		host(library, options)
		return
	}
	farm.Main(options...)
}
