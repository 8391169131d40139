package scaffold

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"golang.org/x/mod/modfile"
	"golang.org/x/mod/semver"

	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/file"
)

const (
	modulePath = "github.com/farmrun/farmrun"
	// downloadWait ends the wait on a cluster whose firewall drops packets.
	downloadWait = 30 * time.Second
)

// A build is what the running program knows of its origin.
type build struct {
	version   string
	installed bool     // by go install MODULE@VERSION
	sources   []string // where its source may be, the likeliest to match first
}

func thisBuild() build {
	b := build{version: event.Version()}
	if info, ok := debug.ReadBuildInfo(); ok {
		b.installed = info.Main.Sum != ""
	}
	if self, err := os.Executable(); err == nil {
		b.sources = append(b.sources, filepath.Join(filepath.Dir(file.Resolve(self)), "..", "share", "farmrun", "src"))
	}
	if _, here, _, ok := runtime.Caller(0); ok && filepath.IsAbs(here) { // it is not, after -trimpath
		b.sources = append(b.sources, filepath.Join(filepath.Dir(here), "..", "..", ".."))
	}
	return b
}

// A library is farmrun's module on this machine, as go mod download -json reports it. It has a
// version only if the go command can resolve that; otherwise a campaign points at its folder.
type library struct{ Dir, Version, Sum, GoModSum string }

// findLibrary asks the go command only for a version that it gave us, or as the last resort:
// the version of a checkout or a package may be published nowhere.
func findLibrary(ctx context.Context, source string, b build) (library, error) {
	if source != "" {
		if !isSource(source) {
			return library{}, fmt.Errorf("--source %s is not the source of %s; name the folder that holds its go.mod and go.sum", source, modulePath)
		}
		return library{Dir: file.Resolve(source)}, nil
	}
	var local library
	if i := slices.IndexFunc(b.sources, isSource); i >= 0 {
		local.Dir = b.sources[i]
	}
	if b.installed || local.Dir == "" {
		if lib, ok := download(ctx, b.version); ok {
			return lib, nil
		}
	}
	if local.Dir == "" {
		return local, fmt.Errorf("cannot find farmrun's Go source: it is not in %s, and go cannot download version %s. "+
			"Give a checkout with --source DIR, or make a campaign that needs no Go with --python or --command", strings.Join(b.sources, " or "), b.version)
	}
	return local, nil
}

func isSource(dir string) bool {
	text, _ := os.ReadFile(filepath.Join(dir, "go.mod"))
	_, err := os.Stat(filepath.Join(dir, "go.sum"))
	return err == nil && modfile.ModulePath(text) == modulePath
}

func download(ctx context.Context, version string) (lib library, ok bool) {
	version = "v" + strings.TrimPrefix(version, "v")
	if semver.Canonical(version) != version { // such as devel, or +dirty
		return lib, false
	}
	ctx, cancel := context.WithTimeout(ctx, downloadWait)
	defer cancel()
	cmd := exec.CommandContext(ctx, "go", "mod", "download", "-json", modulePath+"@"+version)
	cmd.Dir = "/" // outside the user's modules, whose go.sum it would change
	cmd.WaitDelay = time.Second
	out, err := cmd.Output()
	return lib, err == nil && json.Unmarshal(out, &lib) == nil && isSource(lib.Dir)
}

// moduleFiles returns a go.mod and a go.sum that need no go mod tidy: they take over all of the
// library's own requirements. Go downloads only those that a build uses.
func (lib library) moduleFiles() ([]newFile, error) {
	path := filepath.Join(lib.Dir, "go.mod")
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	theirs, err := modfile.Parse(path, text, nil)
	if err != nil {
		return nil, err
	}
	sums, err := os.ReadFile(filepath.Join(lib.Dir, "go.sum"))
	if err != nil {
		return nil, err
	}
	var mod strings.Builder
	mod.WriteString("module campaign\n\n")
	if theirs.Go != nil {
		fmt.Fprintf(&mod, "go %s\n\n", theirs.Go.Version)
	}
	if lib.Version != "" {
		fmt.Fprintf(&mod, "require %s %s\n\n", modulePath, lib.Version)
		sums = fmt.Appendf(sums, "%s %s %s\n%[1]s %[2]s/go.mod %[4]s\n", modulePath, lib.Version, lib.Sum, lib.GoModSum)
	} else {
		fmt.Fprintf(&mod, "require %s v0.0.0\n\n// If farmrun's source moves or is upgraded, correct this path and run go mod tidy.\nreplace %[1]s => %s\n\n",
			modulePath, modfile.AutoQuote(lib.Dir))
	}
	mod.WriteString("require (\n")
	for _, r := range theirs.Require {
		fmt.Fprintf(&mod, "\t%s %s // indirect\n", r.Mod.Path, r.Mod.Version)
	}
	mod.WriteString(")\n")
	return []newFile{{"go.mod", mod.String()}, {"go.sum", string(sums)}}, nil
}
