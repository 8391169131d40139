package launch

import (
	"debug/elf"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/farmrun/farmrun/internal/config"
	taskcommand "github.com/farmrun/farmrun/internal/task/command"
	"github.com/farmrun/farmrun/internal/transport/mpi"
)

// preferredVariable takes --launcher to the processes that plan the campaign.
const preferredVariable = "FARMRUN_LAUNCHER"

// Prefer makes the value of --launcher the first choice of ForTasks, here and in the jobs that follow.
func Prefer(choice string) {
	path := ""
	if found, err := exec.LookPath(choice); err == nil && choice != "local" {
		path, _ = filepath.Abs(found)
	}
	_ = os.Setenv(preferredVariable, path)
}

// ForTasks returns the launcher of tasks that run an MPI program. It passes over those of another MPI
// than the program's, under which each rank would take itself for the only one, and succeed.
func ForTasks(program string, size config.Size) (*taskcommand.Launcher, error) {
	needed := linkedFamily(program)
	for _, name := range append([]string{os.Getenv(preferredVariable)}, searchNames()...) {
		path, err := exec.LookPath(name)
		if err != nil {
			continue
		}
		l, err := identify(path)
		if err != nil {
			return nil, err
		}
		if offered := l.Family.Libraries(); offered == "" || needed != "" && offered != needed {
			continue
		}
		if !taskcommand.IsPlainWord(l.Path) {
			return nil, fmt.Errorf("the launcher's path %q has characters that a shell would read; give --launcher one with a plain path", l.Path)
		}
		return l.forTasks(size), nil
	}
	const remedy = "load the MPI module that the program was built with, or give its launcher's path with --launcher"
	if needed != "" {
		return nil, fmt.Errorf("%s was built with %s, and no mpirun or mpiexec of that MPI was found; %s", filepath.Base(program), needed, remedy)
	}
	return nil, errors.New("no mpirun or mpiexec of Open MPI, MPICH or their relatives was found; " + remedy)
}

// linkedFamily gives "" where the file does not tell, as of a script.
func linkedFamily(program string) mpi.Family {
	f, err := elf.Open(program)
	if err != nil {
		return ""
	}
	defer f.Close()
	libraries, _ := f.ImportedLibraries()
	for _, name := range libraries {
		if family := mpi.FamilyOf(name); strings.HasPrefix(name, "libmpi") && family != "" {
			return family
		}
	}
	return ""
}

// forTasks keeps the ranks on the slot's host, whatever the batch job holds, and unbound: a launcher
// knows nothing of the other slots, and would give each task the same cores. The user's settings
// of these are meant for the farm's own ranks, and so give way.
func (l *Launcher) forTasks(size config.Size) *taskcommand.Launcher {
	c, ranks := &command{Launcher: l}, strconv.Itoa(size.Ranks)
	t := &taskcommand.Launcher{Ranks: size.Ranks, FolderVariables: l.scratchVariables()}
	onOneHost := c.hydraOnOneHost
	if l.Family == OpenMPI {
		onOneHost = c.openMPIOnOneHost
		if os.Geteuid() == 0 {
			c.add("--allow-run-as-root")
		}
		c.add("--host", "localhost:"+ranks, "--map-by", "slot", "--bind-to", "none")
		t.Withheld = []string{"OMPI_MCA_rmaps", "OMPI_MCA_hwloc", "OMPI_MCA_ras", "OMPI_MCA_plm"}
		const noScheduler = "ras=^slurm,tm,pbs,lsf,gridengine"
		c.env = []string{"PRTE_MCA_" + noScheduler}
		if l.Version < 5 {
			c.env = []string{"OMPI_MCA_" + noScheduler, "OMPI_MCA_plm=isolated"}
		}
	} else {
		c.add("-launcher", "fork", "-hosts", "localhost", "-iface", loopback())
		t.Withheld = []string{"HYDRA_HOST_FILE=", "HYDRA_IFACE=", "I_MPI_HYDRA_HOST_FILE=", "I_MPI_HYDRA_IFACE="}
		c.env = []string{"HYDRA_BINDING=none", "I_MPI_PIN=off", "MV2_ENABLE_AFFINITY=0"}
	}
	if size.GPUs == 0 { // else the ranks may need the transports between GPUs
		onOneHost()
	}
	t.Words, t.Env = append(append([]string{l.Path}, c.args...), "-n", ranks), c.env
	return t
}
