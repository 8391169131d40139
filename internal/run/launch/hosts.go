package launch

import (
	"cmp"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/farmrun/farmrun/internal/config"
	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/file"
)

// DefaultRanks gives the number of ranks when -np is absent: the master, and as many workers
// as fit the hosts in userArgs, else the allocation, else this host.
// A count in userArgs is returned as it is.
func DefaultRanks(size config.Size, userArgs []string) (int, error) {
	if text, given := options(userArgs).ranks(); given {
		if parseCount(text) == 0 {
			return 0, fmt.Errorf("the launcher's number of ranks, %q, is not a positive number", text)
		}
		return parseCount(text), nil
	}
	nodes, err := nodesToFill(userArgs)
	if err != nil {
		return 0, fmt.Errorf("%w; give the number of ranks with -np", err)
	}
	var workers, allGPUs int
	for _, node := range nodes {
		workers += node.workers(size)
		allGPUs += node.GPUs
	}
	if workers == 0 {
		return 0, nodes[0].shortage(size)
	}
	request, _ := options(userArgs).value("gpus-per-task")
	if each := countGPUs(request); each > 0 && allGPUs >= each { // srun gives the master its share too
		return min(workers+1, allGPUs/each), nil
	}
	return workers + 1, nil
}

// workers is how many fit the node.
func (n Node) workers(size config.Size) int {
	fit := n.Cores / size.Cores() / size.Slots
	if size.Ranks == 1 { // many slots on few cores suit tasks that wait, as MPI's ranks do not
		fit = max(fit, 1)
	}
	if size.GPUs > 0 {
		fit = min(fit, size.SlotsOn(n.GPUs)/size.Slots)
	}
	return fit
}

// shortage tells why no worker fits the node.
func (n Node) shortage(size config.Size) error {
	if need := size.GPUsFor(size.Slots); need > n.GPUs {
		return fmt.Errorf("a worker needs %s (slots: %d, gpus: %s), but %s has %d; "+
			"ask for more GPUs, lower slots or gpus, or name the GPUs in CUDA_VISIBLE_DEVICES",
			event.Count(int64(need), "GPU"), size.Slots, size.DescribeGPUs(), n.Name, n.GPUs)
	}
	return fmt.Errorf("%s: a worker needs %d cores of one host (ranks: %d, cpus: %d, slots: %d), but %s has %d; lower one of them, or ask for more cores on a node",
		size.RanksPlace, size.Slots*size.Cores(), size.Ranks, size.CPUs, size.Slots, n.Name, n.Cores)
}

func nodesToFill(user options) (nodes []Node, err error) {
	if list, ok := user.hostList(); ok {
		nodes = parseHosts(strings.ReplaceAll(list, ",", "\n"))
		if len(nodes) == 0 {
			err = fmt.Errorf("the launcher's host list %q names no host", list)
		}
	} else if name, ok := user.hostFile(); ok {
		nodes, err = readHosts(name)
	} else if user.namesHosts() {
		return nil, fmt.Errorf("cannot count the cores of the hosts that the launcher's options %q choose", []string(user))
	} else if alloc, ok := Allocation(); ok {
		return alloc.Nodes, alloc.Err
	} else {
		nodes = []Node{{Name: "this host", Cores: hostCores()}}
	}
	gpus := hostGPUs() // other hosts are taken to be like this one
	for i := range nodes {
		nodes[i].GPUs = gpus
	}
	return nodes, err
}

// hostCores counts the cores that this process may use, by affinity and cgroup quota.
// GOMAXPROCS will not do: users set it, and it rounds a small quota up to 2.
func hostCores() int { return withinQuota(os.DirFS("/"), runtime.NumCPU()) }

