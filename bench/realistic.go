package main

import (
	"fmt"
	"io"

	"github.com/farmrun/farmrun/internal/file"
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

// realisticFunction is the peer's name for the same work.
const realisticFunction = "functions.py:simulate"

// realistic gives SQLite fewer tasks, as it is slower.
func realistic(r *rig) error {
	n := size(r, 10_000)
	peer, err := r.newFutures(4, realisticFunction)
	if err != nil {
		return err
	}
	tuned, err := peer.tune(n*tasksPerI, []int{500, 2000, 10_000, 40_000}, []int{100_000, 20_000, 400_000})
	if err != nil {
		return err
	}
	err = r.realisticIn(realisticStore{
		name: "PostgreSQL", floor: "bare COPY", least: 0.9, open: func() (store, error) { return r.newDatabase() },
		peerName: tuned.String(), peer: func() (float64, error) { return peer.run(2*n*tasksPerI, tuned) },
	}, n)
	if err != nil {
		return err
	}
	return r.realisticIn(realisticStore{name: "SQLite", floor: "bare prepared insert", least: 0.7, open: r.newSQLiteFile}, size(r, 2500))
}

// A realisticStore is a kind of store, with what farmrun is held to there.
type realisticStore struct {
	name, floor, peerName string
	least                 float64 // of the floor's rate
	open                  func() (store, error)
	peer                  func() (seconds float64, err error) // may be nil
}

// realisticTimes holds seconds, one for each repetition.
type realisticTimes struct {
	first, second samples // of each run, from launch to exit
	working       samples // of both runs, from first dispatch to last commit
	cpu           samples // of both runs, without the database server's
}

// realisticIn measures each build in turn, with i from 1 to n and then to 2n.
func (r *rig) realisticIn(in realisticStore, n int) error {
	builds := []string{ownBuild}
	if r.beside != "" {
		builds = append(builds, besideBuild)
	}
	taken := map[string]*realisticTimes{ownBuild: {}, besideBuild: {}}
	var floor, peer samples
	repeat := func(build string) error {
		s, err := in.open()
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
		if in.peer != nil {
			seconds, err := in.peer()
			if err != nil {
				return err
			}
			peer = append(peer, seconds)
		}
	}

	ours, theirs, tasks := taken[ownBuild], taken[besideBuild], float64(2*n*tasksPerI)
	work := fmt.Sprintf("%s realistic tasks and as many more, %s, `-np 4`: first dispatch to last commit", count(n*tasksPerI), in.name)
	r.compare(work, rate, ours.working.per(tasks), floor.per(tasks), in.floor+" of the same rows", in.least)
	if in.peer != nil {
		r.compare("the same", rate, ours.working.per(tasks), peer.per(tasks), in.peerName, 2)
	}
	if r.beside != "" {
		r.compare("the same", rate, ours.working.per(tasks), theirs.working.per(tasks), r.beside, 0)
	}
	r.addTimes("the same: the first run, launch to exit", ours.first, theirs.first)
	r.addTimes("the same: the second run, launch to exit", ours.second, theirs.second)
	r.addTimes("the same: CPU time of farmrun's processes", ours.cpu, theirs.cpu)
	return nil
}

func (r *rig) addTimes(work string, ours, beside samples) {
	line := row{work: work, figure: ours.in(secs)}
	if len(beside) > 0 {
		line.peer = beside.in(secs) + ": " + r.beside
		line.ratio = times(ours.median()/beside.median()) + " the time"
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

func (r *rig) writeRealistic(build string, n int) error {
	return file.Replace(r.path("realistic.yaml"), func(w io.Writer) error { // whole, since a watch may be reading it
		_, err := fmt.Fprintf(w, realisticConfig, build, n)
		return err
	})
}

// runRealistic runs the campaign with i from 1 to n, of which so many values are new.
func (r *rig) runRealistic(build string, s store, n, added int) (outcome, error) {
	err := r.writeRealistic(build, n)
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
