package testbed

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

// A Process is a live process, as /proc showed it. Zombies do not count as live.
type Process struct {
	PID, Parent int

	state   byte
	started string // tells it from a later process with the same id
}

func readProcess(pid int) (Process, bool) {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return Process{}, false
	}
	// The fields are counted from the end of the name, which may hold anything.
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	if len(fields) < 20 {
		return Process{}, false
	}
	parent, _ := strconv.Atoi(fields[1])
	p := Process{PID: pid, Parent: parent, state: fields[0][0], started: fields[19]}
	// A process shows as a zombie once its first thread has ended; the others may still hold its files.
	dead := (p.state == 'Z' || p.state == 'X') && (fields[17] == "0" || fields[17] == "1")
	return p, !dead
}

func processes() []Process {
	var all []Process
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			if p, ok := readProcess(pid); ok {
				all = append(all, p)
			}
		}
	}
	return all
}

func (p Process) list(file string) []string {
	data, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", p.PID, file))
	return strings.Split(strings.TrimSuffix(string(data), "\x00"), "\x00")
}

// Args returns the process's command line.
func (p Process) Args() []string { return p.list("cmdline") }

// Getenv returns a variable of the environment that the process started with.
func (p Process) Getenv(name string) string {
	for _, entry := range p.list("environ") {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value
		}
	}
	return ""
}

func (p Process) String() string { return fmt.Sprintf("%d %q", p.PID, p.Args()) }

// Alive reports whether the process still runs.
func (p Process) Alive() bool {
	now, ok := readProcess(p.PID)
	return ok && now.started == p.started
}

// Signal sends a signal, unless the process has ended.
func (p Process) Signal(signal syscall.Signal) {
	if p.Alive() {
		_ = syscall.Kill(p.PID, signal)
	}
}

// KillAll sends SIGKILL to the processes. It freezes them all first, so that none sees another die.
func KillAll(ps []Process) {
	for _, signal := range []syscall.Signal{syscall.SIGSTOP, syscall.SIGKILL} {
		for _, p := range ps {
			p.Signal(signal)
		}
	}
}

// Descendants returns the children of pid, their children, and so on, parents first.
func Descendants(pid int) []Process {
	children := map[int][]Process{}
	for _, p := range processes() {
		children[p.Parent] = append(children[p.Parent], p)
	}
	found := children[pid]
	for i := 0; i < len(found); i++ {
		found = append(found, children[found[i].PID]...)
		delete(children, found[i].PID)
	}
	return found
}

// A Marker is an entry for a command's environment. It finds all that the command started, orphans too.
type Marker string

// UniqueMarker returns a marker that no process carries yet.
func UniqueMarker() Marker { return Marker("FARMRUN_TEST_MARK_" + rand.Text() + "=1") }

// NewMarker is [UniqueMarker] for a test: whatever carries the marker when the test ends is killed.
func NewMarker(t testing.TB) Marker {
	m := UniqueMarker()
	cleanup(t, m.Kill)
	return m
}

// Env returns the entry to append to a command's environment.
func (m Marker) Env() string { return string(m) }

// Processes returns the live processes that carry the marker.
func (m Marker) Processes() []Process {
	return slices.DeleteFunc(processes(), func(p Process) bool { return !slices.Contains(p.list("environ"), m.Env()) })
}

// Kill sends SIGKILL to every process that carries the marker, and waits until none is left.
func (m Marker) Kill() error {
	// A dying process loses its environment before its locks and sockets, so each is followed by its id.
	var dying []Process
	return waitFor("marked processes exit", func() bool {
		found := m.Processes()
		KillAll(found)
		dying = append(slices.DeleteFunc(dying, func(p Process) bool { return !p.Alive() }), found...)
		return len(dying) == 0
	})
}

// AwaitNone waits until no process carries the marker, and fails the test by naming those that stay.
func (m Marker) AwaitNone(t testing.TB) {
	t.Helper()
	if err := waitFor("marked processes exit", func() bool { return len(m.Processes()) == 0 }); err != nil {
		t.Fatalf("%v; still running: %v", err, m.Processes())
	}
}
