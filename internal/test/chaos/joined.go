package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"time"

	"github.com/farmrun/farmrun/internal/clock"
	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/test/testbed"
)

const joinedRuns = 8

// A joinedRun is one call of farmrun --join. Its ranks are local, since MPI jobs may not run side by side here.
type joinedRun struct {
	marker testbed.Marker
	call   *exec.Cmd
	ended  chan struct{}
}

// A group is the joined runs of a campaign.
type group struct {
	*campaign
	runs [joinedRuns]*joinedRun
}

var joinedKinds = []string{"stop a run", "kill a run", "freeze a run", "freeze a run for long"}

// chaosJoined crashes PostgreSQL twice, and stops, kills and freezes the runs in between.
func chaosJoined(ctx context.Context, seed uint64, faults int, out io.Writer) (err error) {
	c, err := newCampaign(ctx, seed, (faults+2)*tasksPerFault)
	defer func() { err = errors.Join(err, c.close(err != nil)) }()
	if err != nil {
		return err
	}
	want, err := c.undisturbed()
	if err != nil {
		return err
	}
	g, random := &group{campaign: c}, rand.New(rand.NewPCG(seed, 1))
	err = errors.Join(os.WriteFile(c.path("slow"), nil, 0o666), g.fill())
	for i := 0; i < faults && err == nil; i++ {
		name, victim, length := joinedKinds[i%len(joinedKinds)], g.runs[random.IntN(joinedRuns)], random.Float64()
		time.Sleep(time.Duration(random.Int64N(int64(300 * time.Millisecond))))
		err = victim.harm(name, length)
		if i == faults/3 || i == 2*faults/3 {
			name += ", and kill PostgreSQL"
			err = errors.Join(err, killPostgres(c, fault{length: length}))
		}
		err = errors.Join(err, g.awaitProgress())
		fmt.Fprintf(out, "%4d  %-44s %d stored\n", i+1, name, c.stored)
	}
	if err != nil {
		return err
	}
	return g.finish(want, out)
}

func (r *joinedRun) signal(signal syscall.Signal) {
	for _, p := range r.marker.Processes() {
		p.Signal(signal)
	}
}

func (r *joinedRun) harm(kind string, length float64) error {
	frozen := time.Duration(length * float64(silence) / 2)
	switch kind {
	case "stop a run":
		_ = r.call.Process.Signal(syscall.SIGTERM) // it may have ended
		return nil
	case "kill a run":
		return r.marker.Kill()
	case "freeze a run for long":
		frozen += 2 * silence
	}
	r.signal(syscall.SIGSTOP)
	time.AfterFunc(frozen, func() { r.signal(syscall.SIGCONT) })
	return nil
}

// fill starts a run in the place of each that has ended.
func (g *group) fill() error {
	for i, r := range g.runs {
		if r != nil && !clock.Closed(r.ended) {
			continue
		}
		if r != nil && r.call.ProcessState.ExitCode() == event.ExitGaveUp {
			return errors.New("a run has given up")
		}
		r = &joinedRun{marker: testbed.UniqueMarker(), ended: make(chan struct{})}
		r.call = exec.CommandContext(g.ctx, g.path("farmrun"), "chaos.yaml", "--join", "--launcher=local", "-np", fmt.Sprint(2+i%2),
			"--store", g.postgres.URL(), "--set", "sinks=[{type: csv, path: sink.csv}]")
		r.call.Env = append(os.Environ(), g.marker.Env(), r.marker.Env(), clock.ScaleVariable+"="+timeScale)
		r.call.Dir, r.call.Stdout, r.call.Stderr = g.dir, g.log, g.log
		if err := r.call.Start(); err != nil {
			return err
		}
		g.runs[i] = r
		go func() {
			defer close(r.ended)
			_ = r.call.Wait() // its ProcessState tells
		}()
	}
	return nil
}

// awaitProgress keeps the runs going until many more results are stored.
func (g *group) awaitProgress() (err error) {
	before := g.stored
	return errors.Join(g.poll("results are stored", func() bool {
		err = g.fill()
		n, _ := g.query("SELECT last_seq FROM farmrun_campaigns") // 0 while the server recovers
		g.stored = max(g.stored, n)
		return err != nil || g.stored >= min(before+200, int64(g.tasks))
	}), err)
}

// finish starts no further run: those that are left must see the campaign to its end.
func (g *group) finish(want []byte, out io.Writer) error {
	err := errors.Join(g.fill(), os.Remove(g.path("slow")), g.awaitNoProcess())
	if err != nil {
		return err
	}
	var codes []int
	for _, r := range g.runs {
		<-r.ended
		codes = append(codes, r.call.ProcessState.ExitCode())
	}
	if !slices.Contains(codes, event.ExitDone) {
		return fmt.Errorf("the last runs ended with %v", codes)
	}
	got, err := g.output("export", "chaos.yaml", "--store", g.postgres.URL())
	if err != nil {
		return err
	}
	sink, err := os.ReadFile(g.path("sink.csv"))
	if err := errors.Join(err, compare(got, want)); err != nil {
		return err
	}
	if err := compare(sortLines(sink), sortLines(want)); err != nil {
		return fmt.Errorf("with the sink's file for the export, and both sorted: %w", err)
	}
	fmt.Fprintf(out, "the export of %d tasks equals the undisturbed run's in all %d bytes, and the sink has each row once; the last runs ended with %v\n", g.tasks, len(got), codes)
	return nil
}

func sortLines(text []byte) []byte {
	return bytes.Join(slices.SortedFunc(bytes.Lines(text), bytes.Compare), nil)
}
