package child

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"strconv"
	"syscall"

	"github.com/farmrun/farmrun/internal/file"
)

// Attributes make a program lead a session, not only a group: timeout and mpirun put their children in
// groups of their own, and a command with no terminal cannot hang on a password prompt.
func Attributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL}
}

// A Family is the processes that a command has started: those in its session, and in the
// sessions of their children and of whoever has its pipes for stdout or stderr.
type Family struct {
	leader   int
	sessions map[int]bool
	pipes    []string // as /proc shows them
}

// NewFamily returns the family of a program that was started with Attributes.
func NewFamily(leader int, pipes ...int) *Family {
	f := &Family{leader: leader, sessions: map[int]bool{leader: true}}
	for _, fd := range pipes {
		if name, err := os.Readlink("/proc/self/fd/" + strconv.Itoa(fd)); err == nil {
			f.pipes = append(f.pipes, name)
		}
	}
	return f
}

// AddMarked adds the sessions of the processes that have a folder's Mark. Each of MPICH's ranks has
// a session and pipes of its own, so nothing else tells whose it is once its parent has died.
func (f *Family) AddMarked(folder string) {
	all, mark := listProcesses(), []byte(Mark(folder)+"\x00")
	for pid, env := range file.OfEachProcess("environ") {
		if session := all[pid].session; session > 1 && session != all[os.Getpid()].session && bytes.Contains(env, mark) {
			f.sessions[session] = true
		}
	}
}

// Signal sends s once to each member, and reports whether one was alive.
func (f *Family) Signal(s syscall.Signal) (alive bool) {
	all := listProcesses()
	if _, ok := all[os.Getpid()]; !ok { // no /proc, or that of another namespace
		return syscall.Kill(-f.leader, s) == nil
	}
	f.addSessions(all)
	_ = syscall.Kill(-f.leader, s)
	for pid, p := range all {
		if f.sessions[p.session] {
			alive = true
			if p.group != f.leader {
				_ = syscall.Kill(pid, s)
			}
		}
	}
	return alive
}

// addSessions adds the sessions that members have started since the last call.
func (f *Family) addSessions(all map[int]processInfo) {
	own := all[os.Getpid()].session
	for grown := true; grown; f.pipes = nil {
		grown = false
		for pid, p := range all {
			if p.session > 1 && p.session != own && !f.sessions[p.session] &&
				(f.sessions[all[p.parent].session] || f.startedWithPipe(pid, p, all)) {
				f.sessions[p.session] = true
				grown = true
			}
		}
	}
}

// startedWithPipe passes over a server, such as ssh's, that was only lent the pipe: it is
// older than the process that runs the attempt, or its session is.
func (f *Family) startedWithPipe(pid int, p processInfo, all map[int]processInfo) bool {
	started := all[os.Getpid()].started
	if leader, ok := all[p.session]; len(f.pipes) == 0 || p.started < started || ok && leader.started < started {
		return false
	}
	return slices.ContainsFunc([]int{1, 2}, func(fd int) bool {
		name, _ := os.Readlink(fmt.Sprintf("/proc/%d/fd/%d", pid, fd))
		return slices.Contains(f.pipes, name)
	})
}

// A processInfo comes from /proc/PID/stat; started is in clock ticks since boot.
type processInfo struct{ parent, group, session, started int }

// listProcesses leaves out zombies, which a container's first process may never collect.
func listProcesses() map[int]processInfo {
	all := map[int]processInfo{}
	for pid, stat := range file.OfEachProcess("stat") {
		fields := statFields(stat)
		if len(fields) < 20 || fields[0][0] == 'Z' {
			continue
		}
		number := func(i int) int { n, _ := strconv.Atoi(string(fields[i])); return n }
		all[pid] = processInfo{parent: number(1), group: number(2), session: number(3), started: number(19)}
	}
	return all
}
