package file

import (
	"errors"
	"fmt"
	"syscall"
)

// ExplainLimit adds the limit's name and value to an error that one of this process's limits has
// caused, with the size of file or the number of open files that is needed. It returns any other
// error as it is.
func ExplainLimit(err error, neededBytes int64, neededFiles int) error {
	var limit syscall.Rlimit
	switch {
	case errors.Is(err, syscall.EFBIG) && syscall.Getrlimit(syscall.RLIMIT_FSIZE, &limit) == nil:
		return fmt.Errorf("%w: the limit on a file's size (`ulimit -f`) is %d KiB, and at least %d KiB are needed; raise it", err, limit.Cur>>10, (neededBytes+1023)>>10)
	case errors.Is(err, syscall.EMFILE) && syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) == nil:
		return fmt.Errorf("%w: the limit on open files (`ulimit -n`) is %d, and about %d are needed; raise it", err, limit.Cur, max(uint64(neededFiles), 2*limit.Cur))
	}
	return err
}
