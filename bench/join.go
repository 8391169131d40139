package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strconv"
	"sync"
	"time"

	"github.com/farmrun/farmrun/internal/event"
)

// together starts joined runs at one instant, or one that is not joined, and returns the seconds until all have
// ended. Their ranks are local, so that a small machine never has several MPI jobs at once.
func (c *campaign) together(runs, workers int, flags ...string) (float64, error) {
	if err := c.exec("CHECKPOINT"); err != nil {
		return 0, err
	}
	r, began := c.rig, time.Now()
	summaries, errs := make([]event.Summary, runs), make([]error, runs)
	var all sync.WaitGroup
	for i := range runs {
		all.Go(func() {
			t, err := r.start(call{orExit: event.ExitShared, argv: append([]string{
				r.path(ownBuild + "/farmrun"), c.name + ".yaml", "-np", strconv.Itoa(workers + 1), "--json", "--launcher", "local", "--store", c.url,
			}, flags...)})
			errs[i] = errors.Join(err, json.Unmarshal([]byte(t.lastLine()), &summaries[i]))
		})
	}
	all.Wait()
	seconds := time.Since(began).Seconds()
	if err := errors.Join(errs...); err != nil {
		return 0, err
	}
	return seconds, c.verify(c.name, c.tasks, c.right)
}

func (r *rig) joinedSeconds(s spec, runs, workers int, inspect func(*campaign) error, flags ...string) func() (float64, error) {
	return func() (float64, error) {
		c, err := r.newCampaign(s)
		if err != nil {
			return 0, err
		}
		defer c.drop()
		seconds, err := c.together(runs, workers, flags...)
		if err == nil && inspect != nil {
			err = inspect(c)
		}
		return seconds, err
	}
}

func joined(r *rig) error {
	n := size(r, 32_000)
	s := sweep("joined", "tally", 0, n, "  micros: 10000\n")
	ranOnce := func(*campaign) error {
		info, err := os.Stat(r.path("tally"))
		if err == nil && info.Size() != int64(n) {
			err = fmt.Errorf("%d tasks ran %d times", n, info.Size())
		}
		return errors.Join(err, os.Remove(r.path("tally")))
	}
	var leases, commits, work float64
	costs := func(c *campaign) error {
		const sql = `SELECT version, (SELECT count(DISTINCT xmin::text) FROM joined), (SELECT active_time FROM pg_stat_database WHERE datname = current_database())
			FROM farmrun_leases WHERE run = 0`
		return errors.Join(c.scan(sql, &leases, &commits, &work), ranOnce(c))
	}
	seconds, err := r.interleave(3, r.joinedSeconds(s, 4, 8, costs, "--join"), r.joinedSeconds(s, 1, 32, ranOnce))
	if err != nil {
		return err
	}
	r.compare(count(n)+" sleeps of 10 ms in four joined runs of 8 workers, none twice", rate, seconds[0].per(float64(n)), seconds[1].per(float64(n)), "one run of 32", 0.9)
	runSeconds := 4 * seconds[0][len(seconds[0])-1] // the costs are those of the last round
	r.add(row{work: "the same: the server's busy time", figure: fmt.Sprintf("%.1f ms a second for each run: %.1f leases and %.1f commits, of %.1f ms each",
		work/runSeconds, leases/runSeconds, commits/runSeconds, work/(leases+commits))})
	n = size(r, 1_000_000)
	s = sweep("joined", "noop", 0, n, "")
	seconds, err = r.interleave(3, r.joinedSeconds(s, 1, 3, nil, "--join"), r.joinedSeconds(s, 1, 3, nil))
	if err == nil {
		r.compare(count(n)+" no-op tasks in one joined run", rate, seconds[0].per(float64(n)), seconds[1].per(float64(n)), "not joined", 0)
	}
	return err
}
