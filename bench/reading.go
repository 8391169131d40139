package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
)

const withObjective = "--set=objective={minimise: energy}"

func report(r *rig) error {
	n := size(r, 1_000_000/tasksPerI)
	if err := r.reportIn("PostgreSQL", func() (store, error) { return r.newDatabase() }, n); err != nil {
		return err
	}
	return r.reportIn("SQLite", r.newSQLiteFile, n)
}

func (r *rig) reportIn(name string, open func() (store, error), n int) error {
	s, err := open()
	if err != nil {
		return err
	}
	defer s.drop()
	if _, err := r.runRealistic(ownBuild, s, n, n); err != nil {
		return err
	}
	read := func(command, file string) call {
		return call{argv: []string{r.path("bin/farmrun"), command, "realistic.yaml", withObjective, "--store", s.address(), "-o", file}}
	}
	ours := read("report", "realistic.html")
	var most peak
	ours.watch = func(ctx context.Context, pid int) { most = watchPeak(ctx, pid) }
	seconds, err := r.interleave(3, r.wall(ours), r.wall(read("export", os.DevNull)))
	if err != nil {
		return err
	}
	r.add(row{fmt.Sprintf("The report of %s realistic tasks in %s", count(n*tasksPerI), name), seconds[0].in(secs), seconds[1].in(secs) + ": their export",
		times(seconds[0].median() / seconds[1].median()), "at most 4 s", met(seconds[0].median() <= 4)})
	r.addPeak("the same", most, 200)
	return nil
}

// watched takes tasks of no length, which leave the database and the cores nothing to spare.
func watched(r *rig) error {
	n := size(r, 1_000_000/tasksPerI)
	measure := func(watch bool) func() (float64, error) {
		return func() (float64, error) {
			db, err := r.newDatabase()
			if err != nil {
				return 0, err
			}
			defer db.drop()
			if _, err := r.runRealistic(ownBuild, db, 1, 1); err != nil { // so that there is a campaign to watch
				return 0, err
			}
			if err := r.writeRealistic(ownBuild, n); err != nil {
				return 0, err
			}
			wait := func() error { return nil }
			if watch {
				watcher := exec.CommandContext(r.ctx, r.path("bin/farmrun"), "status", "--watch", r.path("realistic.yaml"), "--store", db.url)
				if err := watcher.Start(); err != nil {
					return 0, err
				}
				defer watcher.Process.Kill() //nolint:errcheck // it has ended, unless the run failed
				wait = watcher.Wait
			}
			o, err := r.runRealistic(ownBuild, db, n, n-1)
			if err != nil {
				return 0, err
			}
			return o.Seconds, wait()
		}
	}
	seconds, err := r.interleave(5, measure(true), measure(false))
	if err != nil {
		return err
	}
	tasks := float64(n * tasksPerI)
	r.compare(count(n*tasksPerI)+" realistic tasks beside `status --watch`", rate, seconds[0].per(tasks), seconds[1].per(tasks), "with no watch", 0.95)
	return nil
}
