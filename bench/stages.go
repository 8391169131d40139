package main

import (
	"fmt"
	"os"
)

const (
	firstStage = `program: bin/tasks
params:
  i: {range: [1, %d]}
  j: {range: [1, %d]}
stages:
  grid:
`
	laterStages = `  follow: {after: grid}
  total: {gather: follow, by: [j]}
`
	groupSize = 1000
)

// staged runs n tasks in the first stage, and then the later ones, whose groups lie all over the sweep.
// It checks the sum of the last stage's rows.
func (r *rig) staged(n int, later bool, variations ...variation) (o outcome, err error) {
	groups := max(1, n/groupSize)
	config, last, wantRows := fmt.Sprintf(firstStage, groupSize, groups), "staged_grid", groups*groupSize
	if later {
		config, last, wantRows = config+laterStages, "staged_total", groups
	}
	if err := os.WriteFile(r.path("staged.yaml"), []byte(config), 0o644); err != nil {
		return o, err
	}
	db, err := r.newDatabase()
	if err != nil {
		return o, err
	}
	defer db.drop()
	o, err = r.farmrun(ownBuild, "staged", 4, db.url, variations...)
	if err != nil {
		return o, err
	}
	var rows, sum int
	wantSum := groups * groupSize * (2*groupSize + groups + 3) / 2 // of 2i + j
	err = db.scan("SELECT count(*), sum(value)::bigint FROM "+last, &rows, &sum)
	if err == nil && (rows != wantRows || sum != wantSum) {
		err = fmt.Errorf("table %s has %d rows that sum to %d, and should have %d and %d", last, rows, sum, wantRows, wantSum)
	}
	return o, err
}

func stages(r *rig) error {
	n := size(r, 1_000_000)
	var staged, alone outcome
	seconds, err := r.interleave(3, func() (_ float64, err error) {
		staged, err = r.staged(n, true)
		return staged.wall, err
	}, func() (_ float64, err error) {
		alone, err = r.staged(n, false)
		return alone.wall, err
	})
	if err != nil {
		return err
	}
	work := count(n) + " no-op tasks, a stage after them and a gather, `-np 4`"
	r.compare(work, rate, seconds[0].per(float64(staged.Ran)), seconds[1].per(float64(alone.Ran)), "one stage", 0.5)
	small, err := r.staged(n/10, true, watchMemory)
	if err != nil {
		return err
	}
	large, err := r.staged(n, true, watchMemory)
	r.addGrowth("the same", large.peak, small.peak, count(n/10)+" tasks")
	return err
}
