package launch

import (
	"fmt"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/farmrun/farmrun/internal/transport/mpi"
)

// command gathers what is added to the user's own options.
type command struct {
	*Launcher
	user    options
	ranks   int
	alloc   Alloc // with no Nodes outside a batch job
	oneHost bool

	args, env []string
	rankOnly  []string // the names in env that tasks must not inherit
	last      []string // options that must follow the user's
	withheld  []string // the variables of this process that the launcher must not inherit
}

// Command composes the command line that starts program on so many ranks, and the
// variables to add to the launcher's environment. Nothing that the user set, in userArgs or
// the environment, is overridden or repeated.
//
// vars are further NAME=VALUE entries, which come back in env. Like the FARM_* and
// FARMRUN_* variables of this process they reach every host, which a variable added to env
// afterwards may not.
func (l *Launcher) Command(ranks int, userArgs, program []string, vars ...string) (argv, env []string) {
	c := l.compose(ranks, userArgs, vars)
	return c.argv(program), c.env
}

func (l *Launcher) compose(ranks int, userArgs, vars []string) *command {
	c := &command{Launcher: l, user: slices.Clone(userArgs), ranks: ranks, oneHost: l.OneHost(userArgs), env: slices.Clone(vars)}
	c.alloc, _ = Allocation()
	if l.Library != "" {
		c.setForRanks(mpi.LibraryVariable, l.Library)
	}
	switch l.Family {
	case OpenMPI:
		c.openMPI()
	case Hydra:
		c.hydra()
	case Slurm:
		c.srun()
	}
	if c.alloc.Scheduler == slurm && l.Family != Other {
		c.requestStepGPUs()
	}
	if c.alloc.step {
		c.stayInStep()
	}
	if len(c.rankOnly) > 0 {
		c.env = append(c.env, mpi.RankOnlyVariable+"="+strings.Join(c.rankOnly, ","))
	}
	switch {
	case l.Family == OpenMPI && !c.oneHost:
		c.forwardOpenMPI()
	case l.Family == Hydra:
		c.forwardHydra()
	case l.Family == Slurm && !c.user.has("export"):
		c.add("--export=ALL") // sbatch --export=NONE is meant for the script, but srun inherits it
	}
	return c
}

func (c *command) argv(program []string) []string {
	var count []string
	if _, given := c.user.ranks(); !given {
		count = []string{"-n", strconv.Itoa(c.ranks)}
	}
	return slices.Concat([]string{c.Path}, c.args, c.user, count, c.last, program)
}

func (c *command) withholds(entry string) bool {
	name, _, _ := strings.Cut(entry, "=")
	return slices.Contains(c.withheld, name)
}

func (c *command) add(args ...string) { c.args = append(c.args, args...) }

func (c *command) setForRanks(name, value string) {
	if !c.user.sets(name) {
		c.env = append(c.env, name+"="+value)
		c.rankOnly = append(c.rankOnly, name)
	}
}

func (c *command) setMCA(parameter, value string) {
	if !c.user.setsMCA(parameter) {
		c.setForRanks("OMPI_MCA_"+parameter, value)
	}
}

// setLauncherMCA sets a parameter of mpirun itself, which from version 5 on is PRRTE.
func (c *command) setLauncherMCA(parameter, value string) {
	if c.Version < 5 {
		c.setMCA(parameter, value)
	} else if !c.user.setsMCA(parameter) {
		c.setForRanks("PRTE_MCA_"+parameter, value)
	}
}

// placesRanks reports whether farmrun must spread the ranks over the nodes of a batch job.
func (c *command) placesRanks() bool {
	return len(c.alloc.Nodes) > 0 && !c.oneHost && !c.user.namesHosts()
}

// mayOversubscribe reports whether the launcher should make room for the ranks: always outside a batch
// job, and inside one for a worker on every core and the master besides.
func (c *command) mayOversubscribe() bool {
	return len(c.alloc.Nodes) == 0 || c.ranks <= c.alloc.Cores()+1
}

