package mpi

import (
	"cmp"
	"errors"
	"path/filepath"
	"strings"
)

// abi holds what differs between the headers of the MPIs. Handles are pointers or C ints;
// either travels in a register, so one uintptr serves both.
type abi struct {
	handleSize int // bytes of an MPI_Request or MPI_Comm in memory

	world, byteType, errorsReturn, requestNull uintptr
	ignoreStatus                               uintptr // MPI_STATUS_IGNORE and MPI_STATUSES_IGNORE
	anySource, funneled                        int
}

const (
	// undefined is MPI_UNDEFINED, the same in every ABI.
	undefined = -32766
	// maxText holds the longest error text or version string of any ABI.
	maxText = 8192
)

var (
	mpichABI = abi{
		handleSize: 4, world: 0x44000000, byteType: 0x4c00010d, errorsReturn: 0x54000001,
		requestNull: 0x2c000000, ignoreStatus: 1, anySource: -2, funneled: 1,
	}
	standardABI = abi{handleSize: 8, world: 0x101, byteType: 0x247, errorsReturn: 0x143, requestNull: 0x180, anySource: -1, funneled: 1024}
)

// openMPIABI looks the handles up: in Open MPI they are the addresses of its globals.
func (l *library) openMPIABI() abi {
	return abi{
		handleSize: 8, anySource: -1, funneled: 1,
		world:        l.global("ompi_mpi_comm_world"),
		byteType:     l.global("ompi_mpi_byte"),
		errorsReturn: l.global("ompi_mpi_errors_return"),
		requestNull:  l.global("ompi_request_null"),
	}
}

// global prefers the program's own copy of a variable: a host program that was linked
// against the library may hold one, and the library then uses that in place of its own.
func (l *library) global(name string) uintptr {
	return cmp.Or(symbol(globalScope, name), symbol(l.handle, name))
}

// identify tells the ABI from what the library exports. Handles of the wrong ABI would
// crash the process, so a library that shows no known mark is refused.
func (l *library) identify() error {
	has := func(name string) bool { return symbol(l.handle, name) != 0 }
	switch {
	case strings.Contains(filepath.Base(l.path), "mpi_abi"):
		// MPICH 5 has this function in both of its libraries, so the name decides. The
		// drafts of the ABI, whose constants differ, lack it.
		if !has("MPI_Abi_get_version") {
			return errors.New("it follows a draft of the MPI-5 ABI; use this MPI's libmpi instead")
		}
		l.abi = standardABI
	case has("ompi_mpi_comm_world"):
		l.abi, l.family = l.openMPIABI(), OpenMPI
	case has("MPIR_Dup_fn") || FamilyOf(l.path) == MPICH && !strings.Contains(l.path, mvapichLibrary):
		// MPI_DUP_FN, or the family's version
		l.abi, l.family = mpichABI, MPICH
	default:
		return errors.New("its ABI is not that of Open MPI, of MPICH or of the MPI-5 standard")
	}
	return nil
}
