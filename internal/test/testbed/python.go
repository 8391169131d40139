package testbed

import (
	"os/exec"
	"sync"
	"testing"
)

// Python returns an interpreter that has the packages of the tests. Debian installs them for its
// own, which need not be the first on PATH.
func Python(t testing.TB) string {
	t.Helper()
	path := findPython()
	if path == "" {
		t.Fatal("no python3 has NumPy, pandas, SciPy and mpi4py; scripts/test installs them")
	}
	return path
}

var findPython = sync.OnceValue(func() string {
	const probe = "import importlib.util as u; assert all(map(u.find_spec, ['numpy', 'pandas', 'scipy', 'mpi4py']))"
	for _, name := range []string{"python3", "/usr/bin/python3"} {
		if cmd := exec.Command(name, "-c", probe); cmd.Run() == nil {
			return cmd.Path
		}
	}
	return ""
})
