package main

import (
	"fmt"
	"os"
)

const (
	realisticConfig = `program: %s/tasks
task: simulate
repeat: 4
params:
  i: {range: [1, %d]}
  temperature: [0.5, 1.1, 1.7, 2.3, 2.9]
  model: [ising, potts]
`
	tasksPerI = 4 * 5 * 2

	// realisticCount counts the tasks of that config that have the result of simulate in bench/tasks.
	realisticCount = `SELECT count(*) FROM (SELECT DISTINCT i, temperature, model, _replicate FROM realistic
		WHERE i BETWEEN 1 AND %d AND temperature IN (0.5, 1.1, 1.7, 2.3, 2.9) AND model IN ('ising', 'potts')
		AND _replicate BETWEEN 0 AND 3 AND energy = i + temperature + _replicate
		AND energy_error = energy / 3 AND magnetism = energy / 5 AND magnetism_error = energy / 7 AND heat = energy / 9
		AND susceptibility = energy / 11 AND binder = energy / 13 AND acceptance = energy / 15
		AND status = model || ' converged') AS sound`
)

// realistic gives SQLite fewer tasks, as it is slower.
func realistic(r *rig) error {
	err := r.realisticIn("PostgreSQL", "bare COPY", size(r, 10_000), func() (store, error) { return r.newDatabase() })
	if err != nil {
		return err
	}
	return r.realisticIn("SQLite", "bare prepared insert", size(r, 2500), r.newSQLiteFile)
}

// realisticTimes holds seconds, one for each repetition.
type realisticTimes struct {
	first, second samples // of each run, from launch to exit
	working       samples // of both runs, from first dispatch to last commit
	cpu           samples // of both runs, without the database server's
}

// realisticIn measures each build in turn, with i from 1 to n and then to 2n.
func (r *rig) realisticIn(storeName, floorName string, n int, newStore func() (store, error)) error {
	builds := []string{ownBuild}
	if r.beside != "" {
		builds = append(builds, besideBuild)
	}
	taken := map[string]*realisticTimes{ownBuild: {}, besideBuild: {}}
	var floor samples
	repeat := func(build string) error {
		s, err := newStore()
		if err != nil {
			return err
		}
		defer s.drop()
		err = r.runAndExtend(build, s, n, taken[build])
		if err != nil {
			return err
		}
		seconds, err := s.reload("realistic", 2*n*tasksPerI) // after every build, so that all follow the same work
		floor = append(floor, seconds)
		return err
	}
	for round := range size(r, 7) {
		for i := range builds {
			err := repeat(builds[(round+i)%len(builds)]) // they take turns to go first
			if err != nil {
				return err
			}
		}
	}

	ours, theirs := taken[ownBuild], taken[besideBuild]
	work := fmt.Sprintf("%s realistic tasks and as many more, %s, `-np 4`: first dispatch to last commit", count(n*tasksPerI), storeName)
	r.addTimes(work, ours.working, floor, floorName+" of the same rows")
	r.addTimes("the same: the first run, launch to exit", ours.first, theirs.first, r.beside)
	r.addTimes("the same: the second run, launch to exit", ours.second, theirs.second, r.beside)
	r.addTimes("the same: CPU time of farmrun's processes", ours.cpu, theirs.cpu, r.beside)
	if r.beside != "" {
		r.addTimes("the same: first dispatch to last commit", ours.working, theirs.working, r.beside)
	}
	return nil
}

func (r *rig) addTimes(work string, ours, peer samples, peerName string) {
	line := row{work: work, figure: ours.String()}
	if len(peer) > 0 {
		line.peer = peer.String() + ": " + peerName
		line.ratio = times(ours.median()/peer.median()) + " the time"
	}
	r.add(line)
}

// runAndExtend runs the campaign twice, checks its results, and adds to the times.
func (r *rig) runAndExtend(build string, s store, n int, t *realisticTimes) error {
	first, err := r.runRealistic(build, s, n, n)
	if err != nil {
		return err
	}
	second, err := r.runRealistic(build, s, 2*n, n)
	if err != nil {
		return err
	}
	t.first = append(t.first, first.wall)
	t.second = append(t.second, second.wall)
	t.working = append(t.working, first.Seconds+second.Seconds)
	t.cpu = append(t.cpu, first.cpu+second.cpu)
	return verifyRealistic(s, 2*n)
}

// runRealistic runs the campaign with i from 1 to n, of which so many values are new.
func (r *rig) runRealistic(build string, s store, n, added int) (outcome, error) {
	err := os.WriteFile(r.path("realistic.yaml"), fmt.Appendf(nil, realisticConfig, build, n), 0o644)
	if err != nil {
		return outcome{}, err
	}
	o, err := r.farmrun(build, "realistic", 4, s.address())
	if err == nil && o.Ran != int64(added*tasksPerI) {
		err = fmt.Errorf("%d tasks were new, and %d ran", added*tasksPerI, o.Ran)
	}
	return o, err
}

func verifyRealistic(s store, n int) error {
	var rows, good int
	err := s.scan("SELECT count(*), ("+fmt.Sprintf(realisticCount, n)+") FROM realistic", &rows, &good)
	if err == nil && (rows != n*tasksPerI || good != rows) {
		err = fmt.Errorf("the store should hold %d results, and has %d rows, of which %d are distinct and right", n*tasksPerI, rows, good)
	}
	return err
}
