package mpi

import (
	"fmt"
	"os"
	"strings"
	"unsafe"
)

// runExitHandlers does for a finalised library what C's exit would do, and Go's does not.
// Recent MPICHs take leave of their launcher in an atexit handler. Without it the launcher
// takes the first rank that exits for a crash, and kills the others.
//
// C files such handlers under the library's __dso_handle, a hidden variable that holds its
// own address. Any other word that does so has no handlers, so trying them all is safe.
// Where there is no /proc, presetEnvironment has asked MPICH not to defer its leave.
func (l *library) runExitHandlers() {
	maps, err := os.ReadFile("/proc/self/maps")
	finalize, base := symbol(everywhere, "__cxa_finalize"), originOf(l.libraryVersion).base
	if err != nil || finalize == 0 || base == nil {
		return
	}
	var libraryInode uint64
	for line := range strings.Lines(string(maps)) {
		var start, end uintptr
		var rights, offset, device string
		var inode uint64
		if _, err := fmt.Sscanf(line, "%x-%x %s %s %s %d", &start, &end, &rights, &offset, &device, &inode); err != nil {
			continue
		}
		if start == uintptr(base) {
			libraryInode = inode
		}
		if inode == 0 || inode != libraryInode || rights != "rw-p" {
			continue
		}
		words := unsafe.Slice((*uintptr)(unsafe.Add(base, start-uintptr(base))), (end-start)/8)
		for i, word := range words {
			if word == start+8*uintptr(i) {
				call(finalize, word)
			}
		}
	}
}
