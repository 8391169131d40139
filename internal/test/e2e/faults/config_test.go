package faults_test

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/farmrun/farmrun/internal/test/e2e"
	"github.com/farmrun/farmrun/internal/test/testbed"
)

func TestRelaunchKeepsTheConfigThatTheRunBeganWith(t *testing.T) {
	eachMPI(t, func(t *testing.T, l e2e.Launcher) {
		f := newFixture(t, 30, "  ms: {lines: ms.txt}\ntypes: {ms: int}\n"+strings.Repeat("# more than a pipe holds\n", 10_000))
		f.Write("ms.txt", "0\n")
		f.Launcher = l
		p := f.startUpTo(10)
		f.Write(e2e.Config, "half: [edited")
		f.Write("ms.txt", "1\n2\n")
		p.Rank(0).Signal(syscall.SIGKILL)
		p.AwaitStderr("launching again")
		f.openGate()
		p.Expect(0)
		f.expectComplete(0)
		f.expect("tasks of the edited sweep", f.count(e2e.Results+" WHERE ms <> 0"), 0)
		copies, _ := filepath.Glob(f.Path(".farm/*.sweep-*"))
		f.expect("copies that are left", len(copies), 0)
	})
}

// killJob kills the one process that holds all ranks of a local job.
func (f *fixture) killJob(p *e2e.Process) {
	f.t.Helper()
	for _, q := range testbed.Descendants(p.PID) {
		if q.Parent == p.PID {
			q.Signal(syscall.SIGKILL)
		}
	}
	p.AwaitStderr("launching again")
}

func TestRelaunchStopsAtFilesThatChangedMeanwhile(t *testing.T) {
	t.Parallel()
	for message, change := range map[string]func(*fixture){
		"files that make the sweep": func(f *fixture) {
			f.must(os.RemoveAll(f.Path(".farm"))) // with the copies
			f.Write("ms.txt", "0\n1\n")
		},
		"a shared file has changed": func(f *fixture) { f.Write("data", "new") },
		"the program was rebuilt": func(f *fixture) {
			f.must(os.WriteFile(f.Path("new"), []byte(f.Read("program")+"more"), 0o755))
			f.must(os.Rename(f.Path("new"), f.Path("program")))
		},
	} {
		t.Run(message, func(t *testing.T) {
			f := newFixture(t, 30, "  ms: {lines: ms.txt}\ntypes: {ms: int}\nshared: {data: data}")
			f.Write("ms.txt", "0\n")
			f.Write("data", "old")
			f.Exec("cp", f.Program, "program").Expect(0)
			f.gate(10)
			p := f.start("--keep-results", "--set", "program=program")
			f.awaitGate(p, 10)
			p.AwaitStderr("running 30 tasks")
			f.awaitStored(p)
			stored := f.Stored()
			change(f)
			f.killJob(p)
			f.openGate()
			p.Expect(69, message+".* since this run began")
			f.expect("results", f.Stored(), stored)
		})
	}
}

// The job dies with every task of its limit finished, and none of them reported as stored.
func TestLimitHoldsOverARelaunch(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 30, "")
	proxy := f.proxy()
	f.gate(0)
	p := f.start("--limit", "1")
	p.Await("the task waits", func() bool { return len(f.journal("wait")) == 1 })
	proxy.Cut()
	f.openGate()
	p.Await("its result is spooled", func() bool { return f.spoolSize() > 0 })
	f.killJob(p)
	proxy.Mend()
	f.expect("tasks in the summary", int(p.Expect(75, "stopped after 1 task ").Summary().Ran), 1)
	f.expect("results", f.Stored(), 1)
}
