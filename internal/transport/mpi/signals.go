package mpi

import (
	"syscall"
	"unsafe"
)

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
