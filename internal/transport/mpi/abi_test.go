package mpi

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"unsafe"

	"github.com/ebitengine/purego"

	"github.com/farmrun/farmrun/internal/test/testbed"
)

func TestMain(m *testing.M) {
	// A process can hold only one MPI, so each comparison runs in a process of its own.
	if probe := os.Getenv("MPI_TEST_PROBE"); probe != "" {
		if err := compareWithHeader(probe); err != nil {
			fmt.Println(err)
			os.Exit(1)
		}
		return
	}
	testbed.Main(m)
}

func TestConstantsAndLayoutsMatchTheHeaders(t *testing.T) {
	eachLibrary(t, func(t *testing.T, in installation) {
		probe := filepath.Join(t.TempDir(), "probe.so")
		compile := exec.Command(in.compiler, "-shared", "-fPIC", "-o", probe, "testdata/probe.c")
		compile.Env = append(os.Environ(), "OMPI_CC=cc", "MPICH_CC=cc")
		succeed(t, compile)
		compare := exec.Command(os.Args[0])
		compare.Env = append(os.Environ(), "MPI_TEST_PROBE="+probe, LibraryVariable+"="+in.library)
		succeed(t, compare)
	})
}

func compareWithHeader(path string) error {
	presetEnvironment()
	l, err := load()
	if err != nil {
		return err
	}
	handle, err := purego.Dlopen(path, purego.RTLD_NOW|purego.RTLD_GLOBAL)
	if err != nil {
		return err
	}
	var probe func(string) int
	purego.RegisterLibFunc(&probe, handle, "probe")
	for name, ours := range map[string]int{
		"sizeof(MPI_Request)": l.handleSize, "sizeof(MPI_Comm)": l.handleSize, "sizeof(int)": 4,
		"sizeof(Dl_info)": int(unsafe.Sizeof(dlInfo{})), "offsetof(Dl_info, dli_fname)": int(unsafe.Offsetof(dlInfo{}.file)),
		"offsetof(Dl_info, dli_fbase)": int(unsafe.Offsetof(dlInfo{}.base)),
		"RTLD_NOLOAD":                  noLoad(), "MPI_SUCCESS": 0, "MPI_UNDEFINED": undefined,
		"MPI_COMM_WORLD": int(l.world), "MPI_BYTE": int(l.byteType),
		"MPI_ERRORS_RETURN": int(l.errorsReturn), "MPI_REQUEST_NULL": int(l.requestNull),
		"MPI_STATUS_IGNORE": int(l.ignoreStatus), "MPI_STATUSES_IGNORE": int(l.ignoreStatus),
		"MPI_ANY_SOURCE": l.anySource, "MPI_THREAD_FUNNELED": l.funneled,
	} {
		if theirs := probe(name); theirs != ours {
			return fmt.Errorf("%s is %#x in the header, and %#x here", name, theirs, ours)
		}
	}
	for name, room := range map[string]int{
		"MPI_MAX_ERROR_STRING": maxText, "MPI_MAX_LIBRARY_VERSION_STRING": maxText,
		"sizeof(struct sigaction)": int(unsafe.Sizeof(savedStruct{})), "sizeof(stack_t)": int(unsafe.Sizeof(savedStruct{})),
	} {
		if needed := probe(name); needed > room {
			return fmt.Errorf("%s is %d, and there is room for %d", name, needed, room)
		}
	}
	return nil
}
