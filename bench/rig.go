package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5"
	"mvdan.cc/sh/v3/syntax"

	"github.com/farmrun/farmrun/internal/run/launch"
	"github.com/farmrun/farmrun/internal/test/testbed"
)

const module = "github.com/farmrun/farmrun"

// A rig is what all benchmarks share: the built programs, the server, and the table so far.
type rig struct {
	options
	ctx      context.Context
	dir      string // holds bin/ and the configs; every command runs here
	launcher *launch.Launcher
	cluster  *testbed.Cluster
	admin    *pgx.Conn

	large    *campaign // made by the first benchmark that needs it
	versions []string
	rows     []row
}

func (r *rig) open(chosen []benchmark) (err error) {
	if runtime.GOOS != "linux" {
		return errors.New("the benchmarks read /proc, and so need Linux")
	}
	dropSettings()
	if err := r.findPeers(chosen); err != nil {
		return err
	}
	r.launcher, err = findLauncher(r.mpi)
	if err != nil {
		return err
	}
	if err := r.build(); err != nil {
		return err
	}
	r.cluster, err = testbed.StartCluster(testbed.Durable())
	if err != nil {
		return err
	}
	r.admin, err = pgx.Connect(r.ctx, r.cluster.URL())
	return err
}

// dropSettings keeps the caller's environment from changing farmrun's defaults.
func dropSettings() {
	for _, entry := range os.Environ() {
		name, _, _ := strings.Cut(entry, "=")
		if strings.HasPrefix(name, "FARM_") || strings.HasPrefix(name, "PG") || name == "FARMRUN_TIME_SCALE" {
			_ = os.Unsetenv(name) // fails only for a name that cannot have been set
		}
	}
}

// findLauncher finds the first MPI whose name starts with prefix.
func findLauncher(prefix string) (*launch.Launcher, error) {
	mpis, err := testbed.FindMPIs()
	if err != nil {
		return nil, err
	}
	var names []string
	for _, m := range mpis {
		if strings.HasPrefix(m.Name, prefix) {
			return launch.Find(m.Launcher)
		}
		names = append(names, m.Name)
	}
	return nil, fmt.Errorf("there is no MPI %q, only %v; FARMRUN_TEST_LAUNCHERS adds others", prefix, names)
}

// The folders of the built programs, in the rig's.
const (
	ownBuild    = "bin"
	besideBuild = "beside"
)

func (r *rig) makeDir() (err error) {
	if r.keep == "" {
		r.dir, err = os.MkdirTemp("", "farmrun-bench-")
		return err
	}
	r.dir, err = filepath.Abs(r.keep)
	if err != nil {
		return err
	}
	return os.MkdirAll(r.dir, 0o755)
}

func (r *rig) build() error {
	err := r.makeDir()
	if err != nil {
		return err
	}
	for name, text := range map[string]string{"futures.py": futuresScript, "functions.py": functionsScript, "fits.py": fitsScript} {
		if err := os.WriteFile(r.path(name), []byte(text), 0o644); err != nil {
			return err
		}
	}
	err = r.goBuild(".", ownBuild, module+"/cmd/farmrun", module+"/bench/tasks", module+"/bench/walks", module+"/bench/driver", module+"/bench/bare")
	if err != nil || r.beside == "" {
		return err
	}
	return r.buildBeside()
}

// buildBeside builds the other checkout's farmrun, and our task program against its library.
// An overlay puts our source in the place of its own, so that nothing is written there.
func (r *rig) buildBeside() error {
	checkout, err := filepath.Abs(r.beside)
	if err != nil {
		return err
	}
	ours := filepath.Join(firstLine("go", "list", "-f", "{{.Dir}}", module+"/bench/tasks"), "main.go")
	overlay, err := json.Marshal(map[string]any{"Replace": map[string]string{"bench/tasks/main.go": ours}})
	if err != nil {
		return err
	}
	err = os.WriteFile(r.path("overlay.json"), overlay, 0o644)
	if err != nil {
		return err
	}
	return r.goBuild(checkout, besideBuild, "-overlay", r.path("overlay.json"), "./cmd/farmrun", "./bench/tasks")
}

func (r *rig) goBuild(checkout, build string, args ...string) error {
	cmd := exec.CommandContext(r.ctx, "go", append([]string{"build", "-C", checkout, "-o", r.path(build) + "/"}, args...)...)
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	out, err := cmd.CombinedOutput()
	if err != nil {
		return fmt.Errorf("cannot build the programs in %s: %w\n%s", checkout, err, out)
	}
	return nil
}

