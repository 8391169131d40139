package mpi

import (
	"syscall"
	"unsafe"
)

// keepSignals notes the process's signal handlers and this thread's signal stack, and
// returns the function that puts them back. MPIs and their transports install handlers as
// they load, start and finish. With those in place a nil dereference cannot be recovered
// and os/signal misses signals.
func keepSignals() (restore func()) {
	// Looked up before the library loads, as UCX exports a sigaction of its own.
	sigaction, sigaltstack := symbol(everywhere, "sigaction"), symbol(everywhere, "sigaltstack")
	// The structs are only handed back, so room for them is all that must be known.
	type opaque [32]uint64
	var handlers [32]opaque
	var stack opaque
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

// declineHandlers asks the transports not to take over signals at all, since other
// goroutines run while MPI starts. It sets only C's environment, which tasks do not inherit.
func declineHandlers() {
	setenv := symbol(everywhere, "setenv")
	for _, v := range [][2]string{
		{"UCX_ERROR_SIGNALS", ""}, {"UCX_DEBUG_SIGNO", "0"},
		{"HFI_NO_BACKTRACE", "1"}, {"IPATH_NO_BACKTRACE", "1"},
	} {
		name, value := []byte(v[0]+"\x00"), []byte(v[1]+"\x00")
		call(setenv, uintptr(unsafe.Pointer(&name[0])), uintptr(unsafe.Pointer(&value[0])), 1)
	}
}
