package e2e

import (
	"context"
	"os/exec"
	"slices"
	"strconv"
	"testing"

	"github.com/farmrun/farmrun/internal/test/testbed"
)

// A Launcher is where a campaign's ranks run. The zero value is `--launcher local`.
type Launcher struct {
	MPI   testbed.MPI
	Hosts *testbed.Hosts
}

// Under runs the ranks on this machine. farmrun gets no flags for the launcher: finding
// those is its own job.
func Under(m testbed.MPI) Launcher { return Launcher{MPI: m} }

// Across starts farmrun on the first of the hosts, and puts rank r on host r mod n.
func Across(m testbed.MPI, hosts *testbed.Hosts) Launcher { return Launcher{m, hosts} }

// EachMPI runs test as a subtest for each MPI.
func EachMPI(t *testing.T, test func(*testing.T, testbed.MPI)) {
	for _, m := range testbed.MPIs(t) {
		t.Run(m.Name, func(t *testing.T) { test(t, m) })
	}
}

// Start starts `farmrun sweep.yaml --json ARGS` under the campaign's launcher. Under MPI it
// first takes the lock, which the test keeps.
func (c *Campaign) Start(args ...string) *Process {
	c.t.Helper()
	l := c.Launcher
	argv := slices.Concat([]string{c.Farmrun, Config, "--json"}, c.storeFlag())
	if l.MPI.Launcher == "" {
		return c.Exec(slices.Concat(argv, []string{"--launcher", "local"}, args)...)
	}
	testbed.LockMPI(c.t)
	argv = slices.Concat(argv, []string{"--launcher", l.MPI.Launcher}, args)
	if l.Hosts == nil {
		return c.Exec(argv...)
	}
	if !slices.Contains(args, "--") {
		argv = append(argv, "--")
	}
	return c.start(l.Hosts.Command(context.Background(), 0, append(argv, l.Hosts.Flags(l.MPI)...)...), l.Hosts.Env(l.MPI))
}

// Run is Start and Wait.
func (c *Campaign) Run(args ...string) *Process {
	c.t.Helper()
	return c.Start(args...).Wait()
}

// Launch starts `mpirun -np N PROGRAM sweep.yaml --json ARGS`, as a user does who brings
// their own launcher. The campaign's launcher must be an MPI.
func (c *Campaign) Launch(np int, program string, args ...string) *Process {
	c.t.Helper()
	testbed.LockMPI(c.t)
	l := c.Launcher
	argv := slices.Concat([]string{program, Config, "--json"}, c.storeFlag(), args)
	if l.Hosts != nil {
		return c.start(l.Hosts.Launch(context.Background(), l.MPI, np, argv...), l.Hosts.Env(l.MPI))
	}
	return c.start(exec.Command(l.MPI.Launcher, slices.Concat(l.MPI.Flags, []string{"-np", strconv.Itoa(np)}, argv)...), l.MPI.Env)
}

// Do runs `farmrun COMMAND sweep.yaml ARGS` to its end, as for status or export.
func (c *Campaign) Do(command string, args ...string) *Process {
	c.t.Helper()
	return c.Exec(slices.Concat([]string{c.Farmrun, command, Config}, c.storeFlag(), args)...).Wait()
}

// Exec starts any command in the campaign's folder, with its environment and marker.
func (c *Campaign) Exec(argv ...string) *Process {
	c.t.Helper()
	return c.start(exec.Command(argv[0], argv[1:]...), nil)
}

func (c *Campaign) storeFlag() []string {
	if c.Store == "" {
		return nil
	}
	return []string{"--store", c.Store}
}
