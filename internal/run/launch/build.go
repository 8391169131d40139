package launch

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"go/build"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/farmrun/farmrun/internal/campaign/fingerprint"
)

// Build gives the absolute path of the executable for a config's program: the program
// itself, or what go build makes of a package directory. The same source in the same place
// gives the same bytes, and a binary that was returned is never changed, as ranks may be running it.
func Build(ctx context.Context, program string) (binary string, err error) {
	return BuildOnce(ctx, program, "")
}

// BuildOnce is Build for the ranks of one launch, of which only one builds. With no launchID, each does.
func BuildOnce(ctx context.Context, program, launchID string) (binary string, err error) {
	program, err = filepath.Abs(program)
	if err != nil {
		return "", err
	}
	info, err := os.Stat(program)
	switch {
	case err != nil:
		return "", fmt.Errorf("program %s: %w; it must be a Go package directory or a built program", program, errors.Unwrap(err))
	case info.IsDir():
		return buildPackage(ctx, program, launchID)
	case strings.HasSuffix(program, ".go"):
		return "", fmt.Errorf("program %s is a Go file; name its directory instead", program)
	case info.Mode()&0o111 == 0:
		return "", fmt.Errorf("program %s is not executable; chmod +x it, or name a Go package directory", program)
	}
	return program, nil
}

func buildPackage(ctx context.Context, dir, launchID string) (string, error) {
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
	compile := func() (string, error) {
		return compileWithSources(ctx, dir, func() (string, error) { return compilePackage(ctx, dir, usesCgo, bin) })
	}
	if launchID == "" {
		return compile()
	}
	return bin.once(ctx, launchID, compile)
}

func compilePackage(ctx context.Context, dir string, usesCgo bool, bin *binaryCache) (string, error) {
	if bin.latest != "" {
		// go build leaves an output that is up to date alone, and unlinks any other before
		// it writes. Without the link the build is only slower.
		_ = os.Link(bin.latest, bin.draft)
	}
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

// binaryLifetime is how long a binary stays after the last run that started with it. It exceeds
// the time limits of batch jobs, since nothing tells whether another host is running one.
const binaryLifetime = 30 * 24 * time.Hour

// A binaryCache is the folder of a package's binaries, each named by its content. Nothing in it is
// rewritten, so builds need no lock.
type binaryCache struct {
	dir, name string
	draft     string // where this build writes, in a folder of its own
	latest    string // the binary used last, if any
}

// openBinaryCache prefers the package's own folder, which all hosts must see anyway.
func openBinaryCache(pkg string) (*binaryCache, error) {
	c := &binaryCache{dir: filepath.Join(pkg, ".farm", "bin"), name: filepath.Base(pkg)}
	if err := c.makeDraft(); err != nil {
		userCache, cacheErr := os.UserCacheDir()
		if cacheErr == nil {
			c.dir = filepath.Join(userCache, "farmrun", "bin", fmt.Sprintf("%.8x", sha256.Sum256([]byte(pkg))))
			cacheErr = c.makeDraft()
		}
		if cacheErr != nil {
			return nil, fmt.Errorf("there is no place to build %s; set XDG_CACHE_HOME to a folder that all hosts see:\n%w",
				pkg, errors.Join(err, cacheErr))
		}
	}
	c.scan()
	return c, nil
}

func (c *binaryCache) makeDraft() error {
	if err := os.MkdirAll(c.dir, 0o777); err != nil {
		return err
	}
	dir, err := os.MkdirTemp(c.dir, "draft-")
	c.draft = filepath.Join(dir, c.name)
	return err
}

// scan finds the latest binary, and removes old ones and what killed builds have left.
func (c *binaryCache) scan() {
	entries, _ := os.ReadDir(c.dir) // without the list the build is only slower
	var newest time.Time
	for _, entry := range entries {
		path := filepath.Join(c.dir, entry.Name())
		info, err := entry.Info()
		isRecord := filepath.Ext(path) == recordExtension
		switch {
		case err != nil || entry.Name() == ".gitignore" || strings.HasSuffix(path, fingerprint.Sources("")):
		case time.Since(info.ModTime()) > binaryLifetime, isRecord && time.Since(info.ModTime()) > buildWait:
			_, _ = os.Remove(fingerprint.Sources(path)), os.RemoveAll(path) // the next build tries again
		case !entry.IsDir() && !isRecord && info.ModTime().After(newest):
			c.latest, newest = path, info.ModTime()
		}
	}
}

// publish gives the draft its lasting name.
func (c *binaryCache) publish() (string, error) {
	f, err := os.Open(c.draft)
	if err != nil {
		return "", err
	}
	defer f.Close()
	draft, err := f.Stat()
	if err != nil {
		return "", err
	}
	if latest, err := os.Stat(c.latest); err == nil && os.SameFile(draft, latest) {
		return c.latest, nil // go build has renewed its time
	}
	digest := sha256.New()
	if _, err := io.Copy(digest, f); err != nil {
		return "", err
	}
	path := filepath.Join(c.dir, fmt.Sprintf("%s-%.8x", c.name, digest.Sum(nil)))
	// Unlike a rename, a link never replaces a file that is running on another host.
	if err := os.Link(c.draft, path); err != nil {
		if _, err := os.Stat(path); err != nil { // this file system has no links
			return path, os.Rename(c.draft, path)
		}
	}
	// Neither is worth failing a run for: the binary may be a colleague's.
	_ = os.Chtimes(path, time.Time{}, time.Now())
	_ = os.WriteFile(filepath.Join(c.dir, ".gitignore"), []byte("*\n"), 0o666)
	return path, nil
}

// close removes the draft. One that stays is removed by a later build.
func (c *binaryCache) close() { _ = os.RemoveAll(filepath.Dir(c.draft)) }
