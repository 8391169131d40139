package mpi

import (
	"os"
	"slices"
	"strconv"
	"strings"
)

// Job is what the launcher told this process. A field is -1 where it did not say.
type Job struct {
	Rank, Size int
	LocalSize  int // ranks on this host
}

// starter is the kind of launcher that started this process, in the words of messages.
type starter string

const (
	byOpenMPI starter = "Open MPI's mpirun"
	byHydra   starter = "MPICH's mpiexec"
	bySrun    starter = "srun"
	byOther   starter = "the launcher"
)

// Launched reports whether an MPI launcher or srun started this process. A batch script
// or an interactive shell inside an allocation does not count.
func Launched() (Job, bool) {
	job, by := launched()
	return job, by != ""
}

// launched asks the MPIs' launchers before Slurm: their daemons are themselves started by
// srun, so their ranks inherit a step that is not theirs.
func launched() (Job, starter) {
	pmi := Job{number("PMI_RANK", "PMI_ID"), number("PMI_SIZE"), number("MPI_LOCALNRANKS", "PMI_LOCAL_SIZE")}
	switch {
	case number("OMPI_COMM_WORLD_RANK") >= 0:
		return Job{number("OMPI_COMM_WORLD_RANK"), number("OMPI_COMM_WORLD_SIZE"), number("OMPI_COMM_WORLD_LOCAL_SIZE")}, byOpenMPI
	case pmi.Rank >= 0 && number("MPI_LOCALNRANKS", "HYDI_CONTROL_FD") >= 0:
		return pmi, byHydra
	case number("MV2_COMM_WORLD_RANK") >= 0:
		return Job{number("MV2_COMM_WORLD_RANK"), number("MV2_COMM_WORLD_SIZE"), number("MV2_COMM_WORLD_LOCAL_SIZE")}, byOther
	case inSlurmShell():
		// srun gives its shell PMI variables too, so they mean nothing here.
	case inSlurmStep():
		return Job{number("SLURM_PROCID"), number("SLURM_STEP_NUM_TASKS", "SLURM_NTASKS"), slurmLocalSize()}, bySrun
	case pmi.Rank >= 0:
		return pmi, byOther
	case number("PMIX_RANK", "PALS_RANKID") >= 0:
		return Job{number("PMIX_RANK", "PALS_RANKID"), -1, number("PALS_LOCAL_SIZE")}, byOther
	}
	return Job{-1, -1, -1}, ""
}

// number gives the first of the variables that holds a count, or -1.
func number(names ...string) int {
	for _, name := range names {
		if n, err := strconv.Atoi(os.Getenv(name)); err == nil && n >= 0 {
			return n
		}
	}
	return -1
}

func inSlurmStep() bool {
	// Slurm numbers the batch script, the external step and salloc's shell from here up.
	const firstSpecialStep = 0xfffffff0
	step := number("SLURM_STEP_ID", "SLURM_STEPID")
	return step >= 0 && step < firstSpecialStep && number("SLURM_PROCID") >= 0
}

// inSlurmShell reports whether this process descends from the shell of srun --pty. A step
// started from that shell inherits SLURM_PTY_PORT, but its task has no terminal.
func inSlurmShell() bool {
	task := number("SLURM_TASK_PID")
	if os.Getenv("SLURM_PTY_PORT") == "" || task == os.Getpid() {
		return false
	}
	stdin, err := os.Readlink("/proc/" + strconv.Itoa(task) + "/fd/0")
	return err != nil || strings.HasPrefix(stdin, "/dev/pts/")
}

func slurmLocalSize() int {
	if tasks := os.Getenv("SLURM_GTIDS"); tasks != "" {
		return strings.Count(tasks, ",") + 1
	}
	return -1
}

// hasPMI reports whether the launcher offers ranks any way to find each other.
func hasPMI() bool {
	return slices.ContainsFunc([]string{"PMIX_RANK", "PMI_RANK", "PMI_FD", "PMI_CONTROL_PORT"},
		func(name string) bool { return os.Getenv(name) != "" })
}