func withinQuota(root fs.FS, cores int) int {
	read := func(elements ...string) string {
		text, _ := fs.ReadFile(root, path.Join(elements...)) // a missing file sets no limit
		return string(text)
	}
	for line := range strings.Lines(read("proc/self/cgroup")) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if len(fields) != 3 || (fields[1] != "" && !strings.Contains(","+fields[1]+",", ",cpu,")) {
			continue
		}
		// The tightest limit may be on any ancestor.
		for group := path.Join("/", fields[2]); ; group = path.Dir(group) {
			dir := path.Join("sys/fs/cgroup", fields[1], group)
			quota, period, v2 := strings.Cut(read(dir, "cpu.max"), " ")
			if !v2 {
				quota, period = read(dir, "cpu.cfs_quota_us"), read(dir, "cpu.cfs_period_us")
			}
			if q, p := parseCount(quota), parseCount(period); q > 0 && p > 0 {
				cores = min(cores, (q+p-1)/p)
			}
			if group == "/" {
				break
			}
		}
	}
	return cores
}

func readHosts(path string) ([]Node, error) {
	f, err := file.OpenText(path, file.TextOptions{})
	if err != nil {
		return nil, fmt.Errorf("the host file: %w", err)
	}
	defer func() { _ = f.Close() }()
	text, err := io.ReadAll(f.Reader())
	if err != nil {
		return nil, fmt.Errorf("cannot read the host file: %w", err)
	}
	nodes := parseHosts(string(text))
	if len(nodes) == 0 {
		return nil, fmt.Errorf("the host file %s names no host", path)
	}
	return nodes, nil
}

// parseHosts reads the host files of launchers and schedulers: a line is "a", "a:4",
// "a slots=4" or "a 4 queue". A line with no count is one core, and a host's lines add up.
func parseHosts(text string) []Node {
	var nodes []Node
	index := map[string]int{}
	for line := range strings.Lines(text) {
		line, _, _ = strings.Cut(line, "#")
		fields := strings.Fields(line)
		if len(fields) == 0 {
			continue
		}
		name, after, _ := strings.Cut(fields[0], ":")
		cores := parseCount(after)
		for _, field := range fields[1:] {
			if cores == 0 {
				cores = parseCount(strings.TrimPrefix(field, "slots="))
			}
		}
		if _, seen := index[name]; !seen {
			index[name] = len(nodes)
			nodes = append(nodes, Node{Name: name})
		}
		nodes[index[name]].Cores += max(cores, 1)
	}
	return nodes
}

// Hosts names the hosts that a launch may use, as the launcher knows them. It gives nil
// where neither userArgs nor a batch job lists them.
func Hosts(userArgs []string) []string {
	if _, inside := Allocation(); !inside && !options(userArgs).namesHosts() {
		return nil
	}
	nodes, _ := nodesToFill(userArgs) // on an error there are none
	var names []string
	for _, node := range nodes {
		names = append(names, node.Name)
	}
	return names
}

// OnHosts rewrites userArgs to put one rank on each of the hosts, beside other such jobs.
// It reports false for a launcher whose flags are not known.
func (l *Launcher) OnHosts(userArgs, hosts []string) ([]string, bool) {
	args := options(userArgs).withoutPlacement()
	list := strings.Join(hosts, ",")
	switch l.Family {
	case OpenMPI:
		return append(args, "--host", list, "--map-by", "node"), true
	case Hydra:
		return append(args, "-hosts", list, "-ppn", "1"), true
	case Slurm:
		return append(args, "--nodelist="+list, "--nodes="+strconv.Itoa(len(hosts)), "--ntasks-per-node=1", "--overlap"), true
	default:
		return nil, false
	}
}

// withoutPlacement leaves out the options that say how many ranks run where.
func (o options) withoutPlacement() []string {
	return o.without("n", "np", "ntasks", "H", "host", "hosts", "hostfile", "machinefile", "f", "machine",
		"map-by", "N", "npernode", "ppn", "perhost", "w", "nodelist", "nodes", "ntasks-per-node", "m", "distribution")
}

// without leaves out the named options, each of which takes a value.
func (o options) without(names ...string) []string {
	var kept []string
	for i := 0; i < len(o); i++ {
		switch name, _, joined := splitOption(o[i]); {
		case !slices.Contains(names, name):
			kept = append(kept, o[i])
		case !joined:
			i++
		}
	}
	return kept
}

// HostName returns this host's name, or "unknown".
func HostName() string {
	host, _ := os.Hostname()
	return cmp.Or(host, "unknown")
}