func (r *rig) close() {
	var err error
	if r.cluster != nil {
		err = r.cluster.Close()
	}
	if r.keep == "" {
		err = errors.Join(err, os.RemoveAll(r.dir))
	} else if r.cluster != nil {
		fmt.Fprintf(os.Stderr, "The commands ran in %s. Their server is gone: give --store one of your own.\n", r.dir)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench: cleaning up:", err)
	}
}

func (r *rig) path(name string) string { return filepath.Join(r.dir, name) }

// size returns a count or a duration, cut under -quick.
func size[N ~int | ~int64](r *rig, full N) N {
	if r.quick {
		return max(1, full/25)
	}
	return full
}

// A call is one command to run and time.
type call struct {
	argv, env []string
	exit      int // the code that it must end with
	orExit    int // another that it may, if not 0
	// watch runs beside the command, and must return soon after its context ends.
	watch func(ctx context.Context, pid int)
}

// A timing is what a call printed, and when it ran.
type timing struct {
	stdout string
	began  time.Time
	wall   float64 // seconds from launch to exit
	cpu    float64 // seconds, with those of every process that was waited for
}

// lastLine returns the line of stdout in which programs give their figures.
func (t timing) lastLine() string {
	out := strings.TrimSpace(t.stdout)
	return out[strings.LastIndexByte(out, '\n')+1:]
}

func (t timing) number() (float64, error) { return strconv.ParseFloat(t.lastLine(), 64) }

// run checkpoints first, so that no command pays for what the last one wrote.
func (r *rig) run(c call) (timing, error) {
	if _, err := r.admin.Exec(r.ctx, "CHECKPOINT"); err != nil {
		return timing{}, err
	}
	return r.start(c)
}

// start is run for commands that run side by side.
func (r *rig) start(c call) (timing, error) {
	if r.keep != "" {
		fmt.Fprintln(os.Stderr, "$", c)
	}
	ctx, cancel := context.WithTimeout(r.ctx, 3*time.Minute)
	defer cancel()
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, c.argv[0], c.argv[1:]...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = r.dir, append(os.Environ(), c.env...), &stdout, &stderr
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(syscall.SIGTERM) }, 20*time.Second
	began := time.Now()
	if err := cmd.Start(); err != nil {
		return timing{}, err
	}
	watched := make(chan struct{})
	go func() {
		defer close(watched)
		if c.watch != nil {
			c.watch(ctx, cmd.Process.Pid)
		}
	}()
	_ = cmd.Wait() // the exit code tells
	cpu := cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
	t := timing{stdout.String(), began, time.Since(began).Seconds(), cpu.Seconds()}
	err := ctx.Err()
	cancel()
	<-watched
	if code := cmd.ProcessState.ExitCode(); err == nil && code != c.exit && code != cmp.Or(c.orExit, c.exit) {
		err = fmt.Errorf("%s, where exit status %d was due", cmd.ProcessState, c.exit)
	}
	if err != nil {
		return t, fmt.Errorf("%s: %w\n%s", c, err, stderr.Bytes()[max(0, stderr.Len()-4000):])
	}
	return t, nil
}

// String writes the call as a shell line.
func (c call) String() string {
	words := slices.Clone(c.argv)
	if len(c.env) > 0 {
		words = slices.Concat([]string{"env"}, c.env, words)
	}
	for i, word := range words {
		if quoted, err := syntax.Quote(word, syntax.LangBash); err == nil {
			words[i] = quoted
		}
	}
	return strings.Join(words, " ")
}

// ranks starts a peer or a floor with the very flags that farmrun gives the launcher.
func ranks(l *launch.Launcher, np int, argv ...string) call {
	argv, env := l.Command(np, nil, argv)
	return call{argv: argv, env: env}
}

// bare returns the call of one of the floors in bench/bare.
func (r *rig) bare(np int, floor string, numbers ...int) call {
	argv := []string{r.path("bin/bare"), floor}
	for _, n := range numbers {
		argv = append(argv, strconv.Itoa(n))
	}
	return ranks(r.launcher, np, argv...)
}

// reported returns a measurement that takes the seconds which the call prints.
func (r *rig) reported(c call) func() (float64, error) {
	return func() (float64, error) {
		t, err := r.run(c)
		if err != nil {
			return 0, err
		}
		return t.number()
	}
}

// wall returns a measurement of a call from its launch to its exit.
func (r *rig) wall(c call) func() (float64, error) {
	return func() (float64, error) {
		t, err := r.run(c)
		return t.wall, err
	}
}
