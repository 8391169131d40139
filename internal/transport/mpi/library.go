package mpi

import (
	"fmt"
	"runtime"
	"strings"
	"syscall"
	"unsafe"

	"github.com/ebitengine/purego"
	"golang.org/x/sys/unix"
)

// globalScope is the handle that searches all that the process has loaded globally.
const globalScope uintptr = purego.RTLD_DEFAULT

// library is a loaded MPI: its constants and the addresses of its functions.
type library struct {
	abi
	handle uintptr
	path   string
	family Family // empty for the standard ABI

	initThread, initialized, finalize, finalized, abort uintptr
	commRank, commSize, commDup, commFree               uintptr
	setErrhandler, errorString, libraryVersion          uintptr
	irecv, isend, testsome, cancel, requestFree         uintptr
	test, barrier, bcast                                uintptr
}

func symbol(handle uintptr, name string) uintptr {
	address, _ := purego.Dlsym(handle, name) // 0 if there is none
	return address
}

// call calls a C function that returns an int. The directive moves whatever the caller
// passes as uintptr(unsafe.Pointer(p)) to the heap and keeps it alive for the call.
//
//go:uintptrescapes
func call(fn uintptr, args ...uintptr) int32 {
	r, _, _ := purego.SyscallN(fn, args...)
	return int32(r)
}

// presetEnvironment sets what a library must read as it loads. It touches only C's
// environment, which tasks do not inherit.
func presetEnvironment() {
	// saveSignalHandlers undoes handlers afterwards, but other goroutines run while MPI starts.
	settings := [][2]string{
		{"UCX_ERROR_SIGNALS", ""}, {"UCX_DEBUG_SIGNO", "0"}, {"HFI_NO_BACKTRACE", "1"}, {"IPATH_NO_BACKTRACE", "1"},
	}
	if runtime.GOOS != "linux" { // see runExitHandlers
		settings = append(settings, [2]string{"MPIR_CVAR_FINALIZE_ATEXIT", "0"})
	}
	setenv := symbol(globalScope, "setenv")
	for _, setting := range settings {
		name, value := []byte(setting[0]+"\x00"), []byte(setting[1]+"\x00")
		call(setenv, uintptr(unsafe.Pointer(&name[0])), uintptr(unsafe.Pointer(&value[0])), 1)
	}
}

// bind finds the functions and constants of a loaded library.
func bind(handle uintptr) (*library, error) {
	l := &library{handle: handle}
	for name, fn := range map[string]*uintptr{
		"MPI_Init_thread": &l.initThread, "MPI_Initialized": &l.initialized,
		"MPI_Finalize": &l.finalize, "MPI_Finalized": &l.finalized, "MPI_Abort": &l.abort,
		"MPI_Comm_rank": &l.commRank, "MPI_Comm_size": &l.commSize,
		"MPI_Comm_dup": &l.commDup, "MPI_Comm_free": &l.commFree,
		"MPI_Comm_set_errhandler": &l.setErrhandler, "MPI_Error_string": &l.errorString,
		"MPI_Get_library_version": &l.libraryVersion,
		"MPI_Irecv":               &l.irecv, "MPI_Isend": &l.isend, "MPI_Testsome": &l.testsome,
		"MPI_Cancel": &l.cancel, "MPI_Request_free": &l.requestFree, "MPI_Test": &l.test,
		"MPI_Barrier": &l.barrier, "MPI_Bcast": &l.bcast,
	} {
		*fn = symbol(handle, name)
		if *fn == 0 {
			return nil, fmt.Errorf("it lacks MPI-3 functions such as %s", name)
		}
	}
	l.path = unix.BytePtrToString(originOf(l.libraryVersion).file)
	return l, l.identify()
}

// loaded finds an MPI that the process holds already, without loading one.
func loaded() (handle uintptr, ok bool) {
	if symbol(globalScope, "MPI_Initialized") != 0 {
		return globalScope, true
	}
	// A host may have opened its MPI without RTLD_GLOBAL.
	for _, name := range loaderNames("") {
		if handle, err := purego.Dlopen(name, purego.RTLD_LAZY|noLoad()); err == nil {
			return handle, true
		}
	}
	return 0, false
}

// noLoad is RTLD_NOLOAD.
func noLoad() int {
	if runtime.GOOS == "darwin" {
		return 0x10
	}
	return 0x4
}

// dlInfo is Dl_info.
type dlInfo struct {
	file *byte
	base unsafe.Pointer
	_    [2]uintptr
}

// originOf describes the file that an address was loaded from, or gives zeros.
func originOf(address uintptr) dlInfo {
	var info dlInfo
	if dladdr := symbol(globalScope, "dladdr"); dladdr != 0 {
		call(dladdr, address, uintptr(unsafe.Pointer(&info))) // a failure leaves it as it is
	}
	return info
}

// queryFlag calls MPI_Initialized or MPI_Finalized, which any thread may do at any time.
func queryFlag(fn uintptr) bool {
	var set int32
	return fn != 0 && call(fn, uintptr(unsafe.Pointer(&set))) == 0 && set != 0
}

// check turns the return code of the function op into an error with MPI's own text.
func (l *library) check(op string, code int32) error {
	if code == 0 {
		return nil
	}
	text := make([]byte, maxText)
	var n int32
	if call(l.errorString, uintptr(code), uintptr(unsafe.Pointer(&text[0])), uintptr(unsafe.Pointer(&n))) != 0 {
		return fmt.Errorf("%s: error code %d", op, code)
	}
	return fmt.Errorf("%s: %s", op, oneLine(unix.ByteSliceToString(text)))
}

// describe gives the library's path and the start of its version text.
func (l *library) describe() string {
	text := make([]byte, maxText)
	var n int32
	call(l.libraryVersion, uintptr(unsafe.Pointer(&text[0])), uintptr(unsafe.Pointer(&n)))
	version, _, _ := strings.Cut(strings.TrimSpace(unix.ByteSliceToString(text)), "\n")
	version, _, _ = strings.Cut(version, ", package:")
	return fmt.Sprintf("%s (%s)", l.path, oneLine(version))
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

// savedStruct has room for a struct sigaction or a stack_t, which are only handed back.
type savedStruct [32]uint64

// saveSignalHandlers notes the process's signal handlers and this thread's signal stack, and
// returns the function that puts them back. MPIs and their transports install handlers as
// they load, start and finish. With those in place a nil dereference cannot be recovered
// and os/signal misses signals.
func saveSignalHandlers() (restore func()) {
	// Looked up before the library loads, as UCX exports a sigaction of its own.
	sigaction, sigaltstack := symbol(globalScope, "sigaction"), symbol(globalScope, "sigaltstack")
	var handlers [32]savedStruct
	var stack savedStruct
	for sig := 1; sig < len(handlers); sig++ {
		call(sigaction, uintptr(sig), 0, uintptr(unsafe.Pointer(&handlers[sig])))
	}
	call(sigaltstack, 0, uintptr(unsafe.Pointer(&stack)))
	return func() {
		for sig := 1; sig < len(handlers); sig++ {
			if s := syscall.Signal(sig); s != syscall.SIGKILL && s != syscall.SIGSTOP {
				call(sigaction, uintptr(sig), uintptr(unsafe.Pointer(&handlers[sig])), 0)
			}
		}
		call(sigaltstack, uintptr(unsafe.Pointer(&stack)), 0)
	}
}
