package launch

import (
	"os"
	"runtime"
	"slices"
	"strings"
)

// forward makes the variables that ranks depend on reach other hosts. They are passed by
// name alone, since a command line is public and a value may hold a password.
func (c *command) forward() {
	switch u := c.user; c.Family {
	case OpenMPI:
		if !c.oneHost {
			c.forwardOpenMPI()
		}
	case Hydra:
		// Hydra passes everything on unless told otherwise. A list for the program replaces
		// the one for the job, so it repeats the user's.
		if list, listed := u.value("genvlist"); (listed || u.has("genvnone") || os.Getenv("HYDRA_ENV") == "none") &&
			!u.has("envlist", "envnone", "envall") {
			names := c.needed()
			if listed {
				names = append(names, list)
			}
			c.last = []string{"-envlist", strings.Join(names, ",")}
		}
	case Slurm:
		// sbatch --export=NONE is meant for the script, but srun inherits it.
		if !u.has("export") {
			c.add("--export=ALL")
		}
	case Other:
	}
}

func (c *command) forwardOpenMPI() {
	// Open MPI refuses -x together with this list.
	const list = "OMPI_MCA_mca_base_env_list"
	if names := os.Getenv(list); names != "" {
		c.env = append(c.env, list+"="+strings.Join(append(c.needed(), names), ";"))
		return
	}
	if c.user.setsMCA("mca_base_env_list") {
		return
	}
	for _, name := range c.needed() {
		if !slices.ContainsFunc(c.user, func(arg string) bool { return arg == name || strings.HasPrefix(arg, name+"=") }) {
			c.add("-x", name)
		}
	}
}

// needed names our own variables, PostgreSQL's (rank 0 may be on any host), and those by
// which tasks find their programs.
func (c *command) needed() []string {
	var names []string
	for _, entry := range os.Environ() {
		name, _, _ := strings.Cut(entry, "=")
		if strings.HasPrefix(name, "FARM_") || strings.HasPrefix(name, "FARMRUN_") || strings.HasPrefix(name, "PG") ||
			name == "PATH" || name == "LD_LIBRARY_PATH" {
			names = append(names, name)
		}
	}
	for _, entry := range c.env {
		name, _, _ := strings.Cut(entry, "=")
		names = append(names, name)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Scratch gives the variables that put the MPI's session and shared-memory files under dir,
// so that the caller can remove what a killed job leaves. Use it only when OneHost holds,
// with an existing dir in memory (under /dev/shm) whose path is short enough for sockets.
//
// MPICH's own segments (/dev/shm/mpich_*) cannot be moved; it unlinks them during start-up,
// so only a kill at that time leaves one. Under srun, Slurm removes the session's files.
func (l *Launcher) Scratch(dir string) []string {
	var names []string
	switch {
	case l.Family == OpenMPI && l.Version < 5:
		names = []string{"OMPI_MCA_orte_tmpdir_base", "OMPI_MCA_btl_vader_backing_directory"}
	case l.Family == OpenMPI:
		names = []string{"PRTE_MCA_prte_tmpdir_base", "OMPI_MCA_btl_sm_backing_directory"}
	case l.Family == Hydra:
		names = []string{"UCX_POSIX_DIR"}
	}
	var env []string
	for _, name := range names {
		if _, set := os.LookupEnv(name); !set {
			env = append(env, name+"="+dir)
		}
	}
	return env
}

func loopback() string {
	if runtime.GOOS == "darwin" {
		return "lo0"
	}
	return "lo"
}
