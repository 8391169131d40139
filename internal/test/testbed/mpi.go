package testbed

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// An MPI is one installation, with what it takes to keep its jobs on this machine.
type MPI struct {
	Name     string   // unique, and fit for a subtest: openmpi4, mpich4
	Launcher string   // the path of mpirun or mpiexec
	Flags    []string // for the launcher
	Env      []string // to add to the environment
	OpenMPI  bool     // if not, MPICH
	Major    int      // its major version
}

// MPIs returns Debian's Open MPI and MPICH, and the launchers in FARMRUN_TEST_LAUNCHERS, a list like PATH.
func MPIs(t testing.TB) []MPI {
	t.Helper()
	mpis, err := FindMPIs()
	must(t, err)
	return mpis
}

// FindMPIs is [MPIs] outside a test.
func FindMPIs() ([]MPI, error) {
	mpis, err := installedMPIs()
	return slices.Clone(mpis), err
}

var installedMPIs = sync.OnceValues(func() ([]MPI, error) {
	var mpis []MPI
	seen := map[string]int{}
	extra := filepath.SplitList(os.Getenv("FARMRUN_TEST_LAUNCHERS"))
	for _, launcher := range append([]string{"mpirun.openmpi", "mpiexec.mpich"}, extra...) {
		m, err := identify(launcher)
		if err != nil {
			return nil, fmt.Errorf("%w; tests need the packages openmpi-bin and mpich, and each launcher in FARMRUN_TEST_LAUNCHERS", err)
		}
		seen[m.Name]++
		if seen[m.Name] > 1 {
			m.Name += "-" + strconv.Itoa(seen[m.Name])
		}
		mpis = append(mpis, m)
	}
	return mpis, nil
})

var launcherVersion = regexp.MustCompile(`(?s)(Open MPI|OpenRTE|HYDRA).*?(\d+)\.\d`)

func identify(launcher string) (MPI, error) {
	path, err := exec.LookPath(launcher)
	if err != nil {
		return MPI{}, err
	}
	out, _ := exec.Command(path, "--version").CombinedOutput()
	match := launcherVersion.FindStringSubmatch(string(out))
	if match == nil {
		return MPI{}, fmt.Errorf("%s is neither Open MPI nor MPICH: its version is %q", path, out)
	}
	m := MPI{Name: "openmpi" + match[2], Launcher: path, OpenMPI: match[1] != "HYDRA"}
	m.Major, _ = strconv.Atoi(match[2])
	switch {
	case !m.OpenMPI:
		m.Name, m.Env = "mpich"+match[2], []string{"UCX_TLS=self,sm"}
	case m.Major < 5:
		m.Flags = openMPIFlags("btl", "self,vader", "oob_tcp_if_include", "lo")
	default:
		m.Flags = openMPIFlags("pml", "ob1", "btl", "self,sm")
	}
	return m, nil
}

// openMPIFlags takes pairs of an MCA parameter and its value. Callers may append to what it returns.
func openMPIFlags(mca ...string) []string {
	flags := []string{"--allow-run-as-root", "--oversubscribe"}
	for pair := range slices.Chunk(mca, 2) {
		flags = append(flags, "--mca", pair[0], pair[1])
	}
	return slices.Clip(flags)
}

// Command returns the command that launches np ranks of argv on this machine. When ctx ends the launcher
// gets SIGTERM, so that it takes its ranks with it.
func (m MPI) Command(ctx context.Context, np int, argv ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, m.Launcher, slices.Concat(m.Flags, []string{"-np", strconv.Itoa(np)}, argv)...)
	cmd.Env = append(os.Environ(), m.Env...)
	cancelWithSIGTERM(cmd)
	return cmd
}

func cancelWithSIGTERM(cmd *exec.Cmd) {
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = 10 * time.Second
}

// mpiLockPath ignores TMPDIR, because what it guards is the machine's cores.
const mpiLockPath = "/tmp/farmrun-test-mpi.lock"

var mpiHolder struct {
	sync.Mutex
	test string
}

// LockMPI waits until no other test on this machine runs an MPI job, and keeps it so until the test ends.
// It returns at once in a test that holds the lock, and in that test's subtests.
func LockMPI(t testing.TB) {
	t.Helper()
	mpiHolder.Lock()
	held := mpiHolder.test != "" && strings.HasPrefix(t.Name()+"/", mpiHolder.test+"/")
	mpiHolder.Unlock()
	if held {
		return
	}
	// Linux refuses O_CREAT on another user's file in /tmp.
	file, err := os.Open(mpiLockPath)
	if errors.Is(err, fs.ErrNotExist) {
		file, err = os.OpenFile(mpiLockPath, os.O_RDONLY|os.O_CREATE, 0o644)
	}
	must(t, err)
	cleanup(t, file.Close)
	for err = syscall.EINTR; errors.Is(err, syscall.EINTR); {
		err = syscall.Flock(int(file.Fd()), syscall.LOCK_EX)
	}
	must(t, err)
	setMPIHolder(t.Name())
	t.Cleanup(func() { setMPIHolder("") })
}

func setMPIHolder(test string) {
	mpiHolder.Lock()
	defer mpiHolder.Unlock()
	mpiHolder.test = test
}
