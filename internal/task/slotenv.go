package task

import (
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/farmrun/farmrun/internal/config"
	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/file"
)

// A Place is a slot's number, from 0, among so many slots that share something.
type Place struct{ Index, Of int }

// SlotEnv returns a copy of env for a slot, which has one place among all slots of its host, and
// one among those whose ranks have the same GPUView. The slot sees only the GPUs of its size;
// with none, the job's GPU variables stay as they are.
func SlotEnv(env []string, onHost, onGPUs Place, size config.Size) ([]string, error) {
	return host{cores: runtime.NumCPU(), root: os.DirFS("/")}.slotEnv(env, onHost, onGPUs, size)
}

// GPUView is the same for the ranks of a host that see the same GPUs. It differs where the launcher
// has bound each rank to GPUs of its own. Under Slurm's cgroups each of them sees a device 0, and
// only SLURM_STEP_GPUS tells them apart.
func GPUView() string {
	return fmt.Sprintf("%q", []string{os.Getenv(cuda), os.Getenv(hip), os.Getenv(rocr), os.Getenv("SLURM_STEP_GPUS")})
}

// CoreView is the same for the ranks of a host that may use the same cores. It differs where the
// launcher has bound each rank to cores of its own.
func CoreView() string { return file.ProcessStatus("self", "Cpus_allowed_list") }

// CheckCores refuses MPI tasks in more slots than this process's cores hold. Other tasks may wait
// more than they compute, but MPI's ranks spin, and crawl when they share a core.
func CheckCores(size config.Size, slots int) error {
	need, cores := slots*size.Cores(), runtime.NumCPU()
	if size.Ranks == 1 || need <= cores {
		return nil
	}
	remedy := "lower -np or slots; on hosts that you name, deal the workers out in turn with --map-by node or -ppn 1"
	if size.Cores() > cores {
		remedy = "lower ranks or cpus, or if the launcher binds farmrun to a part of the host, pass it --bind-to none or --cpu-bind=none"
	}
	return fmt.Errorf("%s: ranks: %d with cpus: %d in %s takes %d cores, but farmrun has %d here; %s",
		size.RanksPlace, size.Ranks, size.CPUs, event.Count(int64(slots), "slot"), need, cores, remedy)
}

type host struct {
	cores int
	root  fs.FS
}

func (h host) slotEnv(env []string, onHost, onGPUs Place, size config.Size) ([]string, error) {
	if onHost.Index < 0 || onHost.Index >= onHost.Of {
		return nil, fmt.Errorf("there is no slot %d among the %d of this host", onHost.Index, onHost.Of)
	}
	env = slices.Clone(env)
	if threads, ok := pbsThreads(env); ok { // they are for all slots together
		h.cores = min(h.cores, threads)
		env = set(env, "OMP_NUM_THREADS", "")
	}
	cpus := size.CPUs
	if size.Cores() == 1 {
		cpus = max(1, h.cores/onHost.Of)
	}
	for _, name := range []string{"OMP_NUM_THREADS", "GOMAXPROCS"} {
		if text, _ := lookUp(env, name); text == "" {
			env = set(env, name, strconv.Itoa(cpus))
		}
	}
	if size.GPUs == 0 {
		return env, nil
	}
	given := h.gpus(env)
	if need := size.GPUsFor(onGPUs.Of); need > len(given.devices) {
		return nil, fmt.Errorf("gpus: %s for each of the %d slots that share this rank's GPUs makes %d, but the job has %d here (%s); "+
			"lower -np, slots or gpus, or ask for more GPUs", size.DescribeGPUs(), onGPUs.Of, need, len(given.devices), given.source)
	}
	first := onGPUs.Index * size.GPUs % len(given.devices) // parts are dealt in turn, so that no GPU idles beside a full one
	return given.narrow(env, first, first+size.GPUs), nil
}

// pbsThreads gives OMP_NUM_THREADS where PBS has set it and the user has not. PBS sets it in every job, to NCPUS.
func pbsThreads(env []string) (int, bool) {
	_, inJob := lookUp(env, "PBS_JOBID")
	threads, _ := lookUp(env, "OMP_NUM_THREADS")
	ncpus, _ := lookUp(env, "NCPUS")
	n, err := strconv.Atoi(threads)
	return n, inJob && err == nil && threads == ncpus
}

