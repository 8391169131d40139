package mpi

import (
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// RankOnlyVariable lists, with commas, the variables that farmrun set for its own ranks'
// MPI. CleanEnv removes them: a task's MPI may need the transports that they turn off.
const RankOnlyVariable = "FARMRUN_RANK_ONLY"

// CleanEnv returns env without the variables that tie a process to this MPI job or Slurm
// step, so that a task can be an MPI program, or call mpirun or srun, of its own. The
// user's settings and the description of the batch job stay.
func CleanEnv(env []string) []string {
	rankOnly := []string{RankOnlyVariable}
	for _, entry := range env {
		if names, ok := strings.CutPrefix(entry, RankOnlyVariable+"="); ok {
			rankOnly = append(rankOnly, strings.Split(names, ",")...)
		}
	}
	return slices.DeleteFunc(slices.Clone(env), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return setByLauncher(name) || slices.Contains(rankOnly, name)
	})
}

func setByLauncher(name string) bool {
	starts := func(prefixes ...string) bool {
		return slices.ContainsFunc(prefixes, func(p string) bool { return strings.HasPrefix(name, p) })
	}
	switch {
	case starts("OMPI_MCA_"):
		return name == "OMPI_MCA_pmix" || starts("OMPI_MCA_ess", "OMPI_MCA_orte_", "OMPI_MCA_initial_wdir",
			"OMPI_MCA_shmem_RUNTIME_QUERY_hint", "OMPI_MCA_mpi_oversubscribe", "OMPI_MCA_num_procs",
			"OMPI_MCA_cpu_type", "OMPI_MCA_PREFIXES")
	case starts("OMPI_ALLOW_RUN_AS_ROOT", "OMPI_CC", "OMPI_CXX", "OMPI_FC", "OMPI_CFLAGS", "OMPI_CPPFLAGS",
		"OMPI_LDFLAGS", "OMPI_LIBS", "OMPI_PRTERUN"):
		return false
	}
	return starts("OMPI_", "ORTE_", "PMIX_", "PRTE_", "OPAL_USER", "PMI_", "HYDI_", "MPI_LOCAL",
		"MPIR_CVAR_CH3_INTERFACE_HOSTNAME", "MV2_COMM_WORLD_", "MPIRUN_R", "PALS_",
		"SLURM_STEP", "SLURM_PROCID", "SLURM_LOCALID", "SLURM_GTIDS", "SLURM_TASK_PID", "SLURM_SRUN_COMM_",
		"SLURM_PMI", "SLURM_PTY_", "SLURM_CPU_BIND", "SLURM_MEM_BIND", "SLURM_LAUNCH_NODE_IPADDR")
}

// CloseOnExec keeps every open descriptor above 2 from the processes that this one starts.
// Launchers and MPIs leave theirs open, and a task that outlives its rank while holding one
// keeps the launcher waiting. Call it after Init.
func CloseOnExec() {
	for _, dir := range []string{"/proc/self/fd", "/dev/fd"} {
		entries, err := os.ReadDir(dir)
		if err != nil {
			continue
		}
		for _, entry := range entries {
			if fd, err := strconv.Atoi(entry.Name()); err == nil && fd > 2 {
				syscall.CloseOnExec(fd)
			}
		}
		return
	}
	// With no list to read, cover the numbers that a process has reached by this time.
	for fd := 3; fd < 4096; fd++ {
		syscall.CloseOnExec(fd)
	}
}
