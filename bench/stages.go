package main

import (
	"fmt"
	"os"
)

const stagesConfig = `program: bin/tasks
params:
  i: {range: [1, %d]}
stages:
  noop:
  follow: {after: noop, params: {part: {expr: "i %% %d"}}}
  total: {gather: follow, by: [part]}
`

// threeStages runs n tasks in each of two stages, and gathers them in groups that lie all over the sweep.
func (r *rig) threeStages(n int, variations ...variation) (o outcome, err error) {
	groups := max(1, n/1000)
	if err := os.WriteFile(r.path("staged.yaml"), fmt.Appendf(nil, stagesConfig, n, groups), 0o644); err != nil {
		return o, err
	}
	db, err := r.newDatabase()
	if err != nil {
		return o, err
	}
	defer db.drop()
	o, err = r.farmrun(ownBuild, "staged", 4, db.url, variations...)
	if err == nil {
		err = db.verify("staged_follow", n, rightValue)
	}
	if err != nil {
		return o, err
	}
	var rows, sum int
	err = db.scan("SELECT count(*), sum(value)::bigint FROM staged_total", &rows, &sum)
	if err == nil && (rows != groups || sum != n*(n+2)) {
		err = fmt.Errorf("the gather has %d rows that sum to %d, and should have %d and %d", rows, sum, groups, n*(n+2))
	}
	return o, err
}

func stages(r *rig) error {
	n := size(r, 1_000_000)
	var staged outcome
	seconds, err := r.medians(3, func() (_ float64, err error) {
		staged, err = r.threeStages(n)
		return staged.wall, err
	}, func() (float64, error) {
		o, err := r.once(sweep("alone", "noop", 4, n, ""), nil)
		return o.wall, err
	})
	if err != nil {
		return err
	}
	all, one := float64(staged.Ran)/seconds[0], float64(n)/seconds[1]
	work := count(n) + " no-op tasks, a stage after them and a gather, `-np 4`"
	r.add(row{work, rate(all), rate(one) + ": one stage", times(all / one), "at least 0.5x", met(all/one >= 0.5)})
	small, err := r.threeStages(n/10, watchMemory)
	if err != nil {
		return err
	}
	large, err := r.threeStages(n, watchMemory)
	r.addGrowth("the same", large.peak, small.peak, count(n/10)+" tasks")
	return err
}
