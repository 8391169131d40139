//go:build !linux

package command

import "syscall"

// A command with no terminal cannot hang on a password prompt.
func processAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }

// openProcess has no descriptor for a process to give.
func openProcess(int) int { return -1 }

func pipe() (fds [2]int, err error) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	err = syscall.Pipe(fds[:])
	if err == nil {
		syscall.CloseOnExec(fds[0])
		syscall.CloseOnExec(fds[1])
	}
	return fds, err
}

// A family is a command's process group.
type family struct{ leader int }

func newFamily(leader int, _ ...int) *family { return &family{leader} }

// signal sends s to each member, and reports whether there was one.
func (f *family) signal(s syscall.Signal) bool { return syscall.Kill(-f.leader, s) == nil }
