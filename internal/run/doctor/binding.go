package doctor

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
)

// A binding is the cores that a rank may use, and those that its launcher may, as lists like "0-3,8".
type binding struct{ Own, Launcher string }

// ownBinding gives nil where the system does not tell.
func ownBinding() *binding {
	b := binding{allowedCores("thread-self"), allowedCores(fmt.Sprint(os.Getppid()))}
	if b.Own == "" {
		return nil
	}
	return &b
}

func allowedCores(process string) string {
	status, _ := os.ReadFile("/proc/" + process + "/status") // without it the list is empty
	_, rest, _ := strings.Cut(string(status), "\nCpus_allowed_list:")
	list, _, _ := strings.Cut(rest, "\n")
	return strings.TrimSpace(list)
}

func coreSet(list string) map[int]bool {
	const mostCores = 1 << 16
	cores := map[int]bool{}
	for entry := range strings.SplitSeq(list, ",") {
		var first, last int
		n, _ := fmt.Sscanf(entry, "%d-%d", &first, &last)
		for core := max(first, 0); n > 0 && core <= min(max(first, last), mostCores); core++ {
			cores[core] = true
		}
	}
	return cores
}

// judgeBinding warns of workers that are held to fewer cores than their tasks need, while
// their host has more.
func (d *doctor) judgeBinding(notes []note) {
	workers := map[string][]note{}
	for _, n := range notes {
		if n.Binding != nil && (n.Rank > 0 || len(notes) == 1) {
			workers[n.Host] = append(workers[n.Host], n)
		}
	}
	var cramped []string
	need, bound := d.slots*d.cpus, false
	for _, host := range slices.Sorted(maps.Keys(workers)) {
		used, available := map[int]bool{}, len(coreSet(workers[host][0].Binding.Launcher))
		fewest := available
		for _, n := range workers[host] {
			own := coreSet(n.Binding.Own)
			maps.Copy(used, own)
			fewest = min(fewest, len(own))
		}
		bound = bound || fewest < available
		if fewest < min(need, available) {
			cramped = append(cramped, fmt.Sprintf("a worker on %s has %d of the %d cores that it needs", host, fewest, need))
		} else if len(used) < min(need*len(workers[host]), available) {
			cramped = append(cramped, fmt.Sprintf("%d workers on %s share %d of its %d cores", len(workers[host]), host, len(used), available))
		}
	}
	switch {
	case len(workers) == 0:
		d.add(remark, "binding", "this system does not show it")
	case len(cramped) > 0:
		d.add(warning, "binding", "%s; tasks inherit that, so use --bind-to none, or --cpu-bind=none with srun", some(cramped))
	case bound:
		d.add(ok, "binding", "each worker is bound, to enough cores")
	default:
		d.add(ok, "binding", "no worker is bound to part of its host")
	}
}
