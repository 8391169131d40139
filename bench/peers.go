package main

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"
)

// python is Debian's own, as any other on PATH does not see Debian's packages.
const python = "/usr/bin/python3"

// A peer is a program that farmrun is compared with.
type peer struct {
	name, debian string
	version      []string // a command whose output starts with name and the version
}

var (
	mpi4py      = peer{"mpi4py", "python3-mpi4py", []string{python, "-c", "import mpi4py; print('mpi4py', mpi4py.__version__)"}}
	psycopg2    = peer{"psycopg2", "python3-psycopg2", []string{python, "-c", "import psycopg2; print('psycopg2', psycopg2.__version__.split()[0])"}}
	scipy       = peer{"SciPy", "python3-scipy", []string{python, "-c", "import scipy; print('SciPy', scipy.__version__)"}}
	gnuParallel = peer{"GNU parallel", "parallel", []string{"parallel", "--version"}}
)

// findPeers notes the versions of the peers that the benchmarks need, or says what to install.
func (r *rig) findPeers(chosen []benchmark) error {
	var seen, missing []string
	for _, b := range chosen {
		for _, p := range b.needs {
			if slices.Contains(seen, p.name) {
				continue
			}
			seen = append(seen, p.name)
			if version := firstLine(p.version...); strings.HasPrefix(version, p.name) {
				r.versions = append(r.versions, version)
			} else {
				missing = append(missing, p.debian)
			}
		}
	}
	if len(missing) > 0 {
		return fmt.Errorf("peers are missing (Python's must be there for %s). Run this, then try again:\n\n    sudo apt-get install %s",
			python, strings.Join(missing, " "))
	}
	return nil
}

// firstLine returns the start of a command's output, or "" if it fails.
func firstLine(argv ...string) string {
	out, err := exec.Command(argv[0], argv[1:]...).Output()
	if err != nil {
		return ""
	}
	line, _, _ := strings.Cut(string(out), "\n")
	return line
}
