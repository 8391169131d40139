package launch

import (
	"context"
	"fmt"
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
