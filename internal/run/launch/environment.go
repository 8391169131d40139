package launch

import (
	"os"
	"runtime"
	"slices"
	"strings"
)

// forwardEnv makes the variables that ranks depend on reach other hosts. They are passed by
// name alone, since a command line is public and a value may hold a password.
func (c *command) forwardEnv() {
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
			names := c.forwardedNames()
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
	}
}

func (c *command) forwardOpenMPI() {
	// Open MPI refuses -x together with this list.
	const list = "OMPI_MCA_mca_base_env_list"
	if names := os.Getenv(list); names != "" {
		c.env = append(c.env, list+"="+strings.Join(append(c.forwardedNames(), names), ";"))
		return
	}
	if c.user.setsMCA("mca_base_env_list") {
		return
	}
	for _, name := range c.forwardedNames() {
		if !c.user.passes(name) {
			c.add("-x", name)
		}
	}
}

// forwardedNames lists our own variables, PostgreSQL's (rank 0 may be on any host), and those by
// which tasks find their programs.
func (c *command) forwardedNames() []string {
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

func loopback() string {
	if runtime.GOOS == "darwin" {
		return "lo0"
	}
	return "lo"
}
