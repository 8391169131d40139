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

// shortWait is the wait below which keeping the processor costs less than giving it up.
const shortWait = 5 * time.Millisecond

// A Waker wakes one waiting thread. It is a pipe, so a child process can wake it too.
type Waker struct {
	read, write int
	poller      Poller
	woken       atomic.Bool // saves the write while an earlier byte is unread

	mu     sync.RWMutex // keeps a late Wake from writing to a reused descriptor
	closed bool
}

// NewWaker returns a Waker that its owner must close.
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
func (w *Waker) Wake() {
	if w.woken.Swap(true) {
		return
	}
	w.mu.RLock()
	defer w.mu.RUnlock()
	if !w.closed {
		WakeFile(w.write)
	}
}

// File returns a new descriptor with which another process can wake the thread, through WakeFile.
func (w *Waker) File() (*os.File, error) { return copyOf(w.write) }

func copyOf(original int) (*os.File, error) {
	fd, err := unix.FcntlInt(uintptr(original), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, fmt.Errorf("cannot copy a descriptor: %w", err)
	}
	return os.NewFile(uintptr(fd), "waker"), nil
}

// WakeFile wakes the thread whose Waker gave out fd.
func WakeFile(fd int) {
	_, _ = unix.Write(fd, []byte{0}) // a full pipe will wake it anyway
}

// Wait sleeps until it is woken, for at most d, and reports whether it was woken. A short wait
// holds its thread: waking a goroutine that is locked to a thread would cost several times more.
func (w *Waker) Wait(d time.Duration) (woken bool) {
	var bytes [256]byte
	if parked := w.park(d); parked != nil {
		n, _ := parked.Read(bytes[:])
		_ = parked.Close()
		woken = n > 0
	} else if w.poller.Poll([]unix.PollFd{{Fd: int32(w.read), Events: unix.POLLIN}}, d) {
		_, _ = unix.Read(w.read, bytes[:])
		woken = true
	}
	if woken {
		w.woken.Store(false)
	}
	return woken
}

// park returns the pipe as a file whose Read waits for d in Go's scheduler, unless d is short.
// The whole process can then sleep; see Poller. A lasting file would wake the scheduler during short waits too.
func (w *Waker) park(d time.Duration) *os.File {
	if d < shortWait {
		return nil
	}
	file, err := copyOf(w.read)
	if err == nil {
		_ = file.SetReadDeadline(time.Now().Add(d)) // a pipe has deadlines
	}
	return file
}

// Close frees the pipe. Wake may still be called, and does nothing.
func (w *Waker) Close() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.closed = true
	_, _ = unix.Close(w.read), unix.Close(w.write)
}

// Closed reports, without waiting, whether a channel that is only ever closed has been.
func Closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
