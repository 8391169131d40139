package cluster

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/farmrun/farmrun/internal/clock"
	"github.com/farmrun/farmrun/internal/test/e2e"
	"github.com/farmrun/farmrun/internal/test/testbed"
)

// countingGo makes the campaign's program a package, whose build notes itself in the file builds
// and gives a program that is already built.
func countingGo(t *testing.T, c *e2e.Campaign) {
	c.Write("pkg/main.go", "package main")
	c.Write("bin/go", fmt.Sprintf("#!/bin/sh\necho \"$1\" >>%q\n[ \"$1\" = build ] || exit 0\nrm -f \"$4\"; cp %q \"$4\"\n", c.Path("builds"), testbed.Build(t, "./examples/pi")))
	if err := os.Chmod(c.Path("bin/go"), 0o755); err != nil {
		t.Fatal(err)
	}
	c.Configure("program: pkg\nparams: {darts: 10}\nrepeat: 8")
	c.Env = append(c.Env, "PATH="+c.Path("bin")+":"+os.Getenv("PATH"))
}

func expectOneBuild(t *testing.T, c *e2e.Campaign) {
	t.Helper()
	c.ExpectEachTaskOnce(8)
	records, _ := filepath.Glob(c.Path("pkg/.farm/bin/*.launch"))
	const oneRanks = "build\nlist\nbuild\n" // the second shows that the listed sources are the binary's
	if builds := c.Read("builds"); builds != oneRanks || len(records) > 0 {
		t.Errorf("go was called for %q, and the records %q are left", builds, records)
	}
}

func TestUsersOwnMpirunBuildsOnce(t *testing.T) {
	e2e.EachMPI(t, func(t *testing.T, m testbed.MPI) {
		c := e2e.New(t, "", "")
		c.Launcher = e2e.Across(m, testbed.NewHosts(t, 2))
		countingGo(t, c)
		c.Launch(4, c.Farmrun).Expect(0)
		expectOneBuild(t, c)
	})
}

func srunBuildsOnce(t *testing.T, s *testbed.Slurm) {
	m := testbed.MPIs(t)[0]
	c := withModule(t, s, m, "")
	countingGo(t, c)
	library, pmi := libraryOf(m)
	c.Env = append(c.Env, library)
	c.Exec(s.Login("srun", "--nodes=2", "--ntasks=4", "--mpi="+pmi, c.Farmrun, e2e.Config)...).Expect(0)
	expectOneBuild(t, c)
}

func jobGoesOnWithoutAFailedNode(t *testing.T, s *testbed.Slurm, m testbed.MPI, launcher string) {
	c := withModule(t, s, m, `command: "touch here.{i}; until [ -e go ]; do sleep 0.05; done; hostname"
params: {i: {range: [1, 4]}}`)
	library, _ := libraryOf(m)
	c.Env = append(c.Env, library, clock.ScaleVariable+"=0.2") // MPICH waits for the node for as long as it is let
	job := submit(t, s, c, "--no-kill", "--wrap", "farmrun sweep.yaml --json --launcher "+launcher)
	testbed.Eventually(t, "both nodes run tasks", func() bool { started, _ := filepath.Glob(c.Path("here.*")); return len(started) == 4 })
	node := "NodeName=" + s.Names()[1]
	if out, err := s.Try("scontrol", "update", node, "State=DOWN", "Reason=test"); err != nil {
		t.Fatal(err, out)
	}
	defer func() { _, _ = s.Try("scontrol", "update", node, "State=RESUME") }() // unless it has registered again by itself
	testbed.Eventually(t, "the job has died", func() bool { return strings.Contains(c.Read("job.log"), "launching again") })
	c.Write("go", "")
	if state, _ := awaitEnd(t, s, job); state != "COMPLETED" || !strings.Contains(c.Read("job.log"), "going on without 1 host, with 3 ranks") {
		t.Fatalf("the job is %s, and should have gone on with 3 ranks", state)
	}
	expectTasksOnHosts(t, c, "[[4]]")
	if strings.Contains(c.Read("job.log"), "are idle") {
		t.Error("the failed node's cores were called idle")
	}
}
