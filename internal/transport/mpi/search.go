package mpi

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ebitengine/purego"
)

// LibraryVariable names the library to load, in place of the search.
const LibraryVariable = "FARM_MPI_LIBRARY"

// Family is a group of MPIs whose launchers and libraries work with each other. The empty
// Family stands for any.
type Family string

// The families.
const (
	OpenMPI Family = "Open MPI"
	MPICH   Family = "MPICH" // with Intel MPI, MVAPICH and Cray MPICH
)

// mvapichLibrary is that of MVAPICH 4, which has MPICH's ABI but not its version.
const mvapichLibrary = "libmpi.so.0"

// libraryNames lists a family's libraries by their versioned names, which tell the ABI.
// The standard ABI comes last, since its name does not tell which launcher it belongs to.
// A name may be a pattern: Cray has a library for each compiler and its version.
func libraryNames(family Family) []string {
	var names []string
	if family != MPICH {
		names = append(names, "libmpi.so.40")
	}
	if family != OpenMPI {
		names = append(names, "libmpi.so.12", "libmpich.so.12", mvapichLibrary, "libmpi_cray.so.12",
			"libmpi_gnu*.so.12", "libmpi_intel*.so.12", "libmpi_nvidia*.so.12", "libmpi_aocc*.so.12", "libmpi_amd*.so.12")
	}
	names = append(names, "libmpi_abi.so.1")
	if runtime.GOOS == "darwin" {
		for i, name := range names {
			names[i] = strings.Replace(name, ".so", "", 1) + ".dylib"
		}
	}
	return names
}

// loaderNames leaves the patterns out of libraryNames, since the loader takes none.
func loaderNames(family Family) []string {
	return slices.DeleteFunc(libraryNames(family), func(name string) bool { return strings.Contains(name, "*") })
}

// load returns the library that the process holds already, else the user's choice, else
// the first that the search finds.
func load() (*library, error) {
	if handle, ok := loaded(); ok {
		lib, err := bind(handle)
		if err != nil {
			return nil, fmt.Errorf("cannot use the MPI library that this program holds: %w", err)
		}
		return lib, nil
	}
	if name := os.Getenv(LibraryVariable); name != "" {
		lib, err := loadFile(name)
		if err != nil {
			return nil, fmt.Errorf("%s=%s: %w; name an MPI's libmpi, or unset it", LibraryVariable, name, err)
		}
		return lib, nil
	}
	_, by := launched()
	family := map[launcherKind]Family{byOpenMPI: OpenMPI, byHydra: MPICH}[by] // any, under other launchers
	if path := search(family, launcherProgram()); path != "" {
		// Another MPI's library would not match the launcher, so there is no second try.
		lib, err := loadFile(path)
		if err != nil {
			return nil, fmt.Errorf("cannot load %s: %w; load its MPI module, or set %s", path, err, LibraryVariable)
		}
		return lib, nil
	}
	var failures []error
	for _, name := range loaderNames(family) { // the loader's cache knows further places
		lib, err := loadFile(name)
		if err == nil {
			return lib, nil
		}
		failures = append(failures, err)
	}
	return nil, fmt.Errorf("found no MPI library; load your MPI module on every host, or set %s to its libmpi:\n%w",
		LibraryVariable, errors.Join(failures...))
}

// loadFile loads a library for good: MPIs leave threads and exit handlers behind, so none can
// be unloaded. RTLD_GLOBAL lets Open MPI's plug-ins see it.
func loadFile(name string) (*library, error) {
	handle, err := purego.Dlopen(name, purego.RTLD_NOW|purego.RTLD_GLOBAL)
	if err != nil {
		return nil, err
	}
	return bind(handle)
}

func launcherProgram() string {
	_, exe := launcherProcess()
	return exe
}

// launcherProcess finds the launcher or its daemon among this process's ancestors, and gives its
// folder in /proc. There may be shells or wrappers in between.
func launcherProcess() (folder, program string) {
	known := []string{"orterun", "orted", "prte", "prted", "prterun", "mpirun", "mpiexec", "hydra_pmi_proxy"}
	for proc := range ancestors {
		if exe, err := os.Readlink(proc + "/exe"); err == nil && slices.Contains(known, filepath.Base(exe)) {
			return proc, exe
		}
	}
	return "", ""
}