func lookUp(env []string, name string) (string, bool) {
	for _, entry := range slices.Backward(env) {
		if text, ok := strings.CutPrefix(entry, name+"="); ok {
			return text, true
		}
	}
	return "", false
}

func set(env []string, name, text string) []string {
	env = slices.DeleteFunc(env, func(entry string) bool { return strings.HasPrefix(entry, name+"=") })
	return append(env, name+"="+text)
}

// ROCm applies two filters in turn: rocr chooses among the host's GPUs, and then hip (or, in
// its absence, cuda) chooses among those, which are numbered from 0 again.
const (
	cuda    = "CUDA_VISIBLE_DEVICES"
	hip     = "HIP_VISIBLE_DEVICES"
	rocr    = "ROCR_VISIBLE_DEVICES"
	ordinal = "GPU_DEVICE_ORDINAL" // OpenCL's second filter
)

// A grant is the GPUs that a job has on one host.
type grant struct {
	devices  []string
	variable string // that names the devices
	source   string // for messages
}

func (h host) gpus(env []string) grant {
	nvidia := h.nvidiaDevices()
	names := []string{rocr, hip, cuda}
	if nvidia > 0 { // Slurm sets the variables of every make, whichever is there
		names = []string{cuda, rocr, hip}
	}
	for _, name := range names {
		text, ok := lookUp(env, name)
		if !ok {
			continue
		}
		g := grant{devices: split(text), variable: name, source: name + "=" + text}
		if name == rocr {
			g.devices = secondFilter(env, g.devices)
		}
		return g
	}
	g := grant{devices: count(nvidia), variable: cuda, source: cuda + " is not set, so these are the devices present"}
	if nvidia == 0 {
		g.devices, g.variable = count(h.amdDevices()), rocr
	}
	return g
}

// secondFilter returns those of rocr's devices that hip leaves.
func secondFilter(env, devices []string) []string {
	text, ok := lookUp(env, hip)
	if !ok || slices.Equal(split(text), devices) { // a copy of the first list is not meant as a filter
		return devices
	}
	var left []string
	for _, item := range split(text) {
		if i, err := strconv.Atoi(item); err == nil && i < len(devices) {
			left = append(left, devices[i])
		}
	}
	return left
}

// split reads a list of devices. As for CUDA itself, one that means "none" ends it.
func split(text string) []string {
	var devices []string
	for item := range strings.SplitSeq(text, ",") {
		item = strings.TrimSpace(item)
		if item == "" || item[0] == '-' || item == "NoDevFiles" || item == "none" || item == "void" {
			break
		}
		if !slices.Contains(devices, item) {
			devices = append(devices, item)
		}
	}
	return devices
}

func count(n int) []string {
	numbers := make([]string, n)
	for i := range numbers {
		numbers[i] = strconv.Itoa(i)
	}
	return numbers
}

func (g grant) narrow(env []string, from, to int) []string {
	own := strings.Join(g.devices[from:to], ",")
	others := own
	if g.variable == rocr {
		others = strings.Join(count(to-from), ",")
	}
	for _, name := range []string{cuda, hip, rocr, ordinal} {
		if _, ok := lookUp(env, name); ok {
			env = set(env, name, others)
		}
	}
	return set(env, g.variable, own)
}

func (h host) nvidiaDevices() int {
	files, _ := fs.Glob(h.root, "dev/nvidia[0-9]*")
	return len(files)
}

// amdDevices counts the compute driver's nodes that are not processors.
func (h host) amdDevices() (n int) {
	files, _ := fs.Glob(h.root, "sys/class/kfd/kfd/topology/nodes/*/properties")
	isGPU := regexp.MustCompile(`(?m)^simd_count [1-9]`)
	for _, file := range files {
		if text, err := fs.ReadFile(h.root, file); err == nil && isGPU.Match(text) {
			n++
		}
	}
	return n
}