// hostCounts writes the ranks of each node as "a:3,b:8".
func (c *command) hostCounts() string {
	var hosts []string
	for i, n := range c.alloc.place(c.ranks) {
		if n > 0 {
			hosts = append(hosts, fmt.Sprintf("%s:%d", c.alloc.Nodes[i].Name, n))
		}
	}
	return strings.Join(hosts, ",")
}

// openMPI leaves out --quiet: Open MPI 4 would then also keep to itself that a rank was
// killed or could not start, and Open MPI 5 has no such flag.
func (c *command) openMPI() {
	u := c.user
	if os.Geteuid() == 0 && !u.has("allow-run-as-root") && !u.sets("OMPI_ALLOW_RUN_AS_ROOT") {
		c.add("--allow-run-as-root")
	}
	if !u.has("bind-to", "bind-to-core", "bind-to-socket", "cpu-set", "cpu-list", "cpus-per-proc", "cpus-per-rank", "rf") &&
		!u.mentions(":pe") && !u.mentions("rankfile") &&
		!u.setsMCA("hwloc_base_binding_policy", "hwloc_default_binding_policy") {
		c.add("--bind-to", "none")
	}
	policy := strings.ToLower(os.Getenv("OMPI_MCA_rmaps_base_mapping_policy") + os.Getenv("PRTE_MCA_rmaps_default_mapping_policy"))
	if c.mayOversubscribe() && !u.mentions("oversubscribe") && !strings.Contains(policy, "oversubscribe") &&
		!u.setsMCA("rmaps_base_oversubscribe", "rmaps_base_no_oversubscribe") {
		c.add("--oversubscribe")
	}
	if c.placesRanks() && !u.has("map-by", "N", "npernode", "pernode", "npersocket", "bynode", "byslot") &&
		!u.setsMCA("rmaps_base_mapping_policy", "rmaps_default_mapping_policy") {
		if c.alloc.uniform() {
			c.add("--map-by", "node")
		} else {
			c.add("--host", c.hostCounts())
		}
	}
	// Open MPI puts its own folders first, where /usr/bin would hide the programs of the user's environment.
	for _, name := range []string{"PATH", "LD_LIBRARY_PATH"} {
		if !u.passes(name) {
			c.env = append(c.env, mpi.OriginalPrefix+name+"="+os.Getenv(name))
		}
	}
	if c.oneHost {
		c.openMPIOnOneHost()
	}
}

// openMPIOnOneHost saves the probing of networks, which is slow and may hang or warn.
func (c *command) openMPIOnOneHost() {
	shared := "sm"
	if c.Version < 5 {
		shared = "vader"
		// Open MPI 5 refuses to start when it is held to loopback.
		if !c.user.setsMCA("oob_tcp_if_exclude") {
			c.setMCA("oob_tcp_if_include", loopback())
		}
	}
	if !c.user.setsMCA("pml", "mtl") {
		c.setMCA("pml", "ob1")
		c.setMCA("btl", "self,"+shared)
	}
	c.skipDevices()
}

// skipDevices keeps each rank from listing the PCI devices, which is a third of its
// start-up and of no use to shared memory.
func (c *command) skipDevices() {
	c.setForRanks("HWLOC_COMPONENTS", "-pci,-linuxio,-opencl,-gl")
}

