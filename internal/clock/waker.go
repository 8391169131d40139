package clock

import (
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// shortestDoze is the wait from which it pays to hand the processor back to the runtime.
const shortestDoze = time.Millisecond

// A Waker wakes one waiting thread. It is a pipe, so a child process can ring it too.
type Waker struct {
	read, write int
	woken       atomic.Bool // saves the write while an earlier ring is unheard

	mu     sync.RWMutex // keeps a late Ring from writing to a reused descriptor
	closed bool
}

// NewWaker returns a Bell that its owner must close.
func NewWaker() (*Waker, error) {
	var fds [2]int
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	if err := unix.Pipe(fds[:]); err != nil {
		return nil, fmt.Errorf("cannot make a pipe: %w", err)
	}
	for _, fd := range fds {
		unix.CloseOnExec(fd)
		_ = unix.SetNonblock(fd, true) // cannot fail on a new pipe
	}
	return &Waker{read: fds[0], write: fds[1]}, nil
}

// Wake ends the current or the next Wait. It never blocks.
func (b *Waker) Wake() {
	if b.woken.Swap(true) {
		return
	}
	b.mu.RLock()
	defer b.mu.RUnlock()
	if !b.closed {
		WakeFile(b.write)
	}
}

// File returns a new descriptor with which another process can ring the bell, through Pull.
func (b *Waker) File() (*os.File, error) {
	fd, err := unix.FcntlInt(uintptr(b.write), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, fmt.Errorf("cannot copy a descriptor: %w", err)
	}
	return os.NewFile(uintptr(fd), "bell"), nil
}

// WakeFile rings the bell whose rope is fd.
func WakeFile(fd int) {
	_, _ = unix.Write(fd, []byte{0}) // a full pipe is a bell that is ringing already
}

// Wait sleeps until the bell rings or d has passed, and reports whether it rang. It holds
// its thread: waking a goroutine that is locked to a thread would cost several times more.
func (b *Waker) Wait(d time.Duration) bool {
	sleep := Readable
	if d >= shortestDoze {
		sleep = doze
	}
	if !sleep(b.read, d) {
		return false
	}
	var rings [256]byte
	_, _ = unix.Read(b.read, rings[:])
	b.woken.Store(false)
	return true
}

// Close frees the pipe. Ring may still be called, and does nothing.
func (b *Waker) Close() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.closed = true
	_, _ = unix.Close(b.read), unix.Close(b.write)
}
