package launch

import (
	"context"
	"os"
	"regexp"
	"strings"
	"sync"

	"github.com/farmrun/farmrun/internal/transport/mpi"
)

// pbsNodes reads the job's nodes. Torque's node file has a line for each core. That of PBS Pro
// and OpenPBS, which set NCPUS, has one for each of mpiprocs, and NCPUS is ompthreads, by default
// the cores of the first chunk. So both are only lower bounds, and the server knows the number.
func pbsNodes() ([]Node, error) {
	nodes, err := readHosts(os.Getenv("PBS_NODEFILE"))
	threads := parseCount(os.Getenv("NCPUS"))
	if err != nil || threads == 0 {
		return nodes, err
	}
	cores := parseExecHost(describePBSJob(os.Getenv("PBS_JOBID")))
	for i, node := range nodes {
		if n, known := cores[shortName(node.Name)]; known {
			nodes[i].Cores = n
		} else {
			nodes[i].Cores = max(node.Cores, threads)
		}
	}
	return nodes, nil
}

// pbsJobs keeps qstat's answers, so that a process asks the server once and sees one allocation.
var pbsJobs struct {
	sync.Mutex
	job, description string
}

// describePBSJob gives "" where qstat does not answer.
func describePBSJob(job string) string {
	pbsJobs.Lock()
	defer pbsJobs.Unlock()
	if job != pbsJobs.job {
		pbsJobs.job = job
		pbsJobs.description, _ = mpi.Query(context.Background(), nil, "qstat", "-f", job)
	}
	return pbsJobs.description
}

// parseExecHost gives each host's cores from qstat's "exec_host = a/0*8+a/1*8+b/0", a long line
// of which goes on after a tab.
func parseExecHost(description string) map[string]int {
	cores := map[string]int{}
	line := regexp.MustCompile(`(?m)^ +exec_host = (\S+)`).FindStringSubmatch(strings.ReplaceAll(description, "\n\t", ""))
	if line == nil {
		return cores
	}
	for chunk := range strings.SplitSeq(line[1], "+") {
		host, rest, _ := strings.Cut(chunk, "/")
		_, count, _ := strings.Cut(rest, "*")
		cores[shortName(host)] += max(parseCount(count), 1)
	}
	return cores
}
