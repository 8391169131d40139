package launch

import (
	"os"
	"slices"
	"strings"

	"github.com/farmrun/farmrun/internal/transport/mpi"
)

// options are the user's own arguments for the launcher.
type options []string

// value finds the first of the named options, written with one dash or two, and gives
// what follows it or its equals sign.
func (o options) value(names ...string) (string, bool) {
	for i, arg := range o {
		name, value, joined := splitOption(arg)
		if !slices.Contains(names, name) {
			continue
		}
		if !joined && i+1 < len(o) {
			value = o[i+1]
		}
		return value, true
	}
	return "", false
}

// splitOption gives no name for an argument that is not an option.
func splitOption(arg string) (name, value string, joined bool) {
	if !strings.HasPrefix(arg, "-") {
		return "", "", false
	}
	name, value, joined = strings.Cut(strings.TrimLeft(arg, "-"), "=")
	// srun also takes a number straight after a letter: -n4.
	if len(name) > 1 && strings.Trim(name[1:], "0123456789") == "" {
		return name[:1], name[1:], true
	}
	return name, value, joined
}

func (o options) has(names ...string) bool {
	_, ok := o.value(names...)
	return ok
}

// mentions reports whether any argument holds the text, in either case.
func (o options) mentions(text string) bool {
	return strings.Contains(strings.ToLower(strings.Join(o, " ")), text)
}

// sets reports whether the user gave any of the variables a value, in the environment or
// through an option such as -x or -genv.
func (o options) sets(variables ...string) bool {
	return slices.ContainsFunc(variables, func(variable string) bool {
		_, set := os.LookupEnv(variable)
		ours := slices.Contains(strings.Split(os.Getenv(mpi.RankOnlyVariable), ","), variable)
		return set && !ours || o.passes(variable)
	})
}

func (o options) passes(variable string) bool {
	return slices.ContainsFunc(o, func(arg string) bool { return arg == variable || strings.HasPrefix(arg, variable+"=") })
}

// setsMCA reports whether the user set any of these parameters of Open MPI.
func (o options) setsMCA(parameters ...string) bool {
	return slices.ContainsFunc(parameters, func(p string) bool {
		_, given := o.mcaIndex(p)
		return given || o.sets("OMPI_MCA_"+p, "PRTE_MCA_"+p)
	})
}

// mcaIndex finds VALUE in --mca PARAMETER VALUE.
func (o options) mcaIndex(parameter string) (int, bool) {
	for i := 2; i < len(o); i++ {
		if o[i-1] == parameter && strings.HasSuffix(o[i-2], "mca") {
			return i, true
		}
	}
	return 0, false
}

func (o options) ranks() (string, bool) { return o.value("n", "np", "ntasks") }

func (o options) hostList() (string, bool) { return o.value("H", "host", "hosts") }

func (o options) hostFile() (string, bool) {
	if path, ok := o.value("hostfile", "machinefile", "default-hostfile", "f", "machine"); ok {
		return path, true
	}
	for _, variable := range []string{
		"HYDRA_HOST_FILE", "I_MPI_HYDRA_HOST_FILE", "OMPI_MCA_orte_default_hostfile", "PRTE_MCA_prte_default_hostfile",
	} {
		if path := os.Getenv(variable); path != "" {
			return path, true
		}
	}
	return "", false
}

// namesHosts reports whether the user chose hosts in any way.
func (o options) namesHosts() bool {
	_, list := o.hostList()
	_, file := o.hostFile()
	return list || file || o.mentions("rankfile") || o.sets("SLURM_HOSTFILE") ||
		o.has("rf", "app", "configfile", "w", "nodelist", "nodefile", "F", "nolocal", "dvm") ||
		o.setsMCA("orte_default_hostfile", "prte_default_hostfile", "orte_default_dash_host",
			"prte_default_dash_host", "orte_rankfile", "rmaps_rank_file_path")
}

// OneHost reports whether every rank is sure to run on this host.
func (l *Launcher) OneHost(userArgs []string) bool {
	if options(userArgs).namesHosts() {
		return false
	}
	if alloc, inside := Allocation(); inside {
		return alloc.onlyThisHost()
	}
	// Outside a job srun asks for nodes, and an unknown launcher may.
	return l.Family == OpenMPI || l.Family == Hydra
}
