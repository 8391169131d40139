package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/farmrun/farmrun/internal/clock"
	"github.com/farmrun/farmrun/internal/test/testbed"
)

const (
	module = "github.com/farmrun/farmrun"
	hosts  = 3
	ranks  = 5

	timeScale = "0.1"
	silence   = 3 * time.Second // clock.Silence at that scale
	maxWait   = 2 * time.Minute // after which the campaign counts as hung
)

// A campaign is the one under test, with all that it runs on.
type campaign struct {
	ctx      context.Context
	dir      string
	tasks    int
	marker   testbed.Marker
	mpis     []testbed.MPI
	postgres *testbed.Cluster
	network  *testbed.Network
	log      *os.File

	calls  uint64 // starts at the seed, and picks the MPI
	call   *exec.Cmd
	ended  chan struct{} // closed when call has
	stored int64
}

// newCampaign returns a campaign that must be closed, even with an error.
func newCampaign(ctx context.Context, seed uint64, tasks int) (c *campaign, err error) {
	c = &campaign{ctx: ctx, tasks: tasks, marker: testbed.UniqueMarker(), calls: seed}
	c.dir, err = os.MkdirTemp("", "farmrun-chaos-")
	if err != nil {
		return c, err
	}
	build := exec.CommandContext(ctx, "go", "build", "-buildvcs=false", "-o", c.dir, module+"/cmd/farmrun", module+"/internal/test/chaos/testdata/walk")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		return c, fmt.Errorf("building the programs: %w\n%s", err, out)
	}
	// Every kill of a task process costs an attempt, and no task may run out of them.
	// With so small a queue, faults meet preloaded batches and slots that wait for room.
	config := fmt.Sprintf("program: ./walk\nseed: %d\nretries: 1000\nqueue: 8KiB\nparams:\n  i: {range: [1, %d]}\n", seed%(1<<31), tasks)
	err = os.WriteFile(c.path("chaos.yaml"), []byte(config), 0o666)
	if err != nil {
		return c, err
	}
	c.log, err = os.Create(c.path("log"))
	if err != nil {
		return c, err
	}
	c.mpis, err = testbed.FindMPIs()
	if err != nil {
		return c, err
	}
	c.postgres, err = testbed.StartCluster()
	if err != nil {
		return c, err
	}
	c.network, err = testbed.StartNetwork(hosts)
	return c, err
}

func (c *campaign) close(failed bool) error {
	err := c.marker.Kill()
	if c.ended != nil {
		<-c.ended
	}
	if c.network != nil {
		err = errors.Join(err, c.network.Close())
	}
	if c.postgres != nil {
		err = errors.Join(err, c.postgres.Close())
	}
	if c.log != nil {
		err = errors.Join(err, c.log.Close())
		if failed {
			text, _ := os.ReadFile(c.log.Name())
			return errors.Join(err, fmt.Errorf("the log, %s, ends:\n%s", c.log.Name(), text[max(0, len(text)-3000):]))
		}
	}
	return errors.Join(err, os.RemoveAll(c.dir))
}

func (c *campaign) path(name string) string { return filepath.Join(c.dir, name) }
func (c *campaign) mpi() testbed.MPI        { return c.mpis[c.calls%uint64(len(c.mpis))] }

// output calls farmrun on this host, with no fault in its way.
func (c *campaign) output(args ...string) ([]byte, error) {
	cmd := exec.CommandContext(c.ctx, c.path("farmrun"), args...)
	cmd.Dir, cmd.Env, cmd.Stderr = c.dir, append(os.Environ(), c.marker.Env()), c.log
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("farmrun %s: %w", args[0], err)
	}
	return out, nil
}

// undisturbed returns the export of a run that shares neither the store nor the transport.
func (c *campaign) undisturbed() ([]byte, error) {
	const store = "--store=sqlite:undisturbed.db"
	if _, err := c.output("chaos.yaml", store, "--launcher=local", "-np", "2", "--set", "queue=64MiB"); err != nil {
		return nil, err
	}
	return c.output("export", "chaos.yaml", store)
}

func (c *campaign) begin() error {
	if err := os.WriteFile(c.path("slow"), nil, 0o666); err != nil {
		return err
	}
	if err := c.launch(); err != nil {
		return err
	}
	return c.awaitProgress()
}

