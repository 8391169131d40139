package launch

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/farmrun/farmrun/internal/transport/mpi"
)

// maxNodes bounds what a short node list can expand to.
const maxNodes = 1 << 17

func slurmJob() string { return cmp.Or(os.Getenv("SLURM_JOB_ID"), os.Getenv("SLURM_JOBID")) }

func slurmNodeName() string { return cmp.Or(os.Getenv("SLURMD_NODENAME"), HostName()) }

func slurmNodes() ([]Node, error) {
	list := cmp.Or(os.Getenv("SLURM_JOB_NODELIST"), os.Getenv("SLURM_NODELIST"))
	if list == "" { // pam_slurm_adopt gives an ssh session the job's id alone
		return []Node{{Name: slurmNodeName(), Cores: hostCores(), GPUs: hostGPUs()}}, nil
	}
	names, ok := expandNodeList(list)
	if !ok {
		return nil, fmt.Errorf("SLURM_JOB_NODELIST=%s is not a list of at most %d nodes", list, maxNodes)
	}
	perNode := os.Getenv("SLURM_JOB_CPUS_PER_NODE")
	cores := expandCounts(perNode)
	if len(cores) != len(names) {
		return nil, fmt.Errorf("SLURM_JOB_CPUS_PER_NODE=%s does not give the cores of the nodes %s", perNode, list)
	}
	nodes := make([]Node, len(names))
	gpus := slurmGPUs(len(names))
	for i, name := range names {
		nodes[i] = Node{Name: name, Cores: cores[i], GPUs: gpus[i]}
	}
	return nodes, nil
}

// expandNodeList turns "a[01-03,7]b,c" into its names.
func expandNodeList(list string) (names []string, ok bool) {
	current := []string{""} // what the name being read has expanded to so far
	for rest := list + ","; rest != ""; {
		i := strings.IndexAny(rest, ",[")
		if i < 0 {
			return nil, false
		}
		literal, mark := rest[:i], rest[i]
		rest = rest[i+1:]
		numbers := []string{""}
		if mark == '[' {
			var ranges string
			ranges, rest, ok = strings.Cut(rest, "]")
			numbers = expandRanges(ranges)
			if !ok || numbers == nil {
				return nil, false
			}
		}
		if len(names)+len(current)*len(numbers) > maxNodes {
			return nil, false
		}
		var longer []string
		for _, start := range current {
			for _, number := range numbers {
				longer = append(longer, start+literal+number)
			}
		}
		current = longer
		if mark == ',' {
			names, current = append(names, current...), []string{""}
		}
	}
	return names, !slices.Contains(names, "")
}

// expandRanges turns "01-03,7" into its numbers, with their zeros, or gives nil.
func expandRanges(ranges string) []string {
	var numbers []string
	for entry := range strings.SplitSeq(ranges, ",") {
		from, to, isRange := strings.Cut(entry, "-")
		if !isRange {
			to = from
		}
		first, err1 := strconv.ParseUint(from, 10, 32)
		last, err2 := strconv.ParseUint(to, 10, 32)
		if err1 != nil || err2 != nil || last < first || len(numbers)+int(last-first) >= maxNodes {
			return nil
		}
		for n := first; n <= last; n++ {
			numbers = append(numbers, fmt.Sprintf("%0*d", len(from), n))
		}
	}
	return numbers
}

// expandCounts turns "8(x2),4" into 8, 8, 4, or gives nil.
func expandCounts(list string) []int {
	var counts []int
	for entry := range strings.SplitSeq(list, ",") {
		n, times, _ := strings.Cut(strings.TrimSuffix(entry, ")"), "(x")
		repeats := parseCount(cmp.Or(times, "1"))
		if parseCount(n) == 0 || repeats == 0 || len(counts)+repeats > maxNodes {
			return nil
		}
		counts = append(counts, slices.Repeat([]int{parseCount(n)}, repeats)...)
	}
	return counts
}

// JobEnd gives the time at which Slurm will end this job, if it has a limit that can be learnt.
func JobEnd(ctx context.Context) (time.Time, bool) {
	job := slurmJob()
	if job == "" {
		return time.Time{}, false
	}
	if end, err := strconv.ParseInt(os.Getenv("SLURM_JOB_END_TIME"), 10, 64); err == nil && end > 0 {
		return time.Unix(end, 0), true
	}
	asked := time.Now() // counting from before the question errs on the early side
	out, err := mpi.Query(ctx, []string{"SLURM_TIME_FORMAT=%s"}, "squeue", "-h", "-j", job, "-o", "%A %L %e")
	if err != nil {
		return time.Time{}, false
	}
	// The id of an array's last task is also that of the whole array, and lists them all.
	for line := range strings.Lines(out) {
		var id, timeLeft string
		var end int64
		_, _ = fmt.Sscan(line, &id, &timeLeft, &end) // what is missing stays zero
		left, limited := parseTimeLeft(timeLeft)
		if id != job || !limited {
			continue
		}
		// The time left follows from a limit in whole minutes, so it misses an end that was moved.
		if end > 0 {
			left = min(left, time.Unix(end, 0).Sub(asked))
		}
		return asked.Add(left), true
	}
	return time.Time{}, false
}

// parseTimeLeft reads squeue's [[days-]hours:]minutes:seconds.
func parseTimeLeft(text string) (time.Duration, bool) {
	parts := strings.Split(strings.Replace(text, "-", ":", 1), ":")
	units := []time.Duration{24 * time.Hour, time.Hour, time.Minute, time.Second}
	if len(parts) < 2 || len(parts) > len(units) || strings.Contains(text, "-") != (len(parts) == len(units)) {
		return 0, false
	}
	var left time.Duration
	for i, part := range parts {
		n, err := strconv.ParseUint(part, 10, 16)
		if err != nil {
			return 0, false
		}
		left += time.Duration(n) * units[len(units)-len(parts)+i]
	}
	return left, true
}
