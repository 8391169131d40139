package manual

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/farmrun/farmrun/internal/test/e2e"
	"github.com/farmrun/farmrun/internal/test/testbed"
)

// buildWheel runs scripts/package, into the campaign's folder. A repository of its own lets it
// pack the source as it is now, committed or not.
func buildWheel(t *testing.T, c *e2e.Campaign) (path string) {
	c.Exec("env", "GIT_DIR="+c.Path("git"), "GIT_WORK_TREE="+testbed.Root(t), "GIT_CONFIG_GLOBAL=/dev/null",
		"VERSION=v1.2.0-rc.1", "FORMATS=wheel", "TRIMPATH=0", "DIST="+c.Dir, "sh", "-ec", `cd "$GIT_WORK_TREE"
		git init -q; git add -A; git -c user.name=test -c user.email=test commit -qm source
		scripts/package linux/`+runtime.GOARCH).Expect(0)
	wheels, _ := filepath.Glob(c.Path("farmrun-1.2.0rc1-py3-none-manylinux*.whl"))
	if len(wheels) != 1 || !strings.Contains(c.Read("SHA256SUMS"), filepath.Base(wheels[0])) {
		t.Fatalf("the wheels are %q, and SHA256SUMS has:\n%s", wheels, c.Read("SHA256SUMS"))
	}
	return wheels[0]
}

func TestWheelServesAUserWithNoGo(t *testing.T) {
	c := e2e.New(t, "", "")
	c.Exec(testbed.Python(t), "-m", "venv", "--system-site-packages", "--without-pip", "venv").Expect(0) // the system's pip saves seconds
	c.Exec(c.Path("venv/bin/python3"), "-m", "pip", "install", "--no-index", buildWheel(t, c)).Expect(0)
	for _, name := range []string{"sh", "awk"} {
		path, err := exec.LookPath(name)
		if err == nil {
			err = os.Symlink(path, c.Path("venv/bin/"+name))
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	goEnv := c.Env
	c.Env = append(c.Env, "PATH="+c.Path("venv/bin"), "CONDA_PREFIX=", "MPI_HOME=", "I_MPI_ROOT=") // nor is an MPI found

	beforeGo, _ := split(t, "docs/quickstart.md", "## A campaign of Go tasks")
	follow(t, c, beforeGo)
	firstScreen, _ := split(t, "README.md", "## From this source")
	follow(t, c, firstScreen)
	follow(t, c, blocks(t, "docs/python.md"))
	runCommands(t, c, `$ farmrun --version
v1.2.0-rc.1
$ python3 -c 'import farmrun, os; print(os.listdir(farmrun.__path__[0]))'
py.typed`)

	// Once the user has Go, a new campaign finds every package in the source that came along.
	c.Env = goEnv
	c.Exec(c.Path("venv/bin/farmrun"), "init", "study").Expect(0)
	if dirs := c.Exec("go", "-C", "study", "list", "-deps", "-f", "{{.Dir}}").Expect(0).Stdout(); !strings.Contains(dirs, "/venv/share/farmrun/src/farm\n") {
		t.Errorf("the campaign builds from:\n%s", dirs)
	}
}

func TestWheelsVersionIsSpeltAsPythonDoes(t *testing.T) {
	c := e2e.New(t, "", "")
	for version, want := range map[string]string{
		"v1.2.0":                        "1.2.0",
		"v1.2.0-beta.2":                 "1.2.0b2",
		"v1.2.0-4-g1a2b3c4":             "1.2.0+4.g1a2b3c4",
		"v1.2.0-rc.1-4-g1a2b3c4-dirty":  "1.2.0rc1+4.g1a2b3c4.dirty",
		"v0.0.0-20250131120000-1a2b3c4": "0.0.0.dev0+20250131120000.1a2b3c4",
	} {
		if got := c.Exec(testbed.Python(t), filepath.Join(testbed.Root(t), "scripts", "wheel.py"), version).Expect(0).Stdout(); got != want+"\n" {
			t.Errorf("%s is %q, want %s", version, got, want)
		}
	}
}
