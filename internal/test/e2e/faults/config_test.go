package faults_test

import (
	"syscall"
	"testing"

	"github.com/farmrun/farmrun/internal/test/e2e"
)

func TestRelaunchKeepsTheConfigThatTheRunBeganWith(t *testing.T) {
	eachMPI(t, func(t *testing.T, l e2e.Launcher) {
		f := newFixture(t, 30, "")
		f.Launcher = l
		p := f.startUpTo(10)
		f.Write(e2e.Config, "half: [edited")
		p.Rank(0).Signal(syscall.SIGKILL)
		p.AwaitStderr("launching again")
		f.openGate()
		p.Expect(0)
		f.expectComplete(0)
	})
}
