package launch

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

func hostGPUs() int {
	if n, set := visibleGPUs(); set {
		return n
	}
	devices, _ := filepath.Glob("/dev/nvidia[0-9]*") // the pattern is valid
	return len(devices)
}

func visibleGPUs() (n int, set bool) {
	for _, variable := range []string{"CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES"} {
		list, ok := os.LookupEnv(variable)
		if !ok {
			continue
		}
		for device := range strings.SplitSeq(list, ",") {
			if device == "" || device == "-1" || device == "NoDevFiles" { // each ends the list
				break
			}
			n++
		}
		return n, true
	}
	return 0, false
}

// countGPUs reads a request to Slurm: "2", or "a100:2,v100:1".
func countGPUs(request string) (total int) {
	for entry := range strings.SplitSeq(request, ",") {
		total += parseCount(entry[strings.LastIndex(entry, ":")+1:])
	}
	return total
}

func requestedGPUs(variable string) int { return countGPUs(os.Getenv(variable)) }

// slurmGPUs gives the GPUs of each node. Slurm describes only this node's, or the request.
func slurmGPUs(nodes int) []int {
	tasks := expandCounts(os.Getenv("SLURM_TASKS_PER_NODE"))
	if each := requestedGPUs("SLURM_GPUS_PER_TASK"); each > 0 && len(tasks) == nodes {
		gpus := make([]int, nodes)
		for i, n := range tasks {
			gpus[i] = n * each
		}
		return gpus
	}
	visible, _ := visibleGPUs()
	each := cmp.Or(requestedGPUs("SLURM_GPUS_PER_NODE"), requestedGPUs("SLURM_GPUS")/nodes, requestedGPUs("SLURM_GPUS_ON_NODE"), visible)
	return slices.Repeat([]int{each}, nodes)
}

// requestStepGPUs makes the step that srun starts, for the ranks or for a launcher's daemons, hold
// all the job's GPUs on its nodes. Left alone, srun repeats the job's request. One for each task
// leaves none for the master, and gives a daemon one task's share for all its ranks.
func (c *command) requestStepGPUs() {
	nodes := c.alloc.Nodes
	if len(nodes) == 0 || c.user.has("gpus", "G", "gpus-per-node", "gpus-per-task", "gres", "tres-per-task") {
		return
	}
	inAll, byTask := requestedGPUs("SLURM_GPUS") > 0, requestedGPUs("SLURM_GPUS_PER_TASK") > 0
	if !inAll && !byTask {
		return
	}
	// Open MPI's step would leave out this node, and Slurm then refuses a count that this node lacks.
	if c.Family == OpenMPI && !c.oneHost {
		c.setLauncherMCA("ras_base_launch_orted_on_hn", "1")
	}
	c.withheld = append(c.withheld, "SLURM_NTASKS_PER_GPU") // it binds the master to a GPU too
	if !byTask {
		return
	}
	c.withheld = append(c.withheld, "SLURM_GPUS_PER_TASK", "SLURM_GPUS", "SLURM_TRES_PER_TASK")
	if strings.Contains(os.Getenv("SLURM_TRES_BIND"), "per_task") { // implied by the request
		c.withheld = append(c.withheld, "SLURM_TRES_BIND")
	}
	fewest, total := nodes[0].GPUs, 0
	for i, ranks := range c.alloc.place(c.ranks) {
		fewest = min(fewest, nodes[i].GPUs)
		if ranks > 0 {
			total += nodes[i].GPUs
		}
	}
	if c.placesRanks() && !c.alloc.uniform() {
		c.env = append(c.env, "SLURM_GPUS="+strconv.Itoa(total))
	} else {
		c.env = append(c.env, "SLURM_GPUS_PER_NODE="+strconv.Itoa(fewest))
	}
}

// hostOnlyPrefix starts a variable whose value is "HOST NAME=VALUE": an entry for that host's ranks alone.
const hostOnlyPrefix = "FARMRUN_HOST_ONLY_"

// keepGPUsToThisHost hides the GPUs that a scheduler gave this host from Hydra, which would
// copy their names over those that it gave each other host.
func (c *command) keepGPUsToThisHost() {
	scheduler := c.alloc.Scheduler
	if scheduler == "" || scheduler == slurm && !c.user.sets("SLURM_JOB_GPUS", "SLURM_STEP_GPUS") {
		return // the user named them
	}
	for _, name := range []string{"CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL", "ZE_AFFINITY_MASK"} {
		if devices, set := os.LookupEnv(name); set && !c.user.passes(name) {
			c.withheld = append(c.withheld, name)
			c.setForRanks(hostOnlyPrefix+name, HostName()+" "+name+"="+devices)
		}
	}
}

// RestoreHostEnv gives a rank on the launcher's own host the variables that were kept from the
// launcher, unless its scheduler or launcher has set them anew.
func RestoreHostEnv() {
	for _, entry := range Environ(hostOnlyPrefix) {
		_, kept, here := strings.Cut(entry, "="+HostName()+" ")
		name, value, _ := strings.Cut(kept, "=")
		if _, set := os.LookupEnv(name); here && !set {
			_ = os.Setenv(name, value) // it came from an environment, so it is valid
		}
	}
}
