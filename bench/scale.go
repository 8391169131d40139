package main

import "fmt"

// sameMemory is the ratio of two peaks that the garbage collector's timing alone can explain.
const sameMemory = 1.2

func (r *rig) addPeak(work string, p peak, mb float64) {
	r.add(row{work: work + ": largest process", figure: p.String(), target: fmt.Sprintf("at most %.0f MB", mb), verdict: met(p.within(mb))})
}

func (r *rig) addGrowth(work string, large, small peak, smallWork string) {
	r.add(row{work + ": growth", large.String(), small.String() + ": " + smallWork, times(large.mb / small.mb),
		fmt.Sprintf("none (within %gx)", sameMemory), met(large.within(sameMemory * small.mb))})
}

// largeCampaign returns 5 million stored tasks. Its database stays until the end.
func (r *rig) largeCampaign() (*campaign, error) {
	if r.large == nil {
		c, err := r.newCampaign(sweep("large", "noop", 4, size(r, 5_000_000), ""))
		if err != nil {
			return nil, err
		}
		if err := c.complete(watchMemory); err != nil {
			return nil, err
		}
		r.large = c
	}
	return r.large, nil
}

// memory must come before resume, which runs the large campaign again.
func memory(r *rig) error {
	n := size(r, 500_000)
	small, err := r.once(sweep("small", "noop", 4, n, ""), nil, watchMemory)
	if err != nil {
		return err
	}
	large, err := r.largeCampaign()
	if err != nil {
		return err
	}
	r.addPeak(count(n)+" no-op tasks, `-np 4`", small.peak, 200)
	r.addPeak(count(large.tasks)+" no-op tasks, `-np 4`", large.last.peak, 200)
	r.addGrowth("the same", large.last.peak, small.peak, count(n)+" tasks")
	return nil
}

func resume(r *rig) error {
	c, err := r.largeCampaign()
	if err != nil {
		return err
	}
	ids, err := r.run(c.psql("SELECT _id FROM large", "/dev/null"))
	if err != nil {
		return err
	}
	floor := secs(ids.wall) + ": psql reading their ids"
	work := "Resuming " + count(c.tasks) + " stored tasks"
	if err := c.again(0); err != nil {
		return err
	}
	r.add(row{work + ": launch to exit", secs(c.last.wall), floor, times(c.last.wall / ids.wall), "at most 8 s", met(c.last.wall <= 8)})
	r.addPeak("the same", c.last.peak, 250)
	if err := c.again(1000); err != nil {
		return err
	}
	first, err := c.firstDispatch()
	if err != nil {
		return err
	}
	r.add(row{work + " with 1,000 new: launch to first dispatch", secs(first), floor, times(first / ids.wall), "at most 8 s", met(first <= 8)})
	r.addPeak("the same", c.last.peak, 250)
	return nil
}

// again runs a finished campaign with more points, and checks that only those ran.
func (c *campaign) again(more int) error {
	c.tasks += more
	err := c.complete(watchMemory, func(farmrun *call, _ *outcome) {
		farmrun.argv = append(farmrun.argv, "--set", fmt.Sprintf("i={range: [1, %d]}", c.tasks))
	})
	if err == nil && c.last.Ran != int64(more) {
		err = fmt.Errorf("%d tasks were new, and %d ran", more, c.last.Ran)
	}
	return err
}

func trillion(r *rig) error {
	n := size(r, 500_000)
	var small, huge outcome
	firstDispatch := func(s spec, into *outcome, variations ...variation) func() (float64, error) {
		return func() (seconds float64, err error) {
			*into, err = r.once(s, func(c *campaign) (err error) {
				seconds, err = c.firstDispatch()
				return err
			}, variations...)
			return seconds, err
		}
	}
	config := "program: bin/tasks\ntask: grid\nparams:\n  j: {range: [1, 1000000]}\n  i: {range: [1, 1000000]}\n"
	first, err := r.interleave(3,
		firstDispatch(sweep("corner", "grid", 4, n, "  j: 1\n"), &small, watchMemory),
		firstDispatch(spec{"trillion", config, 4, n, rightValue}, &huge, watchMemory, limit(n)))
	if err != nil {
		return err
	}
	if huge.Total != 1e12 {
		return fmt.Errorf("the sweep has %d points", huge.Total)
	}
	peer := "a sweep of " + count(n)
	r.add(row{"A sweep of 10^12 points, `-np 4`: launch to first dispatch", first[1].in(secs), first[0].in(secs) + ": " + peer, times(first[1].median() / first[0].median()),
		"at once (within 0.25 s of it)", met(first[1].median() <= first[0].median()+0.25)})
	r.addGrowth("the same, for its first "+count(n), huge.peak, small.peak, peer)
	return nil
}
