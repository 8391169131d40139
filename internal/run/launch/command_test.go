package launch

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/farmrun/farmrun/internal/test/testbed"
)

func TestCommandAddsOnlyWhatTheUserLeftOpen(t *testing.T) {
	openMPI := &Launcher{Path: "mpirun", Library: "/l/libmpi.so.40", Family: OpenMPI, Version: 4}
	hydra := &Launcher{Path: "mpiexec", Library: "/l/libmpi.so.12", Family: Hydra}
	srun := &Launcher{Path: "srun", Library: openMPI.Library, Family: Slurm}
	for _, c := range []struct {
		name      string
		launcher  *Launcher
		env, args string
		want, not string // parts of the command line and environment, between bars
	}{
		{"one host", openMPI, "", "", "--bind-to none|--oversubscribe|-n 5 prog|btl=self,vader|if_include=lo", "-x"},
		{"user's flags", openMPI, "", "--map-by core:PE=2:OVERSUBSCRIBE --mca btl tcp -np 3", "-np 3 prog", "--bind-to|--oversubscribe|btl=|-n 5"},
		{"user's variables", openMPI, "OMPI_MCA_pml=ucx OMPI_MCA_hwloc_base_binding_policy=core", "", "--oversubscribe", "pml=|btl=|--bind-to"},
		{"named hosts", openMPI, "PGPASSWORD=secret", "-H a,b", "-x FARMRUN_NOTE|-x FARM_MPI_LIBRARY|-x PGPASSWORD", "btl=|if_include|secret"},
		{"host file variable", hydra, "HYDRA_HOST_FILE=hosts", "", "-n 5", "UCX_TLS|-iface"},
		{"even nodes", openMPI, twoNodes, "", "--map-by node|--oversubscribe", "btl="},
		{"uneven nodes", openMPI, unevenNodes, "", "--host n1:2,n2:3|--oversubscribe", "--map-by"},
		{"more ranks than the job has room for", openMPI, oneNode + "SLURM_JOB_CPUS_PER_NODE=3", "", "-n 5", "--oversubscribe"},
		{"salloc on a login node", openMPI, oneNode, "", "--oversubscribe", "btl=|if_include"},
		{"Open MPI 5, GPUs by task", &Launcher{Family: OpenMPI, Version: 5}, unevenNodes + "SLURM_GPUS_PER_TASK=1 SLURM_TASKS_PER_NODE=1,3", "",
			"PRTE_MCA_ras_base_launch_orted_on_hn=1|SLURM_GPUS=4", "OMPI_MCA_ras"},
		{"hydra", hydra, "", "", "UCX_TLS=self,sm|I_MPI_PIN=off", "-envlist"},
		{"hydra, user's transport", hydra, "", "-genv UCX_TLS tcp", "-n 5", "UCX_TLS="},
		{"hydra, even nodes", hydra, twoNodes, "", "-hosts n1:3,n2:2", "UCX_TLS|-ppn"},
		{"hydra from a login node", hydra, oneNode, "", "-hosts n1:5", "UCX_TLS"},
		{"hydra under PBS", hydra, "PBS_NODEFILE=" + write(t, t.TempDir(), "nodes", "a\nb\n"), "", "-ppn 1", "-hosts"},
		{"hydra, uneven nodes", hydra, unevenNodes, "", "-hosts n1:2,n2:3", "-ppn"},
		{"srun", srun, twoNodes, "", "--mpi=pmix|--cpu-bind=none|--overcommit|--input=0|=cyclic|--export=ALL", "--overlap"},
		{"srun, MPICH", &Launcher{Library: hydra.Library, Family: Slurm}, unevenNodes, "", "--mpi=pmi2|--nodelist=n1,n1,n2,n2,n2", "cyclic"},
		{"srun, user's flags", srun, twoNodes + "SLURM_MPI_TYPE=pmi2", "-n3 --cpu-bind=cores -m block", "-m block prog", "--mpi|=none|cyclic"},
		{"unknown", &Launcher{Path: "aprun", Family: Other}, "", "", "aprun -n 5 prog", "--"},
	} {
		t.Run(c.name, func(t *testing.T) {
			setenv(t, c.env)
			argv, env := c.launcher.Command(5, strings.Fields(c.args), []string{"prog"}, "FARMRUN_NOTE=1")
			got := strings.Join(append(argv, env...), " ")
			for part := range strings.SplitSeq(c.want, "|") {
				if !strings.Contains(got, part) {
					t.Errorf("missing %q in %s", part, got)
				}
			}
			for part := range strings.SplitSeq(c.not, "|") {
				if strings.Contains(got, part) {
					t.Errorf("unwanted %q in %s", part, got)
				}
			}
		})
	}
}

