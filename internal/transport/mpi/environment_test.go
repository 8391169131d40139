package mpi

import (
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"
)

func TestOnlyALaunchCountsAsLaunched(t *testing.T) {
	wrapper := exec.Command("sleep", "60") // a task of srun with no terminal
	if err := wrapper.Start(); err != nil {
		t.Fatal(err)
	}
	defer func() { _, _ = wrapper.Process.Kill(), wrapper.Wait() }()
	const step = "SLURM_JOB_ID=5 SLURM_STEP_ID=0 SLURM_PROCID=2 SLURM_STEP_NUM_TASKS=4 SLURM_GTIDS=2,3 "
	const shell = "SLURM_PTY_PORT=1 SLURM_TASK_PID="
	var none Job
	for _, c := range []struct {
		name, env string
		want      Job
	}{
		{"plain", "", none},
		{"sbatch", "SLURM_JOB_ID=5 SLURM_PROCID=0 SLURM_NTASKS=8", none},
		{"salloc", "SLURM_JOB_ID=5 SLURM_STEP_ID=4294967290 SLURM_PROCID=0", none},
		{"srun --pty", step + "PMIX_RANK=0 PMI_RANK=0 " + shell + "999999999", none},
		{"the only task of a step", step + "SLURM_STEP_NUM_TASKS=1 SLURM_PROCID=0 PMIX_RANK=0 PMI_RANK=0", none},
		{"a stale step", "SLURM_JOB_ID=5 SLURM_STEP_ID=3 SLURM_PROCID=0 SLURM_NTASKS=8", none},
		{"srun", step + "PMIX_RANK=2", Job{2, 4, 2}},
		{"srun from srun --pty", step + shell + strconv.Itoa(os.Getpid()), Job{2, 4, 2}},
		{"srun of a script from srun --pty", step + shell + strconv.Itoa(wrapper.Process.Pid), Job{2, 4, 2}},
		{"mpirun in a job", step + "OMPI_COMM_WORLD_RANK=7 OMPI_COMM_WORLD_SIZE=9 OMPI_COMM_WORLD_LOCAL_SIZE=3", Job{7, 9, 3}},
		{"mpiexec from srun --pty", step + shell + "999999999 PMI_RANK=7 PMI_SIZE=9 MPI_LOCALNRANKS=3", Job{7, 9, 3}},
		{"PMIx alone", "PMIX_RANK=3", Job{Rank: 3}},
	} {
		t.Run(c.name, func(t *testing.T) {
			for entry := range strings.FieldsSeq(c.env) {
				name, value, _ := strings.Cut(entry, "=")
				t.Setenv(name, value)
			}
			if got, ok := Launched(); got != c.want || ok != (c.want != none) {
				t.Errorf("got %v, %v; want %v", got, ok, c.want)
			}
		})
	}
}

func TestTaskKeepsOnlyTheUsersEnvironment(t *testing.T) {
	kept := strings.Fields("PATH=/bin OMPI_MCA_btl=tcp OMPI_MCA_pmix_base_verbose=1 OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_CC=gcc " +
		"PMIX_MCA_gds=hash OPAL_PREFIX=/x SLURM_JOB_ID=5 SLURM_JOB_NODELIST=a SLURM_MPI_TYPE=pmix UCX_LOG_LEVEL=warn")
	removed := strings.Fields("OMPI_COMM_WORLD_RANK=1 OMPI_MCA_ess=^singleton OMPI_MCA_orte_hnp_uri=x OMPI_MCA_pmix=^s1 " +
		"PMIX_RANK=1 PRTE_LAUNCHED=1 PMI_FD=7 HYDI_CONTROL_FD=8 MPI_LOCALRANKID=0 OPAL_USER_PARAMS_GIVEN=1 " +
		"SLURM_STEP_ID=0 SLURM_PROCID=1 SLURM_CPU_BIND=none UCX_TLS=self,sm " + RankOnlyVariable + "=UCX_TLS")
	if got := CleanEnv(slices.Concat(removed, kept)); !slices.Equal(got, kept) {
		t.Errorf("got %q, want %q", got, kept)
	}
}
