// Package launch starts a job and clears up after it. It works out which launcher to use, with
// what command line, on how many ranks, and of which binary.
package launch

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/farmrun/farmrun/internal/transport/mpi"
)

// ErrNoMPI means that no MPI is installed, and that running on this host alone wastes nothing.
var ErrNoMPI = errors.New("no MPI launcher (mpirun or mpiexec) was found")

// Family tells which flags a launcher takes.
type Family string

// The families. A launcher of any other kind is given only -n.
const (
	OpenMPI Family = "Open MPI"
	Hydra   Family = "Hydra" // MPICH, Intel MPI, MVAPICH
	Slurm   Family = "Slurm"
	Other   Family = "other"
)

// Libraries returns the family of libraries that the launcher's ranks must load, or "" for any.
func (f Family) Libraries() mpi.Family {
	return map[Family]mpi.Family{OpenMPI: mpi.OpenMPI, Hydra: mpi.MPICH}[f]
}

// Launcher is a program that starts the ranks of a job.
type Launcher struct {
	Path    string
	Library string // the MPI library that goes with it; empty if each rank must search
	Family  Family
	Version int // Open MPI's major version, 4 standing for earlier ones too; otherwise 0
}

// Find resolves the value of --launcher: "" searches, "local" gives nil, and anything else
// is a program's name or path. Only a search returns ErrNoMPI.
func Find(choice string) (*Launcher, error) {
	switch choice {
	case "local":
		return nil, nil
	case "":
		return search()
	}
	path, err := exec.LookPath(choice)
	if err != nil {
		return nil, fmt.Errorf("--launcher %s: %w; load your MPI module, give the launcher's full path, or use --launcher local",
			choice, errors.Unwrap(err))
	}
	return identify(path)
}

// searchNames lists where launchers are looked for, in order.
func searchNames() []string {
	names := []string{"mpirun", "mpiexec", "mpirun.openmpi", "mpiexec.mpich", "mpiexec.hydra"}
	for _, variable := range []string{"CONDA_PREFIX", "MPI_HOME", "I_MPI_ROOT"} {
		if prefix := os.Getenv(variable); prefix != "" {
			names = append(names, filepath.Join(prefix, "bin", "mpiexec"))
		}
	}
	return names
}

func search() (*Launcher, error) {
	for _, name := range searchNames() {
		if path, err := exec.LookPath(name); err == nil {
			return identify(path)
		}
	}
	alloc, inside := Allocation()
	if path, err := exec.LookPath("srun"); err == nil && alloc.Scheduler == slurm {
		if l, err := identify(path); err != nil || l.Library != "" {
			return l, err
		}
	}
	if inside && !alloc.onlyThisHost() {
		return nil, fmt.Errorf("%s job %s holds nodes other than this host, but no MPI was found to reach them; "+
			"load one in the job script (module load openmpi, say; module avail lists them), "+
			"or pass --launcher local to use this host alone", alloc.Scheduler, alloc.Job)
	}
	return nil, ErrNoMPI
}

func identify(path string) (*Launcher, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	target, err := filepath.EvalSymlinks(path)
	if err != nil {
		return nil, err
	}
	l := &Launcher{Path: path, Library: os.Getenv(mpi.LibraryVariable)}
	l.Family, l.Version = byName(target)
	if l.Family == Hydra {
		l.Path = target // Hydra looks for its proxy beside the name that it was called by
	}
	if l.Family == Other {
		// This may be a wrapper, whose place says nothing about the library.
		l.Family, l.Version = byVersion(path)
		if l.Family != Slurm {
			return l, nil
		}
	}
	if l.Library == "" && l.Family == Slurm {
		l.Library = mpi.DefaultLibrary()
	} else if l.Library == "" {
		l.Library = mpi.LibraryBeside(target, l.Family.Libraries())
	}
	return l, nil
}

// byName knows the usual launchers by their files, which saves starting them.
func byName(target string) (Family, int) {
	switch filepath.Base(target) {
	case "orterun":
		return OpenMPI, 4
	case "mpiexec.hydra":
		return Hydra, 0
	case "srun":
		return Slurm, 0
	case "mpirun", "mpirun.openmpi":
		if _, err := os.Stat(filepath.Join(filepath.Dir(target), "prterun")); err == nil {
			return OpenMPI, 5
		}
	}
	return Other, 0
}

func byVersion(path string) (Family, int) {
	out, _ := mpi.Query(context.Background(), nil, path, "--version") // some print it and fail
	if m := regexp.MustCompile(`\((?:Open MPI|OpenRTE)\) (\d+)\.`).FindStringSubmatch(out); m != nil {
		major, _ := strconv.Atoi(m[1])
		return OpenMPI, max(major, 4)
	}
	switch {
	case strings.Contains(out, "HYDRA"), strings.Contains(out, "Intel(R) MPI"):
		return Hydra, 0
	case strings.HasPrefix(out, "slurm"):
		return Slurm, 0
	}
	return Other, 0
}
