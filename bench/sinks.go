package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"github.com/farmrun/farmrun/internal/test/testbed"
)

// slowSink uses tasks that keep the cores busy, so that whatever the sink costs is taken from them.
func slowSink(r *rig) error {
	n := size(r, 50_000)
	const steps = "  steps: 40000\n"
	seconds, err := r.interleave(3,
		r.seconds(sweep("sink", "compute", 3, n, steps+"sinks:\n  - {type: sleepy}\n"), func(*campaign) error {
			path := r.path("delivered")
			defer os.Remove(path)
			got, err := os.ReadFile(path)
			if err == nil && string(got) != strconv.Itoa(n) {
				err = fmt.Errorf("the sink got %s results of %d", got, n)
			}
			return err
		}),
		r.seconds(sweep("nosink", "compute", 3, n, steps), nil))
	if err != nil {
		return err
	}
	slower := seconds[0].median() / seconds[1].median()
	r.add(row{count(n) + " tasks that compute, a sink that sleeps 1 s a batch, `-np 3`", seconds[0].in(secs), seconds[1].in(secs) + ": no sink",
		times(slower), "under 1.05x", met(slower < 1.05)})
	return nil
}

// export holds farmrun, which sorts, to the speed of a \copy that does not.
func export(r *rig) error {
	c, err := r.largeCampaign()
	if err != nil {
		return err
	}
	defer os.Remove(r.path("export.csv"))
	defer os.Remove(r.path("psql.csv"))
	ours := call{argv: []string{r.path("bin/farmrun"), "export", "large.yaml", "--store", c.url, "-o", "export.csv"}}
	seconds, err := r.interleave(5, r.wall(ours),
		r.wall(c.psql("SELECT i, value FROM large", "psql.csv")),
		r.wall(c.psql("SELECT i, value FROM large ORDER BY _position", "psql.csv")))
	if err != nil {
		return err
	}
	var most peak
	ours.watch = func(ctx context.Context, pid int) { most = watchPeak(ctx, pid) }
	if _, err := r.run(ours); err != nil {
		return err
	}
	if err := sameFiles(r.path("export.csv"), r.path("psql.csv")); err != nil {
		return err
	}
	n := float64(c.tasks)
	r.compare("Exporting "+count(c.tasks)+" rows as CSV", rate, seconds[0].per(n), seconds[1].per(n), "psql's `\\copy`, in no order", 0.8)
	r.compare("the same", rate, seconds[0].per(n), seconds[2].per(n), "psql's `\\copy` of the same bytes", 0)
	r.addPeak("the same", most, 200)
	return nil
}

// psql returns the call that copies a query's rows to a file.
func (db *database) psql(query, file string) call {
	bin, _ := testbed.PostgresBin() // the server came from there
	return call{argv: []string{filepath.Join(bin, "psql"), "-X", "-c", fmt.Sprintf(`\copy (%s) TO '%s' CSV HEADER`, query, file), db.url}}
}

func sameFiles(a, b string) error {
	first, errA := os.ReadFile(a)
	second, errB := os.ReadFile(b)
	err := errors.Join(errA, errB)
	if err == nil && !bytes.Equal(first, second) {
		err = fmt.Errorf("%s and %s differ", a, b)
	}
	return err
}
