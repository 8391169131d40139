package main

import "fmt"

// rightWalk holds for a result of bench/walks.
const rightWalk = "pg_typeof(walk) = 'float8[]'::regtype AND cardinality(walk) = 1000 AND walk[1] = i AND abs(walk[1000] - walk[999]) <= 0.5"

func arrays(r *rig) error {
	n := size(r, 15_000)
	for _, function := range []string{"declared", "discovered"} {
		config := fmt.Sprintf("program: bin/walks\ntask: %s\nparams:\n  i: {range: [1, %d]}\n", function, n)
		if err := r.arraysOf("Go, a "+function+" column", spec{"walks", config, 3, n, rightWalk}); err != nil {
			return err
		}
	}
	return r.arraysOf("Python", pythonSweep("functions.py:walk", 3, n, rightWalk))
}

// arraysOf measures a campaign whose results are 1,000 floats.
func (r *rig) arraysOf(source string, s spec) error {
	var copied samples
	seconds, err := r.interleave(3, r.seconds(s, func(c *campaign) error {
		floor, err := c.reload(c.name, s.tasks)
		copied = append(copied, floor)
		return err
	}))
	if err != nil {
		return err
	}
	work := fmt.Sprintf("%s results of 1,000 floats from %s, `-np %d`", count(s.tasks), source, s.np)
	r.compare(work, rate, seconds[0].per(float64(s.tasks)), copied.per(float64(s.tasks)), "bare COPY of the same rows", 0.8)
	return nil
}
