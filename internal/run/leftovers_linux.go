package run

import (
	"bytes"
	"os"
	"strconv"
	"syscall"
	"time"

	"github.com/farmrun/farmrun/internal/clock"
)

// jobAttributes keep the launcher from the terminal's Ctrl-C, and end it if farmrun is killed.
func jobAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGTERM}
}

// endLeftovers ends the processes on this host that carry a dead job's token. Task processes
// end by themselves, and clear up as they do, so they get a moment first.
func endLeftovers(token string) {
	start := time.Now()
	for pids := carrying(token); len(pids) > 0 && time.Since(start) < 2*clock.Kill; pids = carrying(token) {
		if time.Since(start) > clock.Kill/8 {
			for _, pid := range pids {
				_ = syscall.Kill(pid, syscall.SIGKILL)
			}
		}
		time.Sleep(10 * time.Millisecond)
	}
}

func carrying(token string) (pids []int) {
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			if env, _ := os.ReadFile("/proc/" + entry.Name() + "/environ"); bytes.Contains(env, []byte(token+"\x00")) {
				pids = append(pids, pid)
			}
		}
	}
	return pids
}
