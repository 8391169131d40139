package mpi

import (
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// Job is what the launcher told this process. A size is 0 where it did not say.
type Job struct {
	Rank, Size int
	LocalSize  int // ranks on this host
}

// launcherKind is the kind of launcher that started this process, in the words of messages.
type launcherKind string

const (
	byOpenMPI launcherKind = "Open MPI's mpirun"
	byHydra   launcherKind = "MPICH's mpiexec"
	bySrun    launcherKind = "srun"
	byOther   launcherKind = "the launcher"
)

// Launched reports whether an MPI launcher or srun started this process. A batch script,
// an interactive shell inside an allocation, or the only task of a step does not count.
func Launched() (Job, bool) {
	job, by := launched()
	return job, by != ""
}

// launched asks the MPIs' launchers before Slurm: their daemons are themselves started by
// srun, so their ranks inherit a step that is not theirs.
func launched() (Job, launcherKind) {
	pmi := Job{number("PMI_RANK", "PMI_ID"), number("PMI_SIZE"), number("MPI_LOCALNRANKS", "PMI_LOCAL_SIZE")}
	switch {
	case isSet("OMPI_COMM_WORLD_RANK"):
		return Job{number("OMPI_COMM_WORLD_RANK"), number("OMPI_COMM_WORLD_SIZE"), number("OMPI_COMM_WORLD_LOCAL_SIZE")}, byOpenMPI
	case isSet("PMI_RANK", "PMI_ID") && isSet("MPI_LOCALNRANKS", "HYDI_CONTROL_FD"):
		return pmi, byHydra
	case isSet("MV2_COMM_WORLD_RANK"):
		return Job{number("MV2_COMM_WORLD_RANK"), number("MV2_COMM_WORLD_SIZE"), number("MV2_COMM_WORLD_LOCAL_SIZE")}, byOther
	case inSlurmShell(), hasSlurmStep() && (stepTasks() <= 1 || stepIsInherited()):
		// srun has set PMI variables too, so they mean nothing here.
	case hasSlurmStep():
		tasksHere := strings.FieldsFunc(os.Getenv("SLURM_GTIDS"), func(r rune) bool { return r == ',' })
		return Job{number("SLURM_PROCID"), stepTasks(), len(tasksHere)}, bySrun
	case isSet("PMI_RANK", "PMI_ID"):
		return pmi, byOther
	case isSet("PMIX_RANK", "PALS_RANKID"):
		return Job{Rank: number("PMIX_RANK", "PALS_RANKID"), LocalSize: number("PALS_LOCAL_SIZE")}, byOther
	}
	return Job{}, ""
}

func countIn(variable string) (n int, ok bool) {
	n, err := strconv.Atoi(os.Getenv(variable))
	return n, err == nil && n >= 0
}

// isSet reports whether any of the variables holds a count.
func isSet(variables ...string) bool {
	return slices.ContainsFunc(variables, func(v string) bool { _, ok := countIn(v); return ok })
}

// number gives the first count that the variables hold, or 0.
func number(variables ...string) int {
	for _, v := range variables {
		if n, ok := countIn(v); ok {
			return n
		}
	}
	return 0
}

// AloneInStep reports whether this process is, or descends from, the only task of a Slurm step,
// as under srun -n 1. The step's cores are then its own, and the rest of the job is not.
func AloneInStep() bool {
	_, by := launched()
	return by == "" && hasSlurmStep() && stepTasks() == 1 && !inSlurmShell() && !stepIsInherited()
}

func stepTasks() int { return number("SLURM_STEP_NUM_TASKS") }

// stepIsInherited reports whether the step's variables are those of another job: sbatch passes
// on all that its caller has. The title of the nearest slurmstepd tells what it really runs.
func stepIsInherited() bool {
	for proc := range ancestors {
		title, _ := os.ReadFile(proc + "/cmdline") // a hidden process tells nothing
		if step, ok := strings.CutPrefix(string(title), "slurmstepd: ["); ok {
			return strings.Contains(step, ".batch") || strings.Contains(step, ".interactive")
		}
	}
	return false
}

// hasSlurmStep reports whether the environment describes a step of srun.
func hasSlurmStep() bool {
	// Slurm numbers the batch script, the external step and salloc's shell from here up.
	const firstSpecialStep = 0xfffffff0
	return isSet("SLURM_STEP_ID", "SLURM_STEPID") && number("SLURM_STEP_ID", "SLURM_STEPID") < firstSpecialStep && isSet("SLURM_PROCID")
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

// hasPMI reports whether the launcher offers ranks any way to find each other.
func hasPMI() bool {
	return slices.ContainsFunc([]string{"PMIX_RANK", "PMI_RANK", "PMI_FD", "PMI_CONTROL_PORT"},
		func(name string) bool { return os.Getenv(name) != "" })
}

// RankOnlyVariable lists, with commas, the variables that farmrun set for its own ranks'
// MPI. CleanEnv removes them: a task's MPI may need the transports that they turn off.
const RankOnlyVariable = "FARMRUN_RANK_ONLY"

// OriginalPrefix, before a variable's name, keeps the value that the user gave it, which the launcher
// changes for its ranks. CleanEnv puts that back.
const OriginalPrefix = "FARMRUN_ORIGINAL_"

// CleanEnv returns env without the variables that tie a process to this MPI job or Slurm
// step, so that a task can be an MPI program, or call mpirun or srun, of its own. The
// user's settings and the description of the batch job stay.
func CleanEnv(env []string) []string {
	rankOnly := []string{RankOnlyVariable}
	var originals []string
	for _, entry := range env {
		if original, ok := strings.CutPrefix(entry, OriginalPrefix); ok {
			name, value, _ := strings.Cut(original, "=")
			rankOnly = append(rankOnly, name, OriginalPrefix+name)
			if value != "" {
				originals = append(originals, original)
			}
		}
		if names, ok := strings.CutPrefix(entry, RankOnlyVariable+"="); ok {
			rankOnly = append(rankOnly, strings.Split(names, ",")...)
		}
	}
	return append(slices.DeleteFunc(slices.Clone(env), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return setByLauncher(name) || slices.Contains(rankOnly, name)
	}), originals...)
}

// LauncherEnv returns this process's environment as a launcher is to inherit it. The launchers'
// settings share their prefixes with what they tell their ranks, so CleanEnv would take too much:
// it is applied only as far as another launcher has had a hand in the environment.
func LauncherEnv() []string {
	if _, by := launched(); by != "" {
		return CleanEnv(os.Environ())
	}
	inStep := isSet("SLURM_STEP_ID", "SLURM_STEPID")
	return slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		for _, binding := range []string{"SLURM_CPU_BIND", "SLURM_MEM_BIND"} {
			if strings.HasPrefix(name, binding) {
				_, bySlurm := os.LookupEnv(binding + "_TYPE") // it then describes the step, and is not the user's wish
				return bySlurm
			}
		}
		return inStep && setByLauncher(name) && !hasPrefix(name, "OMPI_", "PRTE_", "PALS_")
	})
}

