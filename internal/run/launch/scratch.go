package launch

import (
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

const (
	scratchParent = "/dev/shm"
	scratchPrefix = "farmrun-job-"
)

// A scratchDir holds files that a killed job would leave behind, such as the shared memory of
// a job on one host. If farmrun is killed too, a shell that waits for its end removes the folder,
// and failing that the user's next run.
type scratchDir struct {
	path    string
	lock    *os.File // held while the folder is in use
	cleaner *exec.Cmd
	stdin   io.Closer // the cleaner's, at whose end it removes the folder
}

// TempDir makes a folder that does not outlast this process. Its path is "" where there is no place for one.
func TempDir(parent, prefix string) (path string, remove func()) {
	_ = os.MkdirAll(parent, 0o777) // failing that, so does the next step
	s := newScratchDir(parent, prefix)
	if s != nil {
		path = s.path
	}
	return path, s.remove
}

// newScratchDir returns nil where there is no place for one.
func newScratchDir(parent, prefix string) *scratchDir {
	old, _ := os.ReadDir(parent)
	for _, entry := range old {
		path := filepath.Join(parent, entry.Name())
		if !strings.HasPrefix(entry.Name(), prefix) {
			continue
		}
		if info, err := os.Lstat(path); err == nil && info.IsDir() && time.Since(info.ModTime()) > time.Second {
			if lock := lockDir(path); lock != nil {
				(&scratchDir{path: path, lock: lock}).remove()
			}
		}
	}
	path, err := os.MkdirTemp(parent, prefix)
	if err != nil {
		return nil
	}
	s := &scratchDir{path: path, lock: lockDir(path)}
	cleaner := exec.Command("/bin/sh", "-c", `read -r _; exec rm -rf -- "$0"`, path)
	cleaner.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	s.stdin, _ = cleaner.StdinPipe()
	if s.stdin != nil && cleaner.Start() == nil {
		s.cleaner = cleaner
	}
	return s
}

// remove does nothing on nil. A folder that stays is removed by a later run.
func (s *scratchDir) remove() {
	if s == nil {
		return
	}
	_ = os.RemoveAll(s.path)
	_ = s.lock.Close()
	if s.cleaner != nil {
		_ = s.stdin.Close()
		_ = s.cleaner.Wait()
	}
}

// scratchEnv gives the variables that put the MPI's session and shared-memory files under dir,
// whose path must be short enough for sockets.
//
// MPICH's own segments (/dev/shm/mpich_*) cannot be moved; it unlinks them during start-up,
// so only a kill at that time leaves one. Under srun, Slurm removes the session's files.
func (l *Launcher) scratchEnv(dir string) []string {
	var env []string
	for _, name := range l.scratchVariables() {
		if _, set := os.LookupEnv(name); !set {
			env = append(env, name+"="+dir)
		}
	}
	return env
}

func (l *Launcher) scratchVariables() []string {
	switch {
	case l.Family == OpenMPI && l.Version < 5:
		return []string{"OMPI_MCA_orte_tmpdir_base", "OMPI_MCA_btl_vader_backing_directory"}
	case l.Family == OpenMPI:
		return []string{"PRTE_MCA_prte_tmpdir_base", "OMPI_MCA_btl_sm_backing_directory"}
	case l.Family == Hydra:
		return []string{"UCX_POSIX_DIR"}
	}
	return nil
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
