package mpi

import (
	"os"
	"path/filepath"
	"testing"
)

func TestLibrariesOfMPICHsRelativesAreFound(t *testing.T) {
	for _, name := range []string{"libmpi.so.0", "libmpi_gnu.so.12", "libmpi_gnu_123.so.12", "libmpi_intel.so.12", "libmpi_cray.so.12"} {
		for variable, folder := range map[string]string{"LD_LIBRARY_PATH": "lib", "CRAY_LD_LIBRARY_PATH": "lib", "CRAY_MPICH_DIR": ""} {
			t.Run(name+" "+variable, func(t *testing.T) {
				prefix := t.TempDir()
				library := filepath.Join(prefix, "lib", name)
				if err := os.Mkdir(filepath.Dir(library), 0o755); err != nil {
					t.Fatal(err)
				}
				if err := os.WriteFile(library, nil, 0o644); err != nil {
					t.Fatal(err)
				}
				t.Setenv("PATH", prefix)
				t.Setenv("LD_LIBRARY_PATH", "")
				t.Setenv(variable, filepath.Join(prefix, folder))
				if got := search("", ""); got != library || FamilyOf(got) != MPICH {
					t.Errorf("found %q, of the family %q", got, FamilyOf(got))
				}
			})
		}
	}
}
