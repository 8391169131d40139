package run

import (
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"
)

// A killed MPI job leaves its shared memory behind, so a job on one host keeps that in a
// folder of its own. The supervisor locks the folder and removes it. If the supervisor is
// killed, a shell that waits for its end removes it, and failing that the user's next run.
const (
	scratchParent = "/dev/shm"
	scratchPrefix = "farmrun-job-"
)

// newScratch returns "" where there is no such place.
func newScratch() (dir string, remove func()) {
	old, _ := filepath.Glob(filepath.Join(scratchParent, scratchPrefix+"*"))
	for _, dir := range old {
		if info, err := os.Lstat(dir); err == nil && info.IsDir() && time.Since(info.ModTime()) > time.Second {
			if lock := lockDir(dir); lock != nil {
				_, _ = os.RemoveAll(dir), lock.Close()
			}
		}
	}
	dir, err := os.MkdirTemp(scratchParent, scratchPrefix)
	if err != nil {
		return "", nil
	}
	lock := lockDir(dir)
	janitor := exec.Command("/bin/sh", "-c", `read -r _; exec rm -rf -- "$0"`, dir)
	janitor.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	lifeline, err := janitor.StdinPipe()
	started := err == nil && janitor.Start() == nil
	return dir, func() {
		_, _ = os.RemoveAll(dir), lock.Close()
		if started {
			_, _ = lifeline.Close(), janitor.Wait()
		}
	}
}

// lockDir returns nil for a folder that is in use, or another user's.
func lockDir(dir string) *os.File {
	f, err := os.Open(dir)
	if err != nil {
		return nil
	}
	if info, err := f.Stat(); err != nil || int(info.Sys().(*syscall.Stat_t).Uid) != os.Getuid() ||
		syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) != nil {
		_ = f.Close()
		return nil
	}
	return f
}
