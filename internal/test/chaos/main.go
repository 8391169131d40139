// Chaos runs one campaign through random faults, and checks that its export equals an
// undisturbed run's, byte for byte.
//
//	go run ./internal/test/chaos -seed 1 -faults 200 [-join]
//
// It makes its own hosts and its own PostgreSQL, and harms nothing else. The seed sets the
// faults, their order and their victims; what they interrupt depends on the machine's timing.
package main

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"
)

// tasksPerFault is ten seconds of slow tasks, so that the campaign outlasts its faults.
const tasksPerFault = 2000

func main() {
	seed := flag.Uint64("seed", 1, "sets the faults")
	faults := flag.Int("faults", 200, "how many faults to inject")
	join := flag.Bool("join", false, "harm eight joined runs, and not one MPI job")
	flag.Parse()
	if *faults < 1 || flag.NArg() > 0 {
		fmt.Fprintln(os.Stderr, "usage: chaos [-seed N] [-faults N] [-join], with at least one fault")
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	run := chaos
	if *join {
		run = chaosJoined
	}
	err := run(ctx, *seed, *faults, os.Stdout)
	stop()
	if err != nil {
		fmt.Fprintf(os.Stderr, "chaos: seed %d: %v\n", *seed, err)
		os.Exit(1)
	}
}

func chaos(ctx context.Context, seed uint64, faults int, out io.Writer) (err error) {
	c, err := newCampaign(ctx, seed, faults*tasksPerFault)
	defer func() { err = errors.Join(err, c.close(err != nil)) }()
	if err != nil {
		return err
	}
	want, err := c.undisturbed()
	if err != nil {
		return err
	}
	if err := disturb(c, schedule(rand.New(rand.NewPCG(seed, 0)), faults), out); err != nil {
		return err
	}
	got, err := c.finish()
	if err != nil {
		return err
	}
	if err := compare(got, want); err != nil {
		return err
	}
	fmt.Fprintf(out, "the export of %d tasks equals the undisturbed run's in all %d bytes\n", c.tasks, len(got))
	return nil
}

// disturb injects each fault once the campaign has shown that it is storing results again.
func disturb(c *campaign, faults []fault, out io.Writer) error {
	start, counts := time.Now(), map[string]int{}
	if err := c.begin(); err != nil {
		return err
	}
	for i, f := range faults {
		began := time.Now()
		time.Sleep(f.delay)
		if err := errors.Join(f.inject(c, f), c.awaitProgress()); err != nil {
			return fmt.Errorf("fault %d (%s) under %s: %w", i+1, f.name, c.mpi().Name, err)
		}
		counts[f.name]++
		fmt.Fprintf(out, "%4d  %-32s %-9s %5.1f s  %d stored\n", i+1, f.name, c.mpi().Name, time.Since(began).Seconds(), c.stored)
	}
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		fmt.Fprintf(out, "%4d times: %s\n", counts[name], name)
	}
	fmt.Fprintf(out, "%d faults in %v, while %d results were stored\n", len(faults), time.Since(start).Round(time.Second), c.stored)
	return nil
}

// compare names the first line at which two exports differ.
func compare(got, want []byte) error {
	if bytes.Equal(got, want) {
		return nil
	}
	same := 0
	for same < min(len(got), len(want)) && got[same] == want[same] {
		same++
	}
	start := bytes.LastIndexByte(got[:same], '\n') + 1
	gotLine, _, _ := bytes.Cut(got[start:], []byte("\n"))
	wantLine, _, _ := bytes.Cut(want[start:], []byte("\n"))
	return fmt.Errorf("line %d of the export is %q, and the undisturbed run's is %q", bytes.Count(got[:start], []byte("\n"))+1, gotLine, wantLine)
}