// launch calls farmrun on the first host, with the next MPI.
func (c *campaign) launch() error {
	c.calls++
	m := c.mpi()
	call := c.network.Command(c.ctx, 0, append([]string{
		c.path("farmrun"), "-np", strconv.Itoa(ranks), "--launcher", m.Launcher, "--store", c.postgres.SocketURL(), "chaos.yaml", "--",
	}, c.network.Flags(m)...)...)
	call.Env = slices.Concat(os.Environ(), c.network.Env(m), []string{c.marker.Env(), clock.ScaleVariable + "=" + timeScale})
	call.Dir, call.Stdout, call.Stderr = c.dir, c.log, c.log
	if err := call.Start(); err != nil {
		return err
	}
	ended := make(chan struct{})
	c.call, c.ended = call, ended
	go func() {
		defer close(ended)
		_ = call.Wait() // its ProcessState tells
	}()
	return nil
}

// finish lets the tasks run at full speed, and returns the export.
func (c *campaign) finish() ([]byte, error) {
	if err := os.Remove(c.path("slow")); err != nil {
		return nil, err
	}
	for stored := int64(0); !clock.Closed(c.ended); { // for as long as it makes progress
		err := c.poll("the campaign stores more or ends", func() bool {
			now, _ := c.query("SELECT last_seq FROM farmrun_campaigns") // 0 while the server recovers
			grown := now > stored
			stored = max(stored, now)
			return grown || clock.Closed(c.ended)
		})
		if err != nil {
			return nil, err
		}
		select {
		case <-c.ended:
		case <-time.After(time.Second):
		}
	}
	if state := c.call.ProcessState; !state.Success() {
		return nil, fmt.Errorf("farmrun ended with %v", state)
	}
	if err := c.awaitNoProcess(); err != nil {
		return nil, err
	}
	if rows, err := c.query("SELECT count(*) FROM chaos"); err != nil || rows != int64(c.tasks) {
		return nil, errors.Join(err, fmt.Errorf("the table has %d rows for %d tasks", rows, c.tasks))
	}
	if rows, err := c.query("SELECT count(*) FROM chaos_failures"); err != nil || rows != 0 {
		return nil, errors.Join(err, fmt.Errorf("%d tasks have a failure", rows))
	}
	return c.output("export", "chaos.yaml", "--store", c.postgres.URL())
}

func (c *campaign) query(sql string) (n int64, err error) {
	conn, err := pgx.Connect(c.ctx, c.postgres.URL())
	if err != nil {
		return 0, err
	}
	defer conn.Close(c.ctx)
	return n, conn.QueryRow(c.ctx, sql).Scan(&n)
}

func (c *campaign) poll(what string, done func() bool) error {
	for start := time.Now(); !done(); time.Sleep(50 * time.Millisecond) {
		if time.Since(start) > maxWait {
			return fmt.Errorf("waited %v until %s; running: %v", maxWait, what, c.marker.Processes())
		} else if err := c.ctx.Err(); err != nil {
			return err
		}
	}
	return nil
}

// await is poll while farmrun must live: no fault here is a reason for it to end.
func (c *campaign) await(what string, done func() bool) error {
	if err := c.poll(what, func() bool { return clock.Closed(c.ended) || done() }); err != nil || !clock.Closed(c.ended) {
		return err
	}
	return fmt.Errorf("farmrun ended by itself with %v, before %s", c.call.ProcessState, what)
}

// awaitProgress waits for two more commits, since the first may come from a spool.
func (c *campaign) awaitProgress() error {
	last, rises := int64(-1), -1
	return c.await("results are stored", func() bool {
		if n, err := c.query("SELECT count(*) FROM chaos"); err == nil && n > last {
			last, c.stored = n, n
			rises++
		}
		return rises == 2
	})
}

func (c *campaign) awaitNoProcess() error {
	return c.poll("no process outlives farmrun", func() bool { return len(c.marker.Processes()) == 0 })
}

func isTask(p testbed.Process) bool { return p.Getenv("FARMRUN_TASK_PROCESS") != "" }

func (c *campaign) taskProcesses() []testbed.Process {
	return slices.DeleteFunc(c.marker.Processes(), func(p testbed.Process) bool { return !isTask(p) })
}

// job returns the process of each rank.
func (c *campaign) job() (job map[int]testbed.Process, err error) {
	err = c.await("all ranks run", func() bool {
		job = map[int]testbed.Process{}
		for _, p := range c.marker.Processes() {
			rank, err := strconv.Atoi(cmp.Or(p.Getenv("OMPI_COMM_WORLD_RANK"), p.Getenv("PMI_RANK")))
			if _, forked := job[rank]; err == nil && !forked && !isTask(p) {
				job[rank] = p
			}
		}
		return len(job) == ranks
	})
	return job, err
}
