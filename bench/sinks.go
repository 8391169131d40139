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
	seconds, err := r.medians(3,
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
	slower := seconds[0] / seconds[1]
	r.add(row{count(n) + " tasks that compute, a sink that sleeps 1 s a batch, `-np 3`", secs(seconds[0]), secs(seconds[1]) + ": no sink",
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
	var most peak
	ours, err := r.run(call{
		argv:  []string{r.path("bin/farmrun"), "export", "large.yaml", "--store", c.url, "-o", "export.csv"},
		watch: func(ctx context.Context, pid int) { most = watchPeak(ctx, pid) },
	})
	if err != nil {
		return err
	}
	unsorted, err := r.psql(c, "SELECT i, value FROM large", "psql.csv")
	if err != nil {
		return err
	}
	sorted, err := r.psql(c, "SELECT i, value FROM large ORDER BY _position", "psql.csv")
	if err != nil {
		return err
	}
	if err := sameFiles(r.path("export.csv"), r.path("psql.csv")); err != nil {
		return err
	}
	speed := func(t timing) string { return rate(float64(c.tasks) / t.wall) }
	r.add(row{"Exporting " + count(c.tasks) + " rows as CSV", speed(ours), speed(unsorted) + ": psql's `\\copy`, in no order",
		times(unsorted.wall / ours.wall), "at least 0.33x", met(ours.wall <= 3*unsorted.wall)})
	r.add(row{work: "the same", figure: speed(ours), peer: speed(sorted) + ": psql's `\\copy` of the same bytes", ratio: times(sorted.wall / ours.wall)})
	r.addPeak("the same", most, 200)
	return nil
}

// psql copies a query's rows to a file.
func (r *rig) psql(c *campaign, query, file string) (timing, error) {
	bin, err := testbed.PostgresBin()
	if err != nil {
		return timing{}, err
	}
	return r.run(call{argv: []string{filepath.Join(bin, "psql"), "-X", "-c", fmt.Sprintf(`\copy (%s) TO '%s' CSV HEADER`, query, file), c.url}})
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
