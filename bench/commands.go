package main

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
)

// commands gives GNU parallel fewer to run, as it is so much slower.
func commands(r *rig) error {
	n, few := size(r, 4000), size(r, 800)
	config := fmt.Sprintf("command: /bin/echo {i}\nparams:\n  i: {range: [1, %d]}\n", n)
	var wall samples
	seconds, err := r.interleave(5,
		r.seconds(spec{"commands", config, 3, n, "stdout = i::text"}, func(c *campaign) error {
			wall = append(wall, c.last.wall)
			return nil
		}),
		r.echoes(n, "xargs", "-P2", "-n1"),
		r.echoes(few, "parallel", "--plain", "-j2", "--joblog", "joblog"))
	if err != nil {
		return err
	}
	ours, xargs := wall.per(float64(n)), seconds[1].per(float64(n))
	r.compare(count(n)+" trivial commands, two workers, launch and exit included", rate, ours, xargs, "`xargs -P2 -n1`", 1)
	r.compare("the same", rate, ours, seconds[2].per(float64(few)), "GNU parallel with `--joblog`", 3)
	r.compare("the same, first dispatch to last commit", rate, seconds[0].per(float64(n)), xargs, "`xargs -P2 -n1`", 0)
	return nil
}

// echoes returns a measurement of a peer that echoes the numbers up to n, a command each.
func (r *rig) echoes(n int, argv ...string) func() (float64, error) {
	numbers := make([]string, n)
	for i := range numbers {
		numbers[i] = strconv.Itoa(i + 1)
	}
	slices.Sort(numbers)
	file := argv[0] + ".txt"
	return func() (float64, error) {
		if err := os.WriteFile(r.path(file), []byte(strings.Join(numbers, "\n")+"\n"), 0o644); err != nil {
			return 0, err
		}
		t, err := r.run(call{argv: slices.Concat(argv, []string{"-a", file, "/bin/echo"}), env: []string{"PARALLEL_HOME=" + r.dir}})
		if err == nil && !slices.Equal(numbers, slices.Sorted(strings.FieldsSeq(t.stdout))) {
			err = fmt.Errorf("%s did not echo each of %d numbers once", argv[0], n)
		}
		return t.wall, err
	}
}
