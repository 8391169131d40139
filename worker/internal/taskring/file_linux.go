package taskring

import (
	"os"

	"golang.org/x/sys/unix"
)

// anonymousFile returns a file that has no name, so that no kill can leave it behind.
func anonymousFile() (*os.File, error) {
	fd, err := unix.MemfdCreate("farmrun", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), "shared memory"), nil
}
