//go:build !linux

package launch

import "syscall"

// jobAttributes keep the launcher from the terminal's Ctrl-C.
func jobAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }
