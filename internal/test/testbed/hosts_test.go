package testbed

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

const printRankAndHost = `echo "${OMPI_COMM_WORLD_RANK:-$PMI_RANK} $(hostname)"`

func wantRanksOn(t *testing.T, cmd *exec.Cmd, hosts ...string) {
	t.Helper()
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	got := strings.Split(strings.TrimSpace(string(out)), "\n")
	slices.Sort(got)
	var want []string
	for rank, host := range hosts {
		want = append(want, fmt.Sprint(rank, " ", host))
	}
	if err != nil || !slices.Equal(got, want) {
		t.Fatalf("%s: %v\n got %q\nwant %q\n%s", cmd, err, got, want, &stderr)
	}
}

func TestEachMPILaunchesHereAndOverThreeHosts(t *testing.T) {
	LockMPI(t)
	here, err := os.Hostname()
	must(t, err)
	h := NewHosts(t, 3)
	for _, m := range MPIs(t) {
		t.Run(m.Name, func(t *testing.T) {
			LockMPI(t)
			ctx, cancel := context.WithTimeout(t.Context(), maxWait)
			defer cancel()
			wantRanksOn(t, m.Command(ctx, 2, "sh", "-c", printRankAndHost), here, here)
			wantRanksOn(t, h.Launch(ctx, m, 7, "sh", "-c", printRankAndHost), slices.Repeat(h.Names(), 3)[:7]...)
		})
	}
}

func TestMPILockOutlastsASubtestThatTakesItAgain(t *testing.T) {
	LockMPI(t)
	t.Run("again", func(t *testing.T) { LockMPI(t) })
	file, err := os.Open(mpiLockPath)
	must(t, err)
	defer file.Close()
	if err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); !errors.Is(err, syscall.EWOULDBLOCK) {
		t.Fatalf("taking the lock from outside: %v", err)
	}
}

func TestCommandOnAHostKeepsItsFolderAndArguments(t *testing.T) {
	h := NewHosts(t, 2)
	dir, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	cmd := h.Command(t.Context(), 1, "sh", "-c", `hostname; pwd -P; echo "$0"`, "it's $HOME")
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	if want := h.Names()[1] + "\n" + dir + "\nit's $HOME\n"; err != nil || string(out) != want {
		t.Fatalf("got %q, %v; want %q", out, err, want)
	}
}

func listen() error {
	listener, err := net.Listen("tcp", ":7000")
	fmt.Println("listening")
	for err == nil {
		_, err = listener.Accept()
	}
	return err
}

func call() error {
	timeout, err := time.ParseDuration(os.Args[2])
	if err == nil {
		_, err = net.DialTimeout("tcp", os.Args[1]+":7000", timeout)
	}
	return err
}

func TestCutSilencesOneLinkUntilMended(t *testing.T) {
	h := NewHosts(t, 3)
	startRole(t, h.Command(t.Context(), 2, os.Args[0]), "listener")
	callFrom := func(i int, timeout time.Duration) error {
		cmd := h.Command(t.Context(), i, os.Args[0], h.Names()[2], timeout.String())
		cmd.Env = append(os.Environ(), "TESTBED_ROLE=caller")
		return run(cmd)
	}
	must(t, callFrom(0, maxWait))
	h.Cut(0, 2)
	if err := callFrom(0, 300*time.Millisecond); err == nil || !strings.Contains(err.Error(), "timeout") {
		t.Fatalf("a call over the cut link: %v", err)
	}
	must(t, callFrom(1, maxWait))
	h.Mend(0, 2)
	must(t, callFrom(0, maxWait))
}
