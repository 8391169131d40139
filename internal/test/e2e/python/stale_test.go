package python_test

import (
	"strings"
	"testing"

	"github.com/farmrun/farmrun/internal/test/e2e"
)

func TestEditedModulesMakeResultsStale(t *testing.T) {
	t.Parallel()
	e2e.EachStore(t, func(t *testing.T, store string) {
		c := newCampaign(t, "model.py:f", "params: {i: {range: [1, 3]}}")
		c.Store = store
		c.Write("model.py", "import sys\nsys.path.append('lib')\nimport early\ndef f(i):\n    from pkg import late\n    return {'y': i * early.K * late.K}\n")
		c.Write("lib/early.py", "K = 2")
		c.Write("pkg/late.py", "K = 1")
		c.Run("-np", "2").Expect(0)
		c.Write("faults.py", "# not imported")
		c.Run("-np", "2").Expect(0)
		for name, text := range map[string]string{"lib/early.py": "K = 3", "pkg/late.py": "K = 'a'", "model.py": c.Read("model.py") + "\n"} {
			c.Write(name, text)
			c.Run("-np", "2").Expect(2, name+" changed")
			c.Run("-np", "2", "--rerun-stale").Expect(0)
		}
		if got := c.Do("export").Expect(0).Stdout(); got != "i,y\n1,aaa\n2,aaaaaa\n3,aaaaaaaaa\n" {
			t.Errorf("the export is\n%s", got)
		}
		expectRows(t, c, "SELECT count(*), count(DISTINCT _run), min(_seq) FROM sweep_stale", []string{"^9$", "^3$", "^1$"})
		expectRows(t, c, "SELECT y FROM sweep_stale WHERE _run = 1 AND i = 3", []string{"^6$"})
		expectRows(t, c, "SELECT program FROM farmrun_runs WHERE number = 1", []string{`"lib/early.py":"[0-9a-f]{32}"`})
		c.Do("drop", "--yes").Expect(0)
		if _, err := c.TryQuery("SELECT * FROM sweep_stale"); err == nil {
			t.Error("drop has left the stale results")
		}
	})
}

func TestCheckpointOfOtherCodeIsNotResumed(t *testing.T) {
	t.Parallel()
	c := newCampaign(t, "faults.py:count_up", "retries: 0\nparams: {to: -1}")
	source := c.Read("faults.py")
	c.Write("faults.py", strings.Replace(source, "count < to", "True", 1)+"\nfarmrun.Unfinished = farmrun.Permanent\n")
	c.Run("-np", "2").Expect(1)
	c.Write("faults.py", strings.Replace(source, "count != to", "False", 1))
	c.Run("-np", "2").Expect(2, "1 checkpoint")
	c.Run("-np", "2", "--rerun-stale").Expect(0)
	expectRows(t, c, "SELECT result FROM sweep", []string{"^0$"})
}

func TestTryGivesPdbTheTerminal(t *testing.T) {
	t.Parallel()
	c := newCampaign(t, "model.py:f", "params: {i: [1, 21]}")
	c.Write("model.py", "def f(i):\n    breakpoint()\n    return 1 / 0\n")
	p := script(t, c, `
import os, pty, sys
pid, terminal = pty.fork()
if not pid:
    os.execvp("farmrun", ["farmrun", "try", "sweep.yaml", "--where", "i=21"])
os.write(terminal, b"p i * 2\nc\n")
try:
    while text := os.read(terminal, 1000):
        os.write(2, text)
except OSError:
    pass
sys.exit(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
`)
	p.Expect(1, `\(Pdb\) (?s:.*)42`, "ZeroDivisionError")
	if c.Read("sweep.db") != "" {
		t.Error("try has made a store")
	}
}
