package doctor

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/run/launch"
)

// A stuck job cannot be trusted to say which link is at fault: a launcher starts no rank
// until every host has answered, MPI_Init waits for all ranks, and a rank that is blocked on
// one link is silent on the others. So smaller jobs are launched on fewer and fewer hosts.

// A culprit is a host, or a pair of hosts, on which a job fails.
type culprit struct {
	hosts []string
	job   *job
}

// isolate finds sets of size hosts, 1 or 2, on which try gives a failed job. It cuts the hosts
// into four groups, tries each group or each two at once, and goes on with a set that failed,
// so that its time grows with the logarithm of their number. Of several faults it may find only one.
func isolate(hosts []string, size int, try func(hosts []string) (failed *job)) []culprit {
	if len(hosts) < size {
		return nil
	}
	groups := slices.Collect(slices.Chunk(hosts, (len(hosts)+3)/4))
	var sets []culprit
	for i, group := range groups {
		if size == 1 {
			sets = append(sets, culprit{hosts: group})
			continue
		}
		for _, other := range groups[i+1:] {
			sets = append(sets, culprit{hosts: slices.Concat(group, other)})
		}
	}
	var trials sync.WaitGroup
	for i := range sets {
		trials.Go(func() { sets[i].job = try(sets[i].hosts) })
	}
	trials.Wait()
	sets = slices.DeleteFunc(sets, func(c culprit) bool { return c.job == nil })
	if len(sets) > 0 && len(sets[0].hosts) > size {
		return isolate(sets[0].hosts, size, try)
	}
	return slices.DeleteFunc(sets, func(c culprit) bool { return len(c.hosts) > size })
}

// explain records why a job did not get through its stage.
func (d *doctor) explain(ctx context.Context, j *job) {
	if j.fault != nil {
		d.add(fault, j.fault.Stage.String(), "on %s: %s", j.fault.Host, j.fault.Fault)
		return
	}
	culprits := d.culprits(ctx, j)
	if ctx.Err() != nil {
		return
	}
	for _, c := range culprits {
		if len(c.hosts) == 2 {
			d.add(fault, "link", "between %s and %s: %s", c.hosts[0], c.hosts[1], c.job.failure())
		} else {
			d.add(fault, "link", "between %s and %s: the launcher on the first cannot start a rank on the second, or hear from it: %s",
				d.host, c.hosts[0], c.job.failure())
		}
	}
	if len(culprits) == 0 {
		d.add(fault, j.stage.String(), "%s%s", j.failure(), j.laggards())
	}
	d.quote("the launcher said:", j.said.lines())
}

// culprits gives none where the fault does not depend on the hosts, or they cannot be chosen.
func (d *doctor) culprits(ctx context.Context, j *job) []culprit {
	hosts, used, size := launch.Hosts(d.LauncherArgs), j.hosts(stageStart), 2
	switch {
	case j.stage == stageStart:
		size = 1
	case !j.stage.needsNetwork():
		return nil
	case len(used) == 2 && j.silent:
		return []culprit{{used, j}}
	case len(used) <= 2:
		return nil
	case len(hosts) == 0:
		hosts = used
	}
	if _, steerable := d.launcher.OnHosts(nil, hosts); !steerable || len(hosts) == 0 || d.launcher.OneHost(d.LauncherArgs) {
		return nil
	}
	d.add(remark, j.stage.String(), "%s; trying fewer hosts at a time", j.failure())
	var anyPassed atomic.Bool
	found := isolate(hosts, size, func(hosts []string) *job {
		args, _ := d.launcher.OnHosts(d.LauncherArgs, hosts)
		trial := d.runProbes(ctx, len(hosts), args, secret{}, nil)
		if size == 1 && trial.stage == stageStart || size == 2 && trial.stage.needsNetwork() {
			return trial
		}
		anyPassed.Store(true)
		return nil
	})
	if !anyPassed.Load() && len(hosts) > 1 {
		d.add(remark, j.stage.String(), "it fails on every choice of hosts, so no one link is the cause")
		return nil
	}
	return found
}

func (j *job) failure() string {
	switch {
	case j.fault != nil:
		return fmt.Sprintf("%s failed on %s: %s", j.fault.Stage, j.fault.Host, j.fault.Fault)
	case j.silent:
		return fmt.Sprintf("silent for %s at %s", event.Duration(j.deadline), j.stage)
	}
	return fmt.Sprintf("the job died at %s (%v)", j.stage, j.exit)
}

// laggards says who held the stage up, as far as the job itself shows.
func (j *job) laggards() string {
	if j.stage == stageStart {
		return fmt.Sprintf("; %d of %d ranks started", len(j.passed[stageStart]), j.ranks)
	}
	if j.stage <= stageJoin {
		late := map[string]int{}
		for _, n := range j.passed[stageStart] {
			late[n.Host]++
		}
		for _, n := range j.passed[j.stage] {
			late[n.Host]--
		}
		return "; ranks did not get through on " + some(slices.DeleteFunc(j.hosts(stageStart), func(host string) bool { return late[host] == 0 }))
	}
	waits := slices.DeleteFunc(slices.Clone(j.waits), func(n note) bool { return n.Stage != j.stage })
	if len(waits) == 0 {
		return ""
	}
	return "; " + some(distinct(waits, func(n note) string { return n.Host + " waits for " + n.WaitsFor }))
}

// some lists the first few.
func some(items []string) string {
	const most = 6
	if len(items) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(items[:most], ", "), len(items)-most)
	}
	return strings.Join(items, ", ")
}

// distinct returns what the notes say, sorted and without repeats.
func distinct(notes []note, say func(note) string) []string {
	texts := make([]string, len(notes))
	for i, n := range notes {
		texts[i] = say(n)
	}
	slices.Sort(texts)
	return slices.Compact(texts)
}