func TestLauncherInheritsItsSettingsAndNoOtherLaunch(t *testing.T) {
	const settings = "PMIX_MCA_gds=hash PRTE_MCA_plm=ssh OMPI_MCA_orte_tmpdir_base=/x PALS_PPN=2 "
	const gpus = "CUDA_VISIBLE_DEVICES=3 "
	for name, c := range map[string]struct{ kept, withheld string }{
		"a shell":                  {settings + "SLURM_CPU_BIND=cores SLURM_MEM_BIND=local", ""},
		"a step":                   {settings + twoNodes, "SLURM_STEP_ID=0 SLURM_PROCID=0 PMIX_RANK=0 PMI_FD=5 SLURM_CPU_BIND=mask_cpu:1 SLURM_CPU_BIND_TYPE=mask_cpu:"},
		"a rank":                   {"PMIX_MCA_gds=hash", "OMPI_COMM_WORLD_RANK=0 OMPI_MCA_orte_hnp_uri=x"},
		"GPUs that the user named": {twoNodes + gpus, ""},
		"GPUs that Slurm named":    {twoNodes + "SLURM_JOB_GPUS=3", gpus},
		"GPUs that PBS named":      {"PBS_NODEFILE=" + write(t, t.TempDir(), "nodes", "a\nb\n"), gpus},
	} {
		t.Run(name, func(t *testing.T) {
			setenv(t, c.kept+" "+c.withheld)
			launcher := &Launcher{Path: write(t, t.TempDir(), "mpiexec", "#!/bin/sh\nenv"), Family: Hydra}
			job, err := Start(t.Context(), Spec{Launcher: launcher, Ranks: 2, KeepLeftovers: true}, io.Discard)
			if err != nil {
				t.Fatal(err)
			}
			out, _ := io.ReadAll(job.Stdout)
			job.Wait()
			got := slices.DeleteFunc(strings.Fields(c.kept+" "+c.withheld), func(entry string) bool {
				return !slices.Contains(strings.Split(string(out), "\n"), entry)
			})
			if want := strings.Fields(c.kept); !slices.Equal(got, want) {
				t.Errorf("the launcher got %q, want %q", got, want)
			}
		})
	}
}

func TestCommandStartsRealRanks(t *testing.T) {
	rank := testbed.Build(t, "./internal/transport/mpi/testdata/rank")
	testbed.LockMPI(t)
	for _, m := range testbed.MPIs(t) {
		t.Run(m.Name, func(t *testing.T) {
			l, err := Find(m.Launcher)
			if err != nil {
				t.Fatal(err)
			}
			// The second launch takes the path of a job on several hosts, or of a bare environment.
			restricted := []string{"-genvnone", "-genv", "UCX_TLS", "self,sm"}
			if m.OpenMPI {
				restricted = append(slices.Clone(m.Flags), "-H", "localhost:2")
			}
			for _, userArgs := range [][]string{nil, restricted} {
				argv, env := l.Command(3, userArgs, []string{rank, "report"}, "FARMRUN_NOTE=hello")
				out := run(t, argv, env)
				for i, stdin := range []string{"stop\n", "", ""} {
					if want := fmt.Sprintf("rank=%d cores=%d note=hello stdin=%q", i, runtime.NumCPU(), stdin); !strings.Contains(out, want) {
						t.Errorf("%q: missing %s in:\n%s", argv, want, out)
					}
				}
			}
			if m.OpenMPI {
				dir := t.TempDir()
				argv, env := l.Command(2, nil, []string{rank, "task", "find", dir})
				out := run(t, argv, append(env, l.scratchEnv(dir)...))
				if !strings.Contains(out, "_segment.") || !strings.Contains(out, filepath.Join(dir, "ompi.")) {
					t.Errorf("the segments and session are not in the scratch folder:\n%s", out)
				}
			}
		})
	}
}

func run(t *testing.T, argv, env []string) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(syscall.SIGTERM) }, 10*time.Second
	cmd.Env, cmd.Stdin = append(os.Environ(), env...), strings.NewReader("stop\n")
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%q: %v\n%s", argv, err, out)
	}
	return string(out)
}
