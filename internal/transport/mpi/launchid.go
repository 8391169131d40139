package mpi

import (
	"os"
	"strings"
)

// LaunchID returns text that all ranks of this launch share and other launches do not, before MPI
// has started. It is "" where the launcher gives nothing of the kind.
func LaunchID() string {
	var variables []string
	switch _, by := launched(); by {
	case byHydra: // all its daemons report to one port of mpiexec
		daemon, _ := launcherProcess()
		args, _ := os.ReadFile(daemon + "/cmdline")
		_, rest, _ := strings.Cut(string(args), "\x00--control-port\x00")
		address, _, _ := strings.Cut(rest, "\x00")
		return address
	case bySrun:
		variables = []string{"SLURM_CLUSTER_NAME", "SLURM_JOB_ID", "SLURM_RESTART_COUNT", "SLURM_STEP_ID", "SLURM_SRUN_COMM_PORT"}
	case byOpenMPI:
		variables = []string{"PMIX_NAMESPACE", "OMPI_MCA_orte_precondition_transports"}
	case byOther:
		variables = []string{"PALS_APID"}
	}
	var id string
	for _, name := range variables {
		if value := os.Getenv(name); value != "" {
			id += name + "=" + value + " "
		}
	}
	return id
}
