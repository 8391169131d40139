package faults_test

import (
	"regexp"
	"syscall"
	"testing"

	"github.com/farmrun/farmrun/internal/test/e2e"
	"github.com/farmrun/farmrun/internal/test/testbed"
)

// Open MPI gives up at once on a host that refuses, and MPICH waits for it for ever.
func TestRelaunchGoesOnWithoutAHostThatStaysDown(t *testing.T) {
	e2e.EachMPI(t, func(t *testing.T, m testbed.MPI) {
		f := newFixture(t, 40, "", fifth)
		hosts := testbed.NewHosts(t, 3)
		f.Store, f.Launcher = "", e2e.Across(m, hosts)
		p := f.startUpTo(10)
		f.must(hosts.Refuse(1))
		p.Rank(1).Signal(syscall.SIGKILL)
		p.AwaitStderr("launching again")
		f.openGate()
		p.Expect(0, "cannot start the program on "+regexp.QuoteMeta(hosts.Names()[1])+"; going on without 1 host, with 3 ranks")
		f.expect("workers", p.Summary().Workers, 2)
		f.expectNoAttemptLost()
	})
}
