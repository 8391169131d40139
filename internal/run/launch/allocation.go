package launch

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/farmrun/farmrun/internal/config"
	"github.com/farmrun/farmrun/internal/transport/mpi"
)

const slurm = "Slurm"

// Alloc is what a batch job was given.
type Alloc struct {
	Scheduler string // Slurm, PBS, LSF or SGE
	Job       string
	Nodes     []Node

	// Err says why Nodes is empty, where the scheduler's description could not be read.
	Err error

	step bool // Nodes is only the share of the one-task Slurm step that this process is in
}

// Node is a job's share of one host.
type Node struct {
	Name        string
	Cores, GPUs int
}

// Allocation describes the batch job that this process is in, if any.
func Allocation() (Alloc, bool) {
	var a Alloc
	switch env := os.Getenv; {
	case slurmJob() != "":
		a = Alloc{Scheduler: slurm, Job: slurmJob(), step: mpi.AloneInStep()}
		if a.step {
			a.Nodes = []Node{{Name: slurmNodeName(), Cores: cmp.Or(parseCount(env("SLURM_CPUS_ON_NODE")), hostCores()), GPUs: hostGPUs()}}
		} else {
			a.Nodes, a.Err = slurmNodes()
		}
		return a, true
	case env("PBS_NODEFILE") != "":
		a = Alloc{Scheduler: "PBS", Job: env("PBS_JOBID")}
		a.Nodes, a.Err = pbsNodes()
	case env("LSB_DJOB_HOSTFILE") != "":
		a = Alloc{Scheduler: "LSF", Job: env("LSB_JOBID")}
		a.Nodes, a.Err = readHosts(env("LSB_DJOB_HOSTFILE"))
	case env("PE_HOSTFILE") != "":
		a = Alloc{Scheduler: "SGE", Job: env("JOB_ID")}
		a.Nodes, a.Err = readHosts(env("PE_HOSTFILE"))
	case env("SGE_TASK_ID") != "" && env("JOB_ID") != "": // a job with no parallel environment
		a = Alloc{Scheduler: "SGE", Job: env("JOB_ID"), Nodes: []Node{{Name: HostName(), Cores: max(1, parseCount(env("NSLOTS")))}}}
	default:
		return a, false
	}
	gpus, _ := visibleGPUs() // host files do not say, so every node is taken to be like this one
	for i := range a.Nodes {
		a.Nodes[i].GPUs = gpus
	}
	return a, true
}

// Cores is the number of cores on all nodes.
func (a Alloc) Cores() int {
	total := 0
	for _, node := range a.Nodes {
		total += node.Cores
	}
	return total
}

// onlyThisHost is false for one node too, in the shell that salloc opens on a login node.
func (a Alloc) onlyThisHost() bool {
	if len(a.Nodes) != 1 {
		return false
	}
	if a.Scheduler != slurm { // the others always run the script on a node of the job
		return true
	}
	return shortName(slurmNodeName()) == shortName(a.Nodes[0].Name)
}

// uniform reports whether dealing ranks to the nodes in turn spreads them evenly.
func (a Alloc) uniform() bool {
	return !slices.ContainsFunc(a.Nodes, func(n Node) bool { return n.Cores != a.Nodes[0].Cores || n.GPUs != a.Nodes[0].GPUs })
}

// place gives each node's number of ranks: the master on the first, and each worker where
// it leaves the most cores for a worker.
func (a Alloc) place(ranks int) []int {
	placed := make([]int, len(a.Nodes))
	for range ranks - 1 {
		best := 0
		for i, node := range a.Nodes {
			if node.Cores*(placed[best]+1) > a.Nodes[best].Cores*(placed[i]+1) {
				best = i
			}
		}
		placed[best]++
	}
	placed[0]++
	return placed
}

// parseCount reads a number that is not negative, or gives 0.
func parseCount(text string) int {
	n, err := strconv.ParseInt(strings.TrimSpace(text), 10, 32)
	if err != nil {
		return 0
	}
	return max(int(n), 0)
}

// Idle gives the warning for a launch that leaves cores or GPUs of the batch job without
// work, or "". ranksOnHosts counts the master too, so a core left to it is not idle.
func Idle(ranksOnHosts map[string]int, size config.Size) string {
	alloc, _ := Allocation()
	return alloc.idle(ranksOnHosts, size)
}

func (a Alloc) idle(ranksOnHosts map[string]int, size config.Size) string {
	workerCores, gpus := size.Slots*size.Cores(), size.GPUs
	var ranks, capacity, placed, busyCores, allGPUs int
	for i, n := range a.ranksOnNodes(ranksOnHosts) {
		node := a.Nodes[i]
		fit := node.workers(size)
		ranks += n
		capacity += fit
		placed += min(n, fit)
		busyCores += min(n*workerCores, node.Cores)
		allGPUs += node.GPUs
	}
	if ranks == 0 {
		return ""
	}
	workers := min(placed, max(ranks-1, 1))
	if workers < placed { // the master is among those that busyCores took for workers
		busyCores = min(busyCores, workers*workerCores+1)
	}
	job := a.Scheduler + " job " + a.Job
	remedy := fmt.Sprintf("start %d ranks spread over its nodes, as plain `farmrun CONFIG` does", capacity+1)
	switch {
	case size.SlotsPerGPU > 1 && workers < capacity:
		return fmt.Sprintf("the GPUs of %s have room for %d slots, and %d run (the master takes none); %s", job, capacity*size.Slots, workers*size.Slots, remedy)
	case gpus > 0 && workers < capacity:
		return fmt.Sprintf("%d of the %d GPUs of %s are idle (the master takes none); %s", allGPUs-size.GPUsFor(workers*size.Slots), allGPUs, job, remedy)
	case gpus == 0 && workers < capacity && a.Cores()-busyCores >= max(workerCores-1, 1):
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