func hasPrefix(name string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(p string) bool { return strings.HasPrefix(name, p) })
}

func setByLauncher(name string) bool {
	starts := func(prefixes ...string) bool { return hasPrefix(name, prefixes...) }
	switch {
	case starts("OMPI_MCA_"):
		return name == "OMPI_MCA_pmix" || starts("OMPI_MCA_ess", "OMPI_MCA_orte_", "OMPI_MCA_initial_wdir",
			"OMPI_MCA_shmem_RUNTIME_QUERY_hint", "OMPI_MCA_mpi_oversubscribe", "OMPI_MCA_num_procs",
			"OMPI_MCA_cpu_type", "OMPI_MCA_PREFIXES")
	case starts("OMPI_ALLOW_RUN_AS_ROOT", "OMPI_CC", "OMPI_CXX", "OMPI_FC", "OMPI_CFLAGS", "OMPI_CPPFLAGS",
		"OMPI_LDFLAGS", "OMPI_LIBS", "OMPI_PRTERUN", "PMIX_MCA_", "PMIX_INSTALL_PREFIX"):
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
	entries, err := os.ReadDir("/dev/fd")
	for _, entry := range entries {
		if fd, err := strconv.Atoi(entry.Name()); err == nil && fd > 2 {
			syscall.CloseOnExec(fd)
		}
	}
	for fd := 3; err != nil && fd < 4096; fd++ { // with no list, the numbers that a process has reached by now
		syscall.CloseOnExec(fd)
	}
}
