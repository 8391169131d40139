//go:build !linux

package child

import "syscall"

// Attributes leave a program no terminal, so that it cannot hang on a password prompt.
func Attributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }

// A Family is a command's process group.
type Family struct{ leader int }

// NewFamily returns the family of a program that was started with Attributes.
func NewFamily(leader int, _ ...int) *Family { return &Family{leader} }

// AddMarked does nothing, since no process's variables can be read here.
func (*Family) AddMarked(string) {}

// Signal sends s to each member, and reports whether there was one.
func (f *Family) Signal(s syscall.Signal) bool { return syscall.Kill(-f.leader, s) == nil }
