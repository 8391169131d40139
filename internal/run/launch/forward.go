package launch

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/farmrun/farmrun/internal/transport/mpi"
)

// Variables that ranks depend on must reach other hosts. They are passed by name alone, since
// a command line is public and a value may hold a password.

// forwardHydra has work only where the user has turned off Hydra's passing on of everything.
// A list for the program replaces the one for the job, so it repeats the user's.
func (c *command) forwardHydra() {
	u := c.user
	list, listed := u.value("genvlist")
	if (listed || u.has("genvnone") || os.Getenv("HYDRA_ENV") == "none") && !u.has("envlist", "envnone", "envall") {
		names := c.forwardedNames()
		if listed {
			names = append(names, list)
		}
		c.last = []string{"-envlist", strings.Join(names, ",")}
	}
}

// forwardOpenMPI joins the user's mca_base_env_list where there is one, since Open MPI refuses -x beside it.
func (c *command) forwardOpenMPI() {
	const parameter = "mca_base_env_list"
	list := c.mcaValue(parameter)
	if list == "" {
		for _, name := range c.forwardedNames() {
			if !c.user.passes(name) {
				c.add("-x", name)
			}
		}
		return
	}
	list = strings.Join(append(c.forwardedNames(), list), cmp.Or(c.mcaValue(parameter+"_delimiter"), ";"))
	if i, given := c.user.mcaIndex(parameter); given {
		c.user[i] = list
	} else {
		c.env = append(c.env, "OMPI_MCA_"+parameter+"="+list)
	}
}

// mcaValue gives one of Open MPI's base parameters, from the user's options or environment, else
// from the user's or the site's parameter files.
func (c *command) mcaValue(parameter string) string {
	if i, given := c.user.mcaIndex(parameter); given {
		return c.user[i]
	}
	if value, set := os.LookupEnv("OMPI_MCA_" + parameter); set {
		return value
	}
	launcher, _ := filepath.EvalSymlinks(c.Path) // failing that, ompi_info is looked for on PATH
	out, _ := mpi.Query(context.Background(), nil, filepath.Join(filepath.Dir(launcher), "ompi_info"),
		"--parsable", "--level", "9", "--param", "mca", "base") // with no answer, the files are taken to set nothing
	_, rest, _ := strings.Cut(out, ":"+parameter+":value:")
	value, _, _ := strings.Cut(rest, "\n")
	return strings.Trim(value, `"`) // it quotes a value that has a colon
}

// forwardedNames lists our own variables, PostgreSQL's (rank 0 may be on any host), and those by
// which tasks find their programs.
func (c *command) forwardedNames() []string {
	var names []string
	for _, entry := range slices.Concat(Environ("FARM_", "FARMRUN_", "PG", "PATH=", "LD_LIBRARY_PATH="), c.env) {
		name, _, _ := strings.Cut(entry, "=")
		names = append(names, name)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Environ returns the entries of this process's environment that start with any of the prefixes.
func Environ(prefixes ...string) []string {
	return slices.DeleteFunc(os.Environ(), func(entry string) bool {
		return !slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(entry, prefix) })
	})
}
