package worker

import (
	"errors"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/farmrun/farmrun/worker/internal/taskprocess"
)

const (
	tailSeen = 64 << 10 // searched for the start of a crash
	// mostUnwritten bounds what the rank takes from the pipe while stderr takes nothing.
	mostUnwritten = 256 << 10
	// flushWait is how long the rank waits for stderr to take an ended process's output.
	flushWait = 100 * time.Millisecond
)

func lastBytes(s string) string { return s[max(0, len(s)-taskprocess.LongestOutput):] }

// An output passes what a task process prints on to the run's stderr, and remembers the end.
// Only its goroutine writes, so a slow reader of stderr holds up the task and not the rank.
type output struct {
	pipe  *os.File
	raw   syscall.RawConn
	count *atomic.Uint64
	done  chan struct{}

	mu        sync.Mutex
	tail      []byte
	unwritten []byte
}

func newOutput(to io.Writer, count *atomic.Uint64) (o *output, printer *os.File, err error) {
	o = &output{count: count, done: make(chan struct{})}
	o.pipe, printer, err = os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	o.raw, err = o.pipe.SyscallConn()
	if err != nil {
		closeAll(o.pipe, printer)
		return nil, nil, err
	}
	go o.pass(to)
	return o, printer, nil
}

// pass returns when the pipe has ended or is closed.
func (o *output) pass(to io.Writer) {
	defer close(o.done)
	var text []byte
	for ended := false; !ended; {
		err := o.raw.Read(func(fd uintptr) bool {
			n, err := o.take(fd)
			ended = n == 0
			return !errors.Is(err, syscall.EAGAIN)
		})
		if errors.Is(err, os.ErrDeadlineExceeded) { // the rank has taken something
			err = o.pipe.SetReadDeadline(time.Time{})
		}
		ended = ended || err != nil
		o.mu.Lock()
		text, o.unwritten = o.unwritten, text[:0]
		o.mu.Unlock()
		_, _ = to.Write(text) // with stderr gone there is nobody to tell
	}
}

// take reads once from the pipe, which never blocks.
func (o *output) take(fd uintptr) (int, error) {
	var buffer [16 << 10]byte
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.unwritten) >= mostUnwritten {
		return -1, nil
	}
	n, err := syscall.Read(int(fd), buffer[:])
	if n > 0 {
		if len(o.tail) > 2*tailSeen {
			o.tail = append(o.tail[:0], o.tail[len(o.tail)-tailSeen:]...)
		}
		o.tail = append(o.tail, buffer[:n]...)
		o.unwritten = append(o.unwritten, buffer[:n]...)
		o.count.Add(uint64(n))
	}
	return n, err
}

// catchUp takes what is in the pipe now, but does not chase a process that goes on printing.
func (o *output) catchUp() {
	_ = o.raw.Control(func(fd uintptr) {
		for range 8 {
			if n, _ := o.take(fd); n <= 0 {
				return
			}
		}
	})
	_ = o.pipe.SetReadDeadline(time.Unix(1, 0)) // wakes the goroutine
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
	select {
	case <-o.done:
	case <-time.After(flushWait):
	}
}