// ancestors yields the folders in /proc of this process's nearest ancestors, the parent first.
func ancestors(yield func(string) bool) {
	for pid, depth := os.Getppid(), 0; pid > 1 && depth < 16; depth++ {
		proc := "/proc/" + strconv.Itoa(pid)
		if !yield(proc) {
			return
		}
		status, _ := os.ReadFile(proc + "/status") // on failure, pid becomes 0
		_, rest, _ := strings.Cut(string(status), "\nPPid:")
		parent, _, _ := strings.Cut(rest, "\n")
		pid, _ = strconv.Atoi(strings.TrimSpace(parent))
	}
}

// LibraryBeside gives the library of the installation that a launcher belongs to, or "".
func LibraryBeside(launcher string, family Family) string {
	return firstIn(libraryNames(family), installationDirs(launcher)...)
}

// DefaultLibrary gives the library that a rank would load under srun, or "".
func DefaultLibrary() string { return search("", "") }

// FamilyOf tells a library's family from its file's name, or gives "" where that cannot.
func FamilyOf(library string) Family {
	if target, err := filepath.EvalSymlinks(library); err == nil {
		library = target
	}
	switch name := filepath.Base(library); {
	case strings.Contains(name, ".so.40"), strings.HasSuffix(name, ".40.dylib"):
		return OpenMPI
	case strings.Contains(name, ".so.12"), strings.HasSuffix(name, ".12.dylib"), strings.HasPrefix(name, mvapichLibrary):
		return MPICH
	}
	return ""
}

// search looks for a library file, from the surest sign to the weakest, or gives "".
func search(family Family, launcher string) string {
	names := libraryNames(family)
	var dirs []string
	if family == OpenMPI {
		dirs = append(dirs, os.Getenv("OMPI_LIBDIR_LOC"))
	}
	if path := firstIn(names, append(dirs, installationDirs(launcher)...)...); path != "" {
		return path
	}
	// A module may set only the loader's path, while the system's MPI stays on PATH.
	dirs = filepath.SplitList(os.Getenv("LD_LIBRARY_PATH") + ":" + os.Getenv("CRAY_LD_LIBRARY_PATH"))
	if cray := os.Getenv("CRAY_MPICH_DIR"); cray != "" {
		dirs = append(dirs, filepath.Join(cray, "lib"))
	}
	if mpicc, err := exec.LookPath("mpicc"); err == nil {
		own := installationDirs(mpicc)
		if strings.HasPrefix(mpicc, "/usr/bin/") {
			own = slices.Concat(dirs, own)
		}
		// Debian's MPIs share one folder, and only the name behind mpicc tells which was chosen.
		if target, _ := filepath.EvalSymlinks(mpicc); family == "" && strings.HasSuffix(target, ".mpich") {
			family = MPICH
		}
		if path := firstIn(libraryNames(family), own...); path != "" {
			return path
		}
		dirs = append(linkDirs(mpicc), dirs...)
	}
	if mpirun, err := exec.LookPath("mpirun"); err == nil {
		dirs = append(dirs, installationDirs(mpirun)...)
	}
	return firstIn(names, append(dirs, prefixDirs("/usr")...)...)
}

// installationDirs lists the library folders of the installation that holds a program.
func installationDirs(program string) []string {
	target, err := filepath.EvalSymlinks(program)
	if err != nil || program == "" {
		return nil
	}
	return prefixDirs(filepath.Dir(filepath.Dir(target)))
}

func prefixDirs(prefix string) []string {
	multiarch := "x86_64-linux-gnu"
	if runtime.GOARCH == "arm64" {
		multiarch = "aarch64-linux-gnu"
	}
	var dirs []string
	for _, dir := range []string{"lib", "lib64", "lib/release", "lib/" + multiarch} {
		dirs = append(dirs, filepath.Join(prefix, dir))
	}
	return dirs
}

// linkDirs asks a compiler wrapper where its libraries are.
func linkDirs(mpicc string) []string {
	out, _ := Query(context.Background(), nil, mpicc, "-show") // a wrapper that fails names no folder
	var dirs []string
	for word := range strings.FieldsSeq(out) {
		if dir, ok := strings.CutPrefix(word, "-L"); ok {
			dirs = append(dirs, strings.Trim(dir, `"'`))
		}
	}
	return dirs
}

func firstIn(names []string, dirs ...string) string {
	for _, dir := range dirs {
		for _, name := range names {
			found, _ := fs.Glob(os.DirFS(dir), name) // the patterns are valid, and "" has no files
			if len(found) > 0 {
				return filepath.Join(dir, found[0])
			}
		}
	}
	return ""
}

// Query asks a program of the installation a question that must not hold up the launch for long.
func Query(ctx context.Context, env []string, program string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env = append(cmd.Environ(), env...)
	cmd.WaitDelay = time.Second
	out, err := cmd.Output()
	return strings.TrimSpace(string(out)), err
}
