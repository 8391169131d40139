//go:build !linux

package run

import "syscall"

// jobAttributes keep the launcher from the terminal's Ctrl-C.
func jobAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

// endLeftovers has no way to find them here. Ranks and task processes end by themselves when
// their parent has.
func endLeftovers(string) {}
