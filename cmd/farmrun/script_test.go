package main

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/farmrun/farmrun/internal/test/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

func TestUsage(t *testing.T) {
	testscript.Run(t, scripts(t, "testdata/usage", func() string { return "" }))
}

// TestStored runs each script once for each store.
func TestStored(t *testing.T) {
	t.Run("sqlite", func(t *testing.T) {
		testscript.Run(t, scripts(t, "testdata/stored", func() string { return "" }))
	})
	t.Run("postgres", func(t *testing.T) {
		testscript.Run(t, scripts(t, "testdata/stored", func() string { return testbed.Database(t) }))
	})
}

// scripts have the built farmrun on their PATH, in $BIN, and two more commands:
//
//	exits CODE PROGRAM ARG...  runs a program, and checks its exit code
//	run CODE ARG...            the same for farmrun ARG... --json, on two local workers
func scripts(t *testing.T, dir string, store func() string) testscript.Params {
	bin := filepath.Dir(testbed.Build(t, "./cmd/farmrun"))
	return testscript.Params{
		Dir: dir, RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			env.Setenv("BIN", bin)
			env.Setenv("PATH", bin+string(os.PathListSeparator)+env.Getenv("PATH"))
			env.Setenv("FARM_STORE", store())
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": exits,
			"run": func(ts *testscript.TestScript, neg bool, args []string) {
				exits(ts, neg, append([]string{args[0], "farmrun", "--launcher", "local", "-np", "3", "--json"}, args[1:]...))
			},
		},
	}
}

func exits(ts *testscript.TestScript, neg bool, args []string) {
	if neg || len(args) < 2 {
		ts.Fatalf("usage: exits CODE PROGRAM ARG...")
	}
	code := 0
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		code = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(code) != args[0] {
		ts.Fatalf("exit code %d, want %s", code, args[0])
	}
}
