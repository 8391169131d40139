package doctor

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/run/launch"
)

// A stuck job cannot be trusted to say which link is at fault: a launcher starts no rank
// until every host has answered, MPI_Init waits for all ranks, and a rank that is blocked on
// one link is silent on the others. So smaller jobs are launched on fewer and fewer hosts.

// A hostFault is a host, or a pair of hosts, on which a job fails.
type hostFault struct {
	hosts []string
	job   *job
}

// isolate finds sets of size hosts, 1 or 2, on which try gives a failed job. It cuts the hosts
// into four groups, tries each group or each two at once, and goes on with a set that failed,
// so that its time grows with the logarithm of their number. Of several faults it may find only one.
func isolate(hosts []string, size int, try func(hosts []string) (failed *job)) []hostFault {
	if len(hosts) < size {
		return nil
	}
	groups := slices.Collect(slices.Chunk(hosts, (len(hosts)+3)/4))
	var sets []hostFault
	for i, group := range groups {
		if size == 1 {
			sets = append(sets, hostFault{hosts: group})
			continue
		}
		for _, other := range groups[i+1:] {
			sets = append(sets, hostFault{hosts: slices.Concat(group, other)})
		}
	}
	var trials sync.WaitGroup
	for i := range sets {
		trials.Go(func() { sets[i].job = try(sets[i].hosts) })
	}
	trials.Wait()
	sets = slices.DeleteFunc(sets, func(c hostFault) bool { return c.job == nil })
	if len(sets) > 0 && len(sets[0].hosts) > size {
		return isolate(sets[0].hosts, size, try)
	}
	return slices.DeleteFunc(sets, func(c hostFault) bool { return len(c.hosts) > size })
}

// explainFailure records why a job did not get through its phase.
func (d *doctor) explainFailure(ctx context.Context, j *job) {
	if j.fault != nil {
		d.add(fault, j.fault.Phase.String(), "on %s: %s", j.fault.Host, j.fault.Fault)
		return
	}
	hostFaults := d.hostFaults(ctx, j)
	if ctx.Err() != nil {
		return
	}
	for _, c := range hostFaults {
		if len(c.hosts) == 2 {
			d.add(fault, "link", "between %s and %s: %s", c.hosts[0], c.hosts[1], c.job.failure())
		} else {
			d.add(fault, "link", "between %s and %s: the launcher on the first cannot start a rank on the second, or hear from it: %s",
				d.host, c.hosts[0], c.job.failure())
		}
	}
	if len(hostFaults) == 0 {
		d.add(fault, j.phase.String(), "%s%s", j.failure(), j.describeDelay())
	}
	if len(j.output) > 0 {
		d.add(remark, "", "the launcher said:")
	}
	for _, line := range j.output {
		d.add(remark, "", "| %s", line)
	}
}

// hostFaults gives none where the fault does not depend on the hosts, or they cannot be chosen.
func (d *doctor) hostFaults(ctx context.Context, j *job) []hostFault {
	hosts, used, size := launch.Hosts(d.LauncherArgs), hostsOf(j.passed[phaseStart]), 2
	switch {
	case j.phase == phaseStart:
		size = 1
	case !j.phase.needsNetwork():
		return nil
	case len(used) == 2 && j.silent:
		return []hostFault{{used, j}}
	case len(used) <= 2:
		return nil
	case len(hosts) == 0:
		hosts = used
	}
	if _, canChoose := d.launcher.OnHosts(nil, hosts); !canChoose || len(hosts) == 0 || d.launcher.OneHost(d.LauncherArgs) {
		return nil
	}
	d.add(remark, j.phase.String(), "%s; trying fewer hosts at a time", j.failure())
	var anyPassed atomic.Bool
	found := isolate(hosts, size, func(hosts []string) *job {
		args, _ := d.launcher.OnHosts(d.LauncherArgs, hosts)
		trial := d.runProbes(ctx, len(hosts), args, storeAccess{}, nil)
		if size == 1 && trial.phase == phaseStart || size == 2 && trial.phase.needsNetwork() {
			return trial
		}
		anyPassed.Store(true)
		return nil
	})
	if !anyPassed.Load() && len(hosts) > 1 {
		d.add(remark, j.phase.String(), "it fails on every choice of hosts, so no one link is the cause")
		return nil
	}
	return found
}

func (j *job) failure() string {
	switch {
	case j.fault != nil:
		return fmt.Sprintf("%s failed on %s: %s", j.fault.Phase, j.fault.Host, j.fault.Fault)
	case j.silent:
		return fmt.Sprintf("silent for %s at %s", event.Duration(j.deadline), j.phase)
	}
	return fmt.Sprintf("the job died at %s (%v)", j.phase, j.exit)
}

// describeDelay says who held the phase up, as far as the job itself shows.
func (j *job) describeDelay() string {
	if j.phase == phaseStart {
		return fmt.Sprintf("; %d of %d ranks started", len(j.passed[phaseStart]), j.ranks)
	}
	if j.phase <= phaseJoin {
		late := map[string]int{}
		for _, r := range j.passed[phaseStart] {
			late[r.Host]++
		}
		for _, r := range j.passed[j.phase] {
			late[r.Host]--
		}
		return "; ranks did not get through on " + shortList(slices.DeleteFunc(hostsOf(j.passed[phaseStart]), func(host string) bool { return late[host] == 0 }))
	}
	waits := slices.DeleteFunc(slices.Clone(j.waits), func(r report) bool { return r.Phase != j.phase })
	if len(waits) == 0 {
		return ""
	}
	return "; " + shortList(distinct(waits, func(r report) string { return r.Host + " waits for " + r.WaitsFor }))
}

func shortList(items []string) string {
	return event.List(items, 6, func(item string) string { return item })
}

func hostsOf(reports []report) []string {
	return distinct(reports, func(r report) string { return r.Host })
}

// distinct returns what the reports say, sorted and without repeats.
func distinct(reports []report, field func(report) string) []string {
	texts := make([]string, len(reports))
	for i, r := range reports {
		texts[i] = field(r)
	}
	slices.Sort(texts)
	return slices.Compact(texts)
}
