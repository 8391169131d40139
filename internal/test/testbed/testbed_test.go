package testbed

import (
	"bufio"
	"debug/buildinfo"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
)

// With TESTBED_ROLE set, the test binary plays a part in one of the tests.
func TestMain(m *testing.M) {
	roles := map[string]func() error{"owner": ownClusterAndHosts, "listener": listen, "caller": call}
	role, ok := roles[os.Getenv("TESTBED_ROLE")]
	if !ok {
		Main(m)
	} else if err := role(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func ownClusterAndHosts() error {
	c, err := StartCluster()
	if err != nil {
		return err
	}
	w, err := StartNetwork(2)
	if err != nil {
		return err
	}
	fmt.Println(c.dir, w.dir)
	_, err = io.Copy(io.Discard, os.Stdin)
	return errors.Join(err, c.Close(), w.Close())
}

// startRole starts cmd in a role that lasts until the test ends, and returns the first line it prints.
func startRole(t *testing.T, cmd *exec.Cmd, role string) string {
	t.Helper()
	cmd.Env = append(os.Environ(), "TESTBED_ROLE="+role)
	cmd.Stderr = os.Stderr
	_, err := cmd.StdinPipe()
	must(t, err)
	stdout, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	line, err := bufio.NewReader(stdout).ReadString('\n')
	must(t, err)
	return line
}

func TestNothingOutlivesAKilledTestBinary(t *testing.T) {
	owner := exec.Command(os.Args[0])
	dirs := strings.Fields(startRole(t, owner, "owner"))
	started := Descendants(owner.Process.Pid)
	if !slices.ContainsFunc(started, func(p Process) bool { return strings.HasSuffix(p.Args()[0], "/postgres") }) {
		t.Fatalf("no server among %v", started)
	}
	must(t, owner.Process.Kill())
	Eventually(t, "its processes end", func() bool { return !slices.ContainsFunc(started, Process.Alive) })
	for _, dir := range dirs {
		if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%s is left: %v", dir, err)
		}
	}
}

func TestMarkerKillsItsOrphansAndNoOthers(t *testing.T) {
	mine, other := NewMarker(t), NewMarker(t)
	for _, m := range []Marker{mine, other} {
		cmd := exec.Command("sh", "-c", "sleep 600 & sleep 600 &")
		cmd.Env = append(os.Environ(), m.Env(), "COLOUR=red=ish")
		must(t, cmd.Run())
		Eventually(t, "two orphans sleep", func() bool {
			ps := m.Processes()
			return len(ps) == 2 && ps[0].Args()[0] == "sleep" && ps[1].Args()[0] == "sleep"
		})
	}
	doomed := mine.Processes()
	Eventually(t, "the environment can be read", func() bool { return doomed[0].Getenv("COLOUR") == "red=ish" })
	must(t, mine.Kill())
	mine.AwaitNone(t)
	if slices.ContainsFunc(doomed, Process.Alive) || len(other.Processes()) != 2 {
		t.Errorf("after Kill: mine were %v, the others are %v", doomed, other.Processes())
	}
}

func TestBuildIsDoneOnceAndWithoutCgo(t *testing.T) {
	t.Setenv("FARMRUN_TEST_RACE", "")
	t.Chdir(t.TempDir())
	const pkg = "./internal/test/testbed/testdata/empty"
	program := Build(t, pkg)
	must(t, run(exec.Command(program)))
	info, err := buildinfo.ReadFile(program)
	must(t, err)
	if !slices.Contains(info.Settings, debug.BuildSetting{Key: "CGO_ENABLED", Value: "0"}) {
		t.Errorf("built with %v", info.Settings)
	}
	if again := Build(t, pkg); again != program {
		t.Errorf("built again, as %s", again)
	}
}
