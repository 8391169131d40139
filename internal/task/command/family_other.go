//go:build !linux

package command

import "syscall"

// A command with no terminal cannot hang on a password prompt.
func processAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }

// A family is a command's process group.
type family struct{ leader int }

func newFamily(leader int, _ ...int) *family { return &family{leader} }

// signal sends s to each member, and reports whether there was one.
func (f *family) signal(s syscall.Signal) bool { return syscall.Kill(-f.leader, s) == nil }
