package launch

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/farmrun/farmrun/internal/transport/mpi"
)

func module(t *testing.T, source string) string {
	dir := filepath.Join(t.TempDir(), "my program")
	write(t, dir, "go.mod", "module example.com/p\n")
	write(t, dir, "main.go", source)
	return dir
}

func printing(word string) string { return `package main; func main() { print("` + word + `") }` }

// built builds dir and checks what the binary prints.
func built(t *testing.T, dir, want string) string {
	t.Helper()
	binary, err := Build(t.Context(), dir)
	if err != nil {
		t.Error(err)
	} else if out, err := exec.Command(binary).CombinedOutput(); string(out) != want {
		t.Errorf("%s printed %q, %v; want %q", binary, out, err, want)
	}
	return binary
}

func TestRebuildLeavesTheRunningBinaryAlone(t *testing.T) {
	dir := module(t, printing("old"))
	old := built(t, dir, "old")
	if again := built(t, dir, "old"); again != old {
		t.Errorf("unchanged source gave %s, then %s", old, again)
	}
	write(t, dir, "main.go", printing("new"))
	var builds sync.WaitGroup
	for range 3 {
		builds.Go(func() { built(t, dir, "new") })
	}
	builds.Wait()
	built(t, old, "old")

	if err := os.Chtimes(old, time.Time{}, time.Now().Add(-binaryLifetime-time.Hour)); err != nil {
		t.Fatal(err)
	}
	current := built(t, dir, "new")
	if left, _ := filepath.Glob(filepath.Join(dir, ".farm", "bin", "[^.]*")); !slices.Equal(left, []string{current, current + ".sources"}) {
		t.Errorf("the cache holds %q", left)
	}
}

func TestUnwritablePackageBuildsIntoTheCache(t *testing.T) {
	goCache, err := mpi.Query(t.Context(), nil, "go", "env", "GOCACHE")
	if err != nil {
		t.Fatal(err)
	}
	dir, cache := module(t, printing("hi")), t.TempDir()
	write(t, dir, ".farm", "a file in the way stops root too")
	t.Setenv("GOCACHE", goCache)
	t.Setenv("XDG_CACHE_HOME", cache)
	if binary := built(t, dir, "hi"); !strings.HasPrefix(binary, cache) {
		t.Errorf("built %s", binary)
	}
}

func TestCgoIsUsedOnlyWhereNeeded(t *testing.T) {
	t.Setenv("CGO_ENABLED", "")
	dir := module(t, "package main; var mode = `pure`; func main() { print(mode) }")
	write(t, dir, "cgo.go", "//go:build cgo\n\npackage main; func init() { mode = `cgo` }")
	built(t, dir, "pure")
	write(t, dir, "c/c.go", "package c\n// int one() { return 1; }\nimport \"C\"\nfunc One() int { return int(C.one()) }")
	write(t, dir, "use.go", `package main; import "example.com/p/c"; var _ = c.One()`)
	built(t, dir, "cgo")
}

func TestBuildExplainsWhatIsWrong(t *testing.T) {
	plain := write(t, t.TempDir(), "data", "")
	if err := os.Chmod(plain, 0o644); err != nil {
		t.Fatal(err)
	}
	loose := write(t, t.TempDir(), "main.go", printing("hi"))
	for program, want := range map[string]string{
		"/no/such/program":       "no such file",
		plain:                    "not executable",
		filepath.Dir(plain):      "no Go files",
		loose:                    "name its directory",
		filepath.Dir(loose):      "go mod init",
		module(t, "package lib"): "is package lib",
		module(t, "package main\nfunc main() { missing() }"): "main.go:2:15: undefined: missing",
	} {
		_, err := Build(t.Context(), program)
		wantError(t, err, want)
	}
	t.Setenv("PATH", t.TempDir())
	_, err := Build(t.Context(), module(t, printing("hi")))
	wantError(t, err, "install Go")
}

func TestRanksOfOneLaunchShareABuildAndItsError(t *testing.T) {
	t.Setenv(recordVariable, "")
	dir := module(t, "package main\nfunc main() { missing() }")
	_, err := BuildOnce(t.Context(), dir, "first")
	wantError(t, err, "undefined: missing")
	write(t, dir, "main.go", printing("mended"))
	_, err = BuildOnce(t.Context(), dir, "first")
	wantError(t, err, "undefined: missing")

	early, err := BuildOnce(t.Context(), dir, "second")
	if err != nil {
		t.Fatal(err)
	}
	write(t, dir, "main.go", printing("edited"))
	if late, err := BuildOnce(t.Context(), dir, "second"); late != early {
		t.Errorf("one rank got %s, and a later one %s, %v", early, late, err)
	}
	built(t, early, "mended")
	TakeBuildRecord()()
	next, err := BuildOnce(t.Context(), dir, "second")
	if err != nil {
		t.Fatal(err)
	}
	built(t, next, "edited")
}
