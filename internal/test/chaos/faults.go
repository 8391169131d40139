package main

import (
	"errors"
	"math/rand/v2"
	"syscall"
	"time"

	"github.com/farmrun/farmrun/internal/test/testbed"
)

type kind struct {
	name   string
	weight int
	inject func(*campaign, fault) error
}

var kinds = []kind{
	{"kill a task process", 6, killTask},
	{"kill a rank", 2, func(c *campaign, f fault) error { return killRank(c, f.worker()) }},
	{"kill the master", 2, func(c *campaign, _ fault) error { return killRank(c, 0) }},
	{"kill farmrun", 2, killFarmrun},
	{"kill PostgreSQL", 2, killPostgres},
	{"kill PostgreSQL, then the master", 1, killPostgresAndMaster},
	{"cut a link", 2, cutLink},
	{"freeze a rank", 1, freezeRank},
}

// A fault holds all of its random choices, so that timing cannot shift those of the next.
type fault struct {
	kind
	delay  time.Duration
	length float64 // of an outage, from 0 to 1
	victim int
}

func (f fault) worker() int { return 1 + f.victim%(ranks-1) }

// pause lasts long enough, one time in three, for a rank's tasks to go to others.
func (f fault) pause() {
	if f.length > 2.0/3 {
		time.Sleep(silence * 5 / 4)
	} else {
		time.Sleep(time.Duration(f.length * float64(silence) / 2))
	}
}

// schedule begins with one fault of each kind, so that a short run meets them all.
func schedule(rng *rand.Rand, n int) []fault {
	var weighted []kind
	for _, k := range kinds {
		for range k.weight {
			weighted = append(weighted, k)
		}
	}
	faults, first := make([]fault, n), rng.Perm(len(kinds))
	for i := range faults {
		faults[i] = fault{weighted[rng.IntN(len(weighted))], time.Duration(rng.Int64N(int64(150 * time.Millisecond))), rng.Float64(), rng.Int()}
		if i < len(first) {
			faults[i].kind = kinds[first[i]]
		}
	}
	return faults
}

func killTask(c *campaign, f fault) error {
	var tasks []testbed.Process
	err := c.await("a task process runs", func() bool {
		tasks = c.taskProcesses()
		return len(tasks) > 0
	})
	if err != nil {
		return err
	}
	tasks[f.victim%len(tasks)].Signal(syscall.SIGKILL)
	return nil
}

func killRank(c *campaign, rank int) error {
	job, err := c.job()
	if err != nil {
		return err
	}
	job[rank].Signal(syscall.SIGKILL)
	return c.await("the job's master ends", func() bool { return !job[0].Alive() })
}

func killFarmrun(c *campaign, _ fault) error {
	if err := c.call.Process.Kill(); err != nil {
		return err
	}
	<-c.ended
	if err := c.awaitNoProcess(); err != nil {
		return err
	}
	return c.launch()
}

func killPostgres(c *campaign, f fault) error {
	if err := c.postgres.Kill(); err != nil {
		return err
	}
	time.Sleep(time.Duration(f.length * float64(time.Second)))
	return c.postgres.Start()
}

// killPostgresAndMaster leaves a spool that was cut off at any point.
func killPostgresAndMaster(c *campaign, f fault) error {
	if err := c.postgres.Kill(); err != nil {
		return err
	}
	time.Sleep(time.Duration(f.length * float64(time.Second)))
	return errors.Join(killRank(c, 0), c.postgres.Start())
}

func cutLink(c *campaign, f fault) error {
	host := 1 + f.victim%(hosts-1) // workers talk to the master's host only
	if err := c.network.Cut(0, host); err != nil {
		return err
	}
	f.pause()
	return c.network.Mend(0, host)
}

func freezeRank(c *campaign, f fault) error {
	job, err := c.job()
	if err != nil {
		return err
	}
	job[f.worker()].Signal(syscall.SIGSTOP)
	f.pause()
	job[f.worker()].Signal(syscall.SIGCONT)
	return nil
}
