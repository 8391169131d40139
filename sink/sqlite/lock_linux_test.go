package sqlite

import (
	"path/filepath"
	"runtime"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/test/storetest"
)

// withoutLocks makes the kernel answer this goroutine's locks as a file system without them does.
// The thread keeps the filter, and ends with the goroutine.
func withoutLocks(t *testing.T, errno unix.Errno) {
	runtime.LockOSThread()
	const (
		load, equal, answer = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, unix.BPF_JMP | unix.BPF_JEQ, unix.BPF_RET
		call, secondArg     = 0, 24 // offsets in seccomp_data
	)
	filter := []unix.SockFilter{
		{Code: load, K: call},
		{Code: equal, K: unix.SYS_FLOCK, Jt: 3},
		{Code: equal, K: unix.SYS_FCNTL, Jf: 3},
		{Code: load, K: secondArg},
		{Code: equal, K: unix.F_SETLK, Jf: 1},
		{Code: answer, K: unix.SECCOMP_RET_ERRNO | uint32(errno)},
		{Code: answer, K: unix.SECCOMP_RET_ALLOW},
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	storetest.Check(t, unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
	if _, _, failed := unix.Syscall(unix.SYS_PRCTL, unix.PR_SET_SECCOMP, unix.SECCOMP_MODE_FILTER, uintptr(unsafe.Pointer(&program))); failed != 0 {
		t.Fatal(failed)
	}
}

func TestFileSystemWithoutLocksIsNamed(t *testing.T) {
	for name, errno := range map[string]unix.Errno{"NFS": unix.ENOLCK, "Lustre": unix.ENOSYS} {
		t.Run(name, func(t *testing.T) {
			address := "sqlite:" + filepath.Join(t.TempDir(), "c.db")
			withoutLocks(t, errno)
			_, err := storetest.Open(t, address, "c").Store.Own(t.Context(), storetest.NewRun())
			storetest.WantError(t, err, nil, "c.db", "file system that has locks")
			_, err = store.Open(t.Context(), address, "c") // now that the file is there
			storetest.WantError(t, err, nil, "c.db", "file system that has locks")
		})
	}
}
