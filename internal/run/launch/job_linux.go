package launch

import "syscall"

// jobAttributes keep the launcher from the terminal's Ctrl-C, and end it if farmrun is killed.
func jobAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGTERM}
}
