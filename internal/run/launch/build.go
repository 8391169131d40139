package launch

import (
	"context"
	"errors"
	"fmt"
	"go/build"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// Build gives the absolute path of the executable for a config's program: the program
// itself, or what go build makes of a package directory. The same source in the same place
// gives the same bytes, and a binary that was returned is never changed, as ranks may be running it.
func Build(ctx context.Context, program string) (binary string, err error) {
	program, err = filepath.Abs(program)
	if err != nil {
		return "", err
	}
	info, err := os.Stat(program)
	switch {
	case err != nil:
		return "", fmt.Errorf("program %s: %w; it must be a Go package directory or a built program", program, errors.Unwrap(err))
	case info.IsDir():
		return buildPackage(ctx, program)
	case strings.HasSuffix(program, ".go"):
		return "", fmt.Errorf("program %s is a Go file; name its directory instead", program)
	case info.Mode()&0o111 == 0:
		return "", fmt.Errorf("program %s is not executable; chmod +x it, or name a Go package directory", program)
	}
	return program, nil
}

func buildPackage(ctx context.Context, dir string) (string, error) {
	usesCgo, err := checkPackage(dir)
	if err != nil {
		return "", err
	}
	if _, err := exec.LookPath("go"); err != nil {
		return "", fmt.Errorf("program %s is a Go package, but there is no go command to build it; "+
			"install Go (module load go, say), or build it elsewhere and name the binary in program", dir)
	}
	bin, err := openBinaryCache(dir)
	if err != nil {
		return "", err
	}
	defer bin.close()
	compile := func(env ...string) (string, error) {
		// A version-control stamp would give the same source different bytes. -trimpath would
		// compile every dependency again, which takes minutes.
		return goCommand(ctx, dir, env, "build", "-buildvcs=false", "-o", bin.draft, ".")
	}
	var withoutCgo []string
	if !usesCgo && os.Getenv("CGO_ENABLED") == "" {
		withoutCgo = []string{"CGO_ENABLED=0"}
	}
	out, err := compile(withoutCgo...)
	if err != nil && withoutCgo != nil && importsCgo(ctx, dir) {
		out, err = compile("CGO_ENABLED=1")
	}
	switch {
	case ctx.Err() != nil:
		return "", context.Cause(ctx)
	case err != nil && outsideModule(ctx, dir):
		return "", fmt.Errorf("program %s is in no Go module; run \"go mod init NAME && go mod tidy\" there", dir)
	case err != nil:
		return "", fmt.Errorf("program %s does not build (%w):\n%s", dir, err, out)
	}
	return bin.publish()
}

// checkPackage catches what go build would pass or explain badly. Other faults are left to it.
func checkPackage(dir string) (usesCgo bool, err error) {
	c := build.Default
	c.CgoEnabled = true
	pkg, err := c.ImportDir(dir, 0)
	if _, empty := errors.AsType[*build.NoGoError](err); empty && len(pkg.IgnoredGoFiles) == 0 {
		return false, fmt.Errorf("program %s holds no Go files; name the directory of your package main, or a built program", dir)
	}
	if err == nil && pkg.Name != "main" {
		return false, fmt.Errorf("program %s is package %s; name a package main whose main calls farm.Main", dir, pkg.Name)
	}
	return len(pkg.CgoFiles) > 0, nil
}

func outsideModule(ctx context.Context, dir string) bool {
	goMod, err := goCommand(ctx, dir, nil, "env", "GOMOD")
	return err == nil && goMod == os.DevNull
}

// importsCgo reports whether a dependency has C in it. The standard library and purego
// have some too, but do without.
func importsCgo(ctx context.Context, dir string) bool {
	out, err := goCommand(ctx, dir, []string{"CGO_ENABLED=1"},
		"list", "-e", "-deps", "-f", "{{if and .CgoFiles (not .Standard)}}cgo:{{.ImportPath}}{{end}}", ".")
	return err == nil && strings.Count(out, "cgo:") > strings.Count(out, "cgo:github.com/ebitengine/purego")
}

func goCommand(ctx context.Context, dir string, env []string, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, "go", args...)
	cmd.Dir = dir
	cmd.Env = append(cmd.Environ(), env...)
	cmd.WaitDelay = time.Second
	out, err := cmd.CombinedOutput()
	return strings.TrimSpace(string(out)), err
}
