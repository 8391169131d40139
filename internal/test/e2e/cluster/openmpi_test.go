package cluster

import (
	"cmp"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/farmrun/farmrun/internal/test/e2e"
	"github.com/farmrun/farmrun/internal/test/testbed"
)

// The hosts come from a variable. The user's list of variables comes from each place that Open MPI reads.
func TestOpenMPIKeepsTheUsersSettings(t *testing.T) {
	testbed.Build(t, "./cmd/farmrun")
	testbed.LockMPI(t)
	hosts := testbed.NewHosts(t, 2)
	names := hosts.Names()
	for _, m := range testbed.MPIs(t) {
		if !m.OpenMPI {
			continue
		}
		hostFile := "OMPI_MCA_orte_default_hostfile="
		if m.Major >= 5 {
			hostFile = "PRTE_MCA_prte_default_hostfile="
		}
		flags := hosts.Flags(m)
		flags = flags[:slices.Index(flags, "--host")]
		for place, give := range map[string]func(*e2e.Campaign) []string{
			"option": func(*e2e.Campaign) []string { return []string{"--mca", "mca_base_env_list", "NOTE=kept"} },
			"variable": func(c *e2e.Campaign) []string {
				c.Env = append(c.Env, "OMPI_MCA_mca_base_env_list=NOTE=kept")
				return nil
			},
			"file": func(c *e2e.Campaign) []string {
				c.Write(".openmpi/mca-params.conf", "mca_base_env_list = NOTE=kept\n")
				return nil
			},
		} {
			t.Run(m.Name+"/"+place, func(t *testing.T) {
				c := e2e.New(t, "", barrierThen(2, "echo $(hostname) $NOTE"))
				c.Write("hosts", strings.Join(names, " slots=2\n")+" slots=1\n")
				c.Env = []string{"HOME=" + c.Dir, hostFile + c.Path("hosts")}
				argv := slices.Concat([]string{c.Farmrun, e2e.Config, "-np", "3", "--launcher", m.Launcher, "--"}, flags, give(c))
				c.Exec(hosts.Command(t.Context(), 0, argv...).Args...).Expect(0)
				expectOutputs(t, c, names[0]+" kept", names[1]+" kept")
			})
		}
	}
}

// Open MPI puts its own folders before them, and so /usr/bin/python3 before that of a virtual environment.
func TestTasksHaveTheUsersSearchPaths(t *testing.T) {
	e2e.EachMPI(t, func(t *testing.T, m testbed.MPI) {
		c := e2e.New(t, "", `command: echo "$PATH ${LD_LIBRARY_PATH-unset}"`)
		path := c.Dir + ":" + os.Getenv("PATH")
		c.Launcher, c.Env = e2e.Under(m), []string{"PATH=" + path}
		c.Run("-np", "2").Expect(0)
		if got, want := c.Query("SELECT stdout FROM sweep")[0][0], path+" "+cmp.Or(os.Getenv("LD_LIBRARY_PATH"), "unset"); got != want {
			t.Errorf("the task has %s, and the user %s", got, want)
		}
	})
}
