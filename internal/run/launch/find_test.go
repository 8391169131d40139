package launch

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/farmrun/farmrun/internal/test/testbed"
	"github.com/farmrun/farmrun/internal/transport/mpi"
)

func TestMain(m *testing.M) { testbed.Main(m) }

const (
	twoNodes    = "SLURM_JOB_ID=7 SLURM_JOB_NODELIST=n[1-2] SLURM_JOB_CPUS_PER_NODE=4(x2) "
	unevenNodes = "SLURM_JOB_ID=7 SLURM_JOB_NODELIST=n[1-2] SLURM_JOB_CPUS_PER_NODE=1,3 "
	oneNode     = "SLURM_JOB_ID=7 SLURM_JOB_NODELIST=n1 SLURM_JOB_CPUS_PER_NODE=4 "
)

func setenv(t *testing.T, entries string) {
	for entry := range strings.FieldsSeq(entries) {
		name, value, _ := strings.Cut(entry, "=")
		t.Setenv(name, value)
	}
}

func write(t *testing.T, dir, name, text string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o755)); err != nil {
		t.Fatal(err)
	}
	return path
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want an error with %q", err, text)
	}
}

func TestLauncherIsKnownThroughLinksAndWrappers(t *testing.T) {
	for _, m := range testbed.MPIs(t) {
		family, version, libraries := Hydra, 0, mpi.MPICH
		if m.OpenMPI {
			family, version, libraries = OpenMPI, m.Major, mpi.OpenMPI
		}
		dir := t.TempDir()
		if err := os.Symlink(m.Launcher, filepath.Join(dir, "mpirun")); err != nil {
			t.Fatal(err)
		}
		t.Setenv("PATH", dir+":"+os.Getenv("PATH"))
		l, err := Find("")
		if err != nil || l.Family != family || l.Version != version || mpi.FamilyOf(l.Library) != libraries {
			t.Errorf("a link to %s: %+v, %v", m.Name, l, err)
		}
		l, err = Find(write(t, dir, "wrapper", "#!/bin/sh\nexec "+m.Launcher+` "$@"`))
		if err != nil || l.Family != family || l.Version != version || l.Library != "" {
			t.Errorf("a wrapper of %s: %+v, %v", m.Name, l, err)
		}
	}
}

func TestMissingMPINeverWastesNodesInSilence(t *testing.T) {
	dir := t.TempDir()
	hosts := write(t, dir, "hosts", "a\nb\n")
	setenv(t, "CONDA_PREFIX= MPI_HOME= I_MPI_ROOT= PATH="+dir)
	for env, local := range map[string]bool{
		"": true, oneNode + "SLURMD_NODENAME=n1": true, oneNode: false, twoNodes: false,
		"PBS_NODEFILE=" + hosts: false, "LSB_DJOB_HOSTFILE=" + hosts: false, "PE_HOSTFILE=" + hosts: false,
		"PBS_NODEFILE=/unreadable": false,
	} {
		t.Run(env, func(t *testing.T) {
			setenv(t, env)
			if _, err := Find(""); errors.Is(err, ErrNoMPI) != local {
				t.Errorf("got %v", err)
			} else if !local {
				wantError(t, err, "module load")
			}
			if l, err := Find("local"); l != nil || err != nil {
				t.Errorf("local gave %v, %v", l, err)
			}
		})
	}
	_, err := Find("mpirun")
	wantError(t, err, "--launcher mpirun")
}

func TestSrunIsChosenOnlyInsideAJob(t *testing.T) {
	dir := t.TempDir()
	write(t, dir, "srun", "")
	setenv(t, "CONDA_PREFIX= MPI_HOME= I_MPI_ROOT= PATH="+dir)
	if _, err := Find(""); !errors.Is(err, ErrNoMPI) {
		t.Errorf("outside: %v", err)
	}
	setenv(t, twoNodes)
	if l, err := Find(""); err != nil || l.Family != Slurm || l.Library == "" {
		t.Errorf("inside: %+v, %v", l, err)
	}
}
