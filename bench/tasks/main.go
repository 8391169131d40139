// Tasks holds the task functions and the sink of the benchmarks. It uses only the public API,
// and is one file, so that -beside can build it against another checkout.
package main

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"os"
	"strconv"
	"time"

	"github.com/farmrun/farmrun/farm"
	"github.com/farmrun/farmrun/sink"
)

type point struct {
	I int `json:"i"`
}

// A result is one that SQL can check against its parameter.
type result struct {
	Value int `json:"value"`
}

func resultOf(i int) result { return result{2*i + 1} }

func noop(_ context.Context, p point) (result, error) { return resultOf(p.I), nil }

// follow is a stage after grid, and total gathers it.
func follow(_ context.Context, p struct{ Grid result }) (result, error) { return p.Grid, nil }

func total(_ context.Context, p struct{ Follow []result }) (sum result, err error) {
	for _, row := range p.Follow {
		sum.Value += row.Value
	}
	return sum, nil
}

type gridPoint struct {
	I int `json:"i"`
	J int `json:"j"`
}

func grid(_ context.Context, p gridPoint) (result, error) { return result{2*p.I + p.J}, nil }

type experiment struct {
	I           int     `json:"i"`
	Temperature float64 `json:"temperature"`
	Model       string  `json:"model"`
}

type observables struct {
	Energy         float64 `json:"energy"`
	EnergyError    float64 `json:"energy_error"`
	Magnetism      float64 `json:"magnetism"`
	MagnetismError float64 `json:"magnetism_error"`
	Heat           float64 `json:"heat"`
	Susceptibility float64 `json:"susceptibility"`
	Binder         float64 `json:"binder"`
	Acceptance     float64 `json:"acceptance"`
	Status         string  `json:"status"`
}

// simulate has the parameters and result of a simulation, but takes no time, so that all that is
// measured is farmrun. SQL can repeat its arithmetic exactly.
func simulate(ctx context.Context, p experiment) (observables, error) {
	e := float64(p.I) + p.Temperature + float64(farm.Info(ctx).Replicate)
	return observables{e, e / 3, e / 5, e / 7, e / 9, e / 11, e / 13, e / 15, p.Model + " converged"}, nil
}

type sleepPoint struct {
	I      int `json:"i"`
	Micros int `json:"micros"`
}

// sleep spins through times that are too short for a timer.
func sleep(_ context.Context, p sleepPoint) (result, error) {
	if d := time.Duration(p.Micros) * time.Microsecond; d >= 50*time.Microsecond {
		time.Sleep(d)
	} else {
		for began := time.Now(); time.Since(began) < d; {
		}
	}
	return resultOf(p.I), nil
}

// tally is sleep that adds a byte to a file each time that it runs.
func tally(ctx context.Context, p sleepPoint) (result, error) {
	f, err := os.OpenFile("tally", os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644)
	if err != nil {
		return result{}, err
	}
	_, err = f.WriteString(".")
	if err := errors.Join(err, f.Close()); err != nil {
		return result{}, err
	}
	return sleep(ctx, p)
}

// wait makes a file, and sleeps until the benchmark has removed it.
func wait(ctx context.Context, p point) (result, error) {
	err := os.WriteFile("waiting", nil, 0o644)
	for gone := err; gone == nil && ctx.Err() == nil; _, gone = os.Stat("waiting") {
		time.Sleep(time.Second / 2)
	}
	return resultOf(p.I), err
}

type computePoint struct {
	I     int `json:"i"`
	Steps int `json:"steps"`
}

type computed struct {
	Value int     `json:"value"`
	X     float64 `json:"x"`
}

// compute does a fixed amount of work, and so takes longer when it has to share its core.
func compute(_ context.Context, p computePoint) (computed, error) {
	x := 1 / float64(p.I+1)
	for range p.Steps {
		x = 3.9 * x * (1 - x)
	}
	return computed{resultOf(p.I).Value, x}, nil
}

type blobPoint struct {
	I      int `json:"i"`
	Micros int `json:"micros"`
	Bytes  int `json:"bytes"`
}

type blobResult struct {
	Data   []byte    `json:"data"`
	Digest []byte    `json:"digest"`
	Began  time.Time `json:"began"`
	Ended  time.Time `json:"ended"`
}

// blob returns bytes that the store cannot compress.
func blob(_ context.Context, p blobPoint) (blobResult, error) {
	began := time.Now()
	var seed [32]byte
	binary.LittleEndian.PutUint64(seed[:], uint64(p.I))
	data := make([]byte, p.Bytes)
	_, err := rand.NewChaCha8(seed).Read(data)
	digest := sha256.Sum256(data)
	time.Sleep(time.Duration(p.Micros)*time.Microsecond - time.Since(began))
	return blobResult{data, digest[:], began, time.Now()}, err
}

// sleepy is a sink that takes a second for a batch, and leaves its count of results in a file.
type sleepy struct {
	path    string
	results int
}

func openSleepy(_ context.Context, spec sink.Spec) (sink.Sink, error) {
	return &sleepy{path: spec.Path("delivered")}, nil
}

func (s *sleepy) Write(_ context.Context, batch sink.Batch) error {
	time.Sleep(time.Second)
	s.results += batch.Len()
	return nil
}

func (s *sleepy) Close() error { return os.WriteFile(s.path, []byte(strconv.Itoa(s.results)), 0o644) }

func main() {
	farm.Main(farm.Func("noop", noop), farm.Func("grid", grid), farm.Func("sleep", sleep), farm.Func("wait", wait),
		farm.Func("compute", compute), farm.Func("blob", blob), farm.Func("simulate", simulate),
		farm.Func("follow", follow), farm.Func("total", total), farm.Func("tally", tally), farm.Sink("sleepy", openSleepy))
}