func (c *command) hydra() {
	u := c.user
	// MPICH binds only when asked; its relatives bind unless told not to.
	if !u.has("bind-to", "binding") && !u.sets("HYDRA_BINDING") {
		if !u.sets("I_MPI_PIN_DOMAIN", "I_MPI_PIN_PROCESSOR_LIST") {
			c.setForRanks("I_MPI_PIN", "off")
		}
		if !u.sets("MV2_CPU_MAPPING", "MV2_CPU_BINDING_POLICY") {
			c.setForRanks("MV2_ENABLE_AFFINITY", "0")
		}
	}
	if c.placesRanks() && !u.has("ppn", "perhost", "rr", "grr") && !u.sets("I_MPI_PERHOST") {
		c.setForRanks("I_MPI_JOB_RESPECT_PROCESS_PLACEMENT", "off")
		// Left to read a Slurm job itself, MPICH 5 can put every rank on this host.
		if c.alloc.uniform() && c.alloc.Scheduler != slurm {
			c.add("-ppn", "1")
		} else {
			c.add("-hosts", c.hostCounts())
		}
	}
	if !c.oneHost {
		c.keepGPUsToThisHost()
		return
	}
	c.hydraOnOneHost()
	if !u.has("iface", "localhost") && !u.sets("HYDRA_IFACE", "I_MPI_HYDRA_IFACE") && len(c.alloc.Nodes) == 0 {
		c.add("-iface", loopback())
	}
}

func (c *command) hydraOnOneHost() {
	c.skipDevices()
	c.setForRanks("I_MPI_FABRICS", "shm")
	if !c.user.sets("UCX_NET_DEVICES") {
		c.setForRanks("UCX_TLS", "self,sm")
	}
}

func (c *command) srun() {
	u := c.user
	// Cray's library goes with the site's default.
	if !u.has("mpi") && !u.sets("SLURM_MPI_TYPE", "CRAY_MPICH_DIR") {
		switch mpi.FamilyOf(c.Library) {
		case mpi.OpenMPI:
			c.add("--mpi=pmix")
		case mpi.MPICH:
			c.add("--mpi=pmi2")
		}
	}
	// Inside a step, SLURM_CPU_BIND describes that step and is not the user's wish.
	if !u.has("cpu-bind", "cpu_bind") && (!u.sets("SLURM_CPU_BIND") || u.sets("SLURM_CPU_BIND_TYPE")) {
		c.add("--cpu-bind=none")
	}
	if !u.has("kill-on-bad-exit", "K") && !u.sets("SLURM_KILL_BAD_EXIT") {
		c.add("--kill-on-bad-exit=1")
	}
	if !u.has("input", "i") {
		c.add("--input=0")
	}
	if len(c.alloc.Nodes) > 0 && c.mayOversubscribe() && !u.has("overcommit", "O") && !u.sets("SLURM_OVERCOMMIT") {
		c.add("--overcommit")
	}
	// From the shell of srun --pty, a step would wait for the cores that the shell holds.
	if u.sets("SLURM_PTY_PORT") && !u.has("overlap", "exclusive") && !u.sets("SLURM_OVERLAP") {
		c.add("--overlap")
	}
	if c.placesRanks() && !u.has("distribution", "m", "ntasks-per-node", "nodes", "N") && !u.sets("SLURM_DISTRIBUTION") {
		if c.alloc.uniform() {
			c.add("--distribution=cyclic")
			return
		}
		var hosts []string
		for i, n := range c.alloc.place(c.ranks) {
			hosts = append(hosts, slices.Repeat([]string{c.alloc.Nodes[i].Name}, n)...)
		}
		c.add("--distribution=arbitrary", "--nodelist="+strings.Join(hosts, ","))
	}
}

// stayInStep keeps the ranks to the one-task step that this process is in. Each launcher would
// take the whole job for its own, and any further step would wait for the cores that this one holds.
func (c *command) stayInStep() {
	u, node := c.user, c.alloc.Nodes[0].Name
	if !u.has("overlap", "exclusive") {
		c.setForRanks("SLURM_OVERLAP", "1")
	}
	switch {
	case !c.oneHost: // the user has chosen hosts
	case c.Family == OpenMPI:
		c.setLauncherMCA("ras", "^slurm")
	case c.Family == Hydra && !u.has("launcher", "bootstrap"):
		c.add("-launcher", "fork", "-hosts", "localhost")
	case c.Family == Slurm && !u.has("nodes", "N"):
		c.add("--nodes=1", "--nodelist="+node)
	}
}

func loopback() string {
	if runtime.GOOS == "darwin" {
		return "lo0"
	}
	return "lo"
}
