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
	const maxCores = 1 << 16
	cores := map[int]bool{}
	for entry := range strings.SplitSeq(list, ",") {
		var first, last int
		n, _ := fmt.Sscanf(entry, "%d-%d", &first, &last)
		for core := max(first, 0); n > 0 && core <= min(max(first, last), maxCores); core++ {
			cores[core] = true
		}
	}
	return cores
}

// assessBinding warns of workers that are held to fewer cores than their tasks need, while
// their host has more.
func (d *doctor) assessBinding(reports []report) {
	workers := map[string][]report{}
	for _, r := range reports {
		if r.Binding != nil && (r.Rank > 0 || len(reports) == 1) {
			workers[r.Host] = append(workers[r.Host], r)
		}
	}
	var shortages []string
	need, bound := d.slots*d.cpus, false
	for _, host := range slices.Sorted(maps.Keys(workers)) {
		used, available := map[int]bool{}, len(coreSet(workers[host][0].Binding.Launcher))
		fewest := available
		for _, r := range workers[host] {
			own := coreSet(r.Binding.Own)
			maps.Copy(used, own)
			fewest = min(fewest, len(own))
		}
		bound = bound || fewest < available
		if fewest < min(need, available) {
			shortages = append(shortages, fmt.Sprintf("a worker on %s has %d of the %d cores that it needs", host, fewest, need))
		} else if len(used) < min(need*len(workers[host]), available) {
			shortages = append(shortages, fmt.Sprintf("%d workers on %s share %d of its %d cores", len(workers[host]), host, len(used), available))
		}
	}
	switch {
	case len(workers) == 0:
		d.add(remark, "binding", "this system does not show it")
	case len(shortages) > 0:
		d.add(warning, "binding", "%s; tasks inherit that, so use --bind-to none, or --cpu-bind=none with srun", shortList(shortages))
	case bound:
		d.add(ok, "binding", "each worker is bound, to enough cores")
	default:
		d.add(ok, "binding", "no worker is bound to part of its host")
	}
}
