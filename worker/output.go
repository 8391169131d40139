package worker

import (
	"io"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
)

const (
	tailKept = 8 << 10  // of a failed attempt's output
	tailSeen = 64 << 10 // searched for the start of a crash
)

func lastBytes(s string) string { return s[max(0, len(s)-tailKept):] }

// An output passes what a task process prints on to the run's stderr, and remembers the end.
type output struct {
	pipe  *os.File
	raw   syscall.RawConn
	to    io.Writer
	count *atomic.Uint64
	done  chan struct{}

	mu   sync.Mutex
	tail []byte
}

func newOutput(to io.Writer, count *atomic.Uint64) (o *output, printer *os.File, err error) {
	o = &output{to: to, count: count, done: make(chan struct{})}
	if o.pipe, printer, err = os.Pipe(); err != nil {
		return nil, nil, err
	}
	if o.raw, err = o.pipe.SyscallConn(); err != nil {
		closeAll(o.pipe, printer)
		return nil, nil, err
	}
	go func() {
		defer close(o.done)
		_ = o.raw.Read(func(fd uintptr) bool { // until the pipe ends or is closed
			for {
				if n, err := o.pass(fd); n <= 0 && err != syscall.EINTR { //nolint:errorlint // a bare errno
					return err != syscall.EAGAIN //nolint:errorlint // a bare errno
				}
			}
		})
	}()
	return o, printer, nil
}

// pass moves one pipeful on. It writes outside the lock, so a slow reader of stderr holds
// up the task that prints and not the rank.
func (o *output) pass(fd uintptr) (int, error) {
	var buffer [16 << 10]byte
	o.mu.Lock()
	n, err := syscall.Read(int(fd), buffer[:])
	if n > 0 {
		if len(o.tail) > 2*tailSeen {
			o.tail = append(o.tail[:0], o.tail[len(o.tail)-tailSeen:]...)
		}
		o.tail = append(o.tail, buffer[:n]...)
		o.count.Add(uint64(n))
	}
	o.mu.Unlock()
	if n > 0 {
		_, _ = o.to.Write(buffer[:n]) // with stderr gone there is nobody to tell
	}
	return n, err
}

// catchUp takes what is in the pipe now, but does not chase a process that goes on printing.
func (o *output) catchUp() {
	_ = o.raw.Control(func(fd uintptr) {
		for range 8 {
			if n, _ := o.pass(fd); n <= 0 {
				return
			}
		}
	})
}

// since returns the end of what was printed after the first mark bytes.
func (o *output) since(mark uint64) string {
	o.catchUp()
	o.mu.Lock()
	defer o.mu.Unlock()
	n := min(o.count.Load()-mark, uint64(len(o.tail)), tailSeen)
	return string(o.tail[len(o.tail)-int(n):])
}

func (o *output) close() {
	o.catchUp()
	closeAll(o.pipe)
	<-o.done
}
