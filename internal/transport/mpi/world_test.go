package mpi

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/farmrun/farmrun/internal/test/testbed"
)

const rankPackage = "./internal/transport/mpi/testdata/rank"

// installation is one library of an MPI.
type installation struct {
	testbed.MPI
	library, compiler string
}

func libraryOf(m testbed.MPI) string {
	if m.OpenMPI {
		return LibraryBeside(m.Launcher, OpenMPI)
	}
	return LibraryBeside(m.Launcher, MPICH)
}

// eachLibrary covers the standard ABI too, where an MPI has it.
func eachLibrary(t *testing.T, test func(*testing.T, installation)) {
	for _, m := range testbed.MPIs(t) {
		in := installation{m, libraryOf(m), filepath.Join(filepath.Dir(m.Launcher), "mpicc"+filepath.Ext(m.Launcher))}
		t.Run(m.Name, func(t *testing.T) { test(t, in) })
		if standard := firstIn([]string{"libmpi_abi.so.1"}, filepath.Dir(in.library)); standard != "" {
			in.library, in.compiler = standard, in.compiler+"_abi"
			in.Env = append(slices.Clone(in.Env), LibraryVariable+"="+standard)
			t.Run(m.Name+"-abi", func(t *testing.T) { test(t, in) })
		}
	}
}

func (in installation) job(t *testing.T, ranks int, argv ...string) *exec.Cmd {
	testbed.LockMPI(t)
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	t.Cleanup(cancel)
	return in.Command(ctx, ranks, argv...)
}

func succeed(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, out)
	}
	return string(out)
}

func expect(t *testing.T, out string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if !strings.Contains(out, text) {
			t.Errorf("missing %q in:\n%s", text, out)
		}
	}
}

func TestRanks(t *testing.T) {
	rank := testbed.Build(t, rankPackage)
	testbed.LockMPI(t)
	eachLibrary(t, func(t *testing.T, in installation) {
		t.Run("find their library, exchange messages and keep Go's signals", func(t *testing.T) {
			out := succeed(t, in.job(t, 3, rank, "exchange,errors,signals"))
			expect(t, out, "finished 0 of 3 with "+in.library, "finished 1 of 3", "finished 2 of 3")
		})
		t.Run("run a task that is an MPI job and inherits no descriptor", func(t *testing.T) {
			inner := in.job(t, 3, rank, "none").Args
			script := `for fd in $(seq 3 300); do test ! -e /proc/$$/fd/$fd || exit 1; done; exec "$@"`
			out := succeed(t, in.job(t, 2, append([]string{rank, "task", "sh", "-c", script, "sh"}, inner...)...))
			expect(t, out, "finished 2 of 3", "finished 1 of 2")
		})
		t.Run("abort with their code", func(t *testing.T) {
			cmd := in.job(t, 1, rank, "abort")
			out, _ := cmd.CombinedOutput()
			// Now and then MPICH's launcher exits 1, although its library was given the code.
			lostByLauncher := !in.OpenMPI && cmd.ProcessState.ExitCode() == 1 && strings.Contains(string(out), "MPI_Abort(MPI_COMM_WORLD, 7)")
			if cmd.ProcessState.ExitCode() != 7 && !lostByLauncher {
				t.Errorf("%v\n%s", cmd.ProcessState, out)
			}
		})
	})
}

func TestHostProgramKeepsItsMPI(t *testing.T) {
	eachLibrary(t, func(t *testing.T, in installation) {
		host, dir := filepath.Join(t.TempDir(), "host"), filepath.Dir(in.library)
		build := exec.Command("go", "build", "-buildvcs=false", "-o", host, "-ldflags",
			"-s -linkmode=external -extldflags '"+in.library+" -Wl,-rpath,"+dir+"'", "./testdata/host")
		build.Env = append(os.Environ(), "CGO_ENABLED=1")
		succeed(t, build)
		cmd := in.job(t, 2, host)
		cmd.Env = append(cmd.Env, LibraryVariable+"=/the/host/has/chosen")
		out := succeed(t, cmd)
		if want := "initialised: false true true false hosted: 2 code: 0"; strings.Count(out, want) != 2 {
			t.Errorf("want %q twice in:\n%s", want, out)
		}
	})
}

func TestFailedStartNamesTheRemedy(t *testing.T) {
	rank, mpis := testbed.Build(t, rankPackage), testbed.MPIs(t)
	openMPI, mpich := LibraryVariable+"="+libraryOf(mpis[0]), LibraryVariable+"="+libraryOf(mpis[1])
	srun := "SLURM_STEP_ID=0 SLURM_PROCID=1 SLURM_STEP_NUM_TASKS=4 "
	testbed.LockMPI(t)
	for env, want := range map[string][]string{
		"OMPI_COMM_WORLD_RANK=0 OMPI_COMM_WORLD_SIZE=2 " + mpich: {"mpirun started 2 processes", "rank 0 of 1", "unset " + LibraryVariable},
		srun + mpich:                        {"rank 0 of 1", "--mpi=pmi2"},
		srun + openMPI:                      {"rank 0 of 1", "--mpi=pmix"},
		LibraryVariable + "=/no/libmpi.so":  {"/no/libmpi.so", "unset it"},
		LibraryVariable + "=" + "libm.so.6": {"lacks MPI-3 functions"},
	} {
		cmd := exec.CommandContext(t.Context(), rank, "none")
		cmd.Env = slices.Concat(os.Environ(), mpis[1].Env, strings.Fields(env))
		out, err := cmd.CombinedOutput()
		if err == nil {
			t.Errorf("%s: the rank ran", env)
		}
		expect(t, string(out), want...)
	}
}
