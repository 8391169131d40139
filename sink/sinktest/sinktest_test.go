package sinktest_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/farmrun/farmrun/internal/test/testbed"
)

// buildOutside builds testdata/outside as a module of its own, with no network.
func buildOutside(t *testing.T) string {
	dir, root := t.TempDir(), testbed.Root(t)
	read := func(name string) string {
		text, err := os.ReadFile(filepath.Join(root, name))
		if err != nil {
			t.Fatal(err)
		}
		return string(text)
	}
	const module = "github.com/farmrun/farmrun"
	for name, text := range map[string]string{
		"sink_test.go": read("sink/sinktest/testdata/outside/sink_test.go"),
		"go.sum":       read("go.sum"),
		"go.mod": strings.Replace(read("go.mod"), "module "+module, "module example.org/outside", 1) +
			"\nrequire " + module + " v0.0.0\nreplace " + module + " => " + root + "\n",
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	build := exec.CommandContext(t.Context(), "go", "test", "-c", "-vet=off", "-o", "outside.test")
	build.Dir, build.Env = dir, append(os.Environ(), "GOPROXY=off", "GOWORK=off")
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return filepath.Join(dir, "outside.test")
}

func TestSuitePassesRightSinksOfAnotherModuleAndFailsWrongOnes(t *testing.T) {
	binary := buildOutside(t)
	for _, c := range []struct{ flaw, test, want string }{
		{"", "TestPlain", "--- PASS: TestPlain/Kills"},
		{"", "TestResumer", "--- PASS: TestResumer/Kills"},
		{"truncates", "TestPlain/LaterRuns", "lost result 1 "},
		{"buffers", "TestPlain/Kills", "lost result"},
		{"swallows", "TestPlain/CancelledWrite", "lost result 6 "},
		{"refuses-repeats", "TestPlain/Redelivery", "Write keeps failing: duplicate key 6"},
		{"forgets", "TestResumer/LaterRuns", "LastSeq is 0; want 10"},
		{"counts", "TestResumer/Gaps", "not the sequence number of any result"},
		{"notes-late", "TestResumer/Kills", "twice"},
		{"notes-early", "TestResumer/Kills", "lost result"},
	} {
		t.Run(c.flaw+c.test, func(t *testing.T) {
			cmd := exec.CommandContext(t.Context(), binary, "-test.v", "-test.timeout=2m", "-test.run="+c.test)
			cmd.Env = append(os.Environ(), "FLAW="+c.flaw)
			out, err := cmd.CombinedOutput()
			if (err != nil) != (c.flaw != "") || !strings.Contains(string(out), c.want) {
				t.Errorf("got %v, want %q in:\n%s", err, c.want, out)
			}
		})
	}
}
