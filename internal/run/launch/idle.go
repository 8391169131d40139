package launch

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Idle gives the warning for a launch that leaves cores or GPUs of the batch job without
// work, or "". ranksOnHosts counts the master too, so a core left to it is not idle.
func Idle(ranksOnHosts map[string]int, slots, cpus, gpus int) string {
	alloc, _ := Allocation()
	return alloc.idle(ranksOnHosts, max(slots, 1), max(cpus, 1), gpus)
}

func (a Alloc) idle(ranksOnHosts map[string]int, slots, cpus, gpus int) string {
	var ranks, capacity, placed, busyCores, allGPUs int
	for i, n := range a.ranksOnNodes(ranksOnHosts) {
		node := a.Nodes[i]
		fit := node.workers(slots, cpus, gpus)
		ranks += n
		capacity += fit
		placed += min(n, fit)
		busyCores += min(n*slots*cpus, node.Cores)
		allGPUs += node.GPUs
	}
	if ranks == 0 {
		return ""
	}
	workers := min(placed, max(ranks-1, 1))
	if workers < placed { // the master is among those that busyCores took for workers
		busyCores = min(busyCores, workers*slots*cpus+1)
	}
	job := a.Scheduler + " job " + a.Job
	remedy := fmt.Sprintf("start %d ranks spread over its nodes, as plain `farmrun CONFIG` does", capacity+1)
	switch {
	case gpus > 0 && workers < capacity:
		return fmt.Sprintf("%d of the %d GPUs of %s are idle (the master takes none); %s", allGPUs-workers*slots*gpus, allGPUs, job, remedy)
	case gpus == 0 && workers < capacity && a.Cores()-busyCores >= max(slots*cpus-1, 1):
		return fmt.Sprintf("%d of the %d cores of %s are idle; %s, or set `cpus` if a task uses several", a.Cores()-busyCores, a.Cores(), job, remedy)
	case gpus == 0 && allGPUs > 0:
		return fmt.Sprintf("%s holds GPUs, but no slot is given one of its own; set `gpus`, or ask for none", job)
	}
	return ""
}

// ranksOnNodes gives the ranks on each node. A scheduler's name for a node need not be its host
// name, so hosts that no node is named after go to the free nodes, the fullest to the largest.
func (a Alloc) ranksOnNodes(ranksOnHosts map[string]int) []int {
	ranks, left := make([]int, len(a.Nodes)), map[string]int{}
	for host, n := range ranksOnHosts {
		left[shortName(host)] += n
	}
	var free []int
	for i, node := range a.Nodes {
		ranks[i] = left[shortName(node.Name)]
		if ranks[i] == 0 {
			free = append(free, i)
		}
		delete(left, shortName(node.Name))
	}
	slices.SortStableFunc(free, func(i, j int) int { return a.Nodes[j].Cores - a.Nodes[i].Cores })
	counts := slices.SortedFunc(maps.Values(left), func(m, n int) int { return n - m })
	for k := range min(len(free), len(counts)) {
		ranks[free[k]] = counts[k]
	}
	return ranks
}

func shortName(host string) string {
	name, _, _ := strings.Cut(host, ".")
	return name
}
