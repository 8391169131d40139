package launch

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
)

func readHosts(path string) ([]Node, error) {
	text, err := os.ReadFile(path)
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
	for line := range strings.Lines(strings.TrimPrefix(text, "\ufeff")) {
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
	args := options(userArgs).without("n", "np", "ntasks", "H", "host", "hosts", "hostfile", "machinefile", "f", "machine",
		"map-by", "N", "npernode", "ppn", "perhost", "w", "nodelist", "nodes", "ntasks-per-node", "m", "distribution")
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
