package testbed

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strconv"
	"sync"
	"testing"
)

// The folder and the environment as they were before any test changed them.
var (
	startDir, _ = os.Getwd()
	startEnv    = os.Environ()
)

var programs struct {
	sync.Mutex
	dir   string
	shell *cleanupShell
	built map[string]string
}

// Root returns the folder of the module's go.mod.
func Root(t testing.TB) string {
	t.Helper()
	for dir := startDir; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
	}
	t.Fatalf("no go.mod in or above %s: run tests from within the module", startDir)
	return ""
}

// Build builds a package, named from the module's root as in "./cmd/farmrun", once for each test binary,
// and returns the program's path. It builds without cgo, or with the race detector if FARMRUN_TEST_RACE=1.
func Build(t testing.TB, pkg string) string {
	t.Helper()
	programs.Lock()
	defer programs.Unlock()
	if program, ok := programs.built[pkg]; ok {
		return program
	}
	if programs.shell == nil {
		must(t, makeProgramFolder())
	}
	program := filepath.Join(programs.dir, strconv.Itoa(len(programs.built)), path.Base(pkg))
	race, cgo := "-race=false", "CGO_ENABLED=0"
	if os.Getenv("FARMRUN_TEST_RACE") == "1" {
		race, cgo = "-race", "CGO_ENABLED=1"
	}
	must(t, os.MkdirAll(filepath.Dir(program), 0o755))
	// Unlike go build, go run keeps the linked program in Go's cache, where the next test binary
	// finds it. With -exec it is copied instead of run.
	cmd := exec.Command("go", "run", race, "-buildvcs=false", "-exec", `sh -c 'cp "$0" "$PROGRAM"'`, pkg)
	cmd.Dir = Root(t)
	cmd.Env = append(append([]string{}, startEnv...), cgo, "PROGRAM="+program)
	must(t, run(cmd))
	programs.built[pkg] = program
	return program
}

func makeProgramFolder() (err error) {
	programs.dir, err = os.MkdirTemp("", "farmrun-programs-")
	if err != nil {
		return err
	}
	programs.shell, err = startCleanupShell(nil, "", `rm -rf "$1"`, programs.dir)
	if err != nil {
		return errors.Join(err, os.Remove(programs.dir))
	}
	programs.built = map[string]string{}
	return nil
}

func removePrograms() error {
	programs.Lock()
	defer programs.Unlock()
	shell := programs.shell
	if shell == nil {
		return nil
	}
	programs.shell, programs.built = nil, nil
	if err := shell.release(); err != nil {
		return fmt.Errorf("remove built programs: %w", err)
	}
	return nil
}
