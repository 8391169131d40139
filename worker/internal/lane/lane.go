// Package lane is the memory that a rank shares with one task process.
//
// The task process claims each task there, and publishes each result there before it claims
// the next. So after a crash the rank knows which task to blame and loses no result, and
// while a task runs the rank can send results on and take unclaimed tasks back.
package lane

import (
	"fmt"
	"os"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	controlSize = 16 << 10
	taskRing    = 512 << 10
	mailRing    = 4 << 20                               // more than a team's window, so that letters need not wait in the rank
	size        = controlSize + 2*taskRing + 2*mailRing // pages cost nothing until they are used
)

// Control is the words of a lane. The comments say who writes each.
type Control struct {
	claims atomic.Uint64 // both: tasks published in the high half, tasks claimed in the low
	_      [56]byte
	rings  [4]cursors

	Ready   atomic.Bool   // process: it has started and can take tasks
	Asleep  atomic.Bool   // process sets it before it reads its pipe; the rank clears it and writes
	Busy    atomic.Bool   // process: it is not waiting for the rank, so a timeout may run
	Printed atomic.Uint64 // rank: the bytes of output that it has read
	Mark    atomic.Uint64 // process: Printed when the current task began
	// Unread is set by the process when it has failed a task, and cleared by the rank when
	// it has taken that task's output.
	Unread atomic.Bool

	Group atomic.Int64 // process: the process group of the command that is running
	// Leftovers holds the paths that the command leaves if it is killed, each ended by NUL.
	// It is written before Group is set, and read after the process has ended.
	Leftovers [12 << 10]byte
}

var _ [controlSize - unsafe.Sizeof(Control{})]byte

// A Lane is one process's view of the memory.
type Lane struct {
	*Control
	Tasks, Results Ring
	Inbox, Outbox  Ring // the letters to and from the process
	memory         []byte
}

// New returns a fresh lane, and the file through which another process can Open it.
func New() (*Lane, *os.File, error) {
	file, err := anonymousFile()
	if err != nil {
		return nil, nil, fmt.Errorf("cannot make shared memory: %w", err)
	}
	var l *Lane
	if err = file.Truncate(size); err == nil {
		l, err = Open(file)
	}
	if err != nil {
		_ = file.Close()
		return nil, nil, err
	}
	return l, file, nil
}

// Open maps the lane in a file, which may then be closed.
func Open(file *os.File) (*Lane, error) {
	memory, err := unix.Mmap(int(file.Fd()), 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return nil, fmt.Errorf("cannot map shared memory: %w", err)
	}
	l := &Lane{Control: (*Control)(unsafe.Pointer(&memory[0])), memory: memory}
	rest := memory[controlSize:]
	for i, ring := range []*Ring{&l.Tasks, &l.Results, &l.Inbox, &l.Outbox} {
		n := [...]int{taskRing, taskRing, mailRing, mailRing}[i]
		*ring, rest = Ring{at: &l.rings[i], data: rest[:n:n]}, rest[n:]
	}
	return l, nil
}

// Close unmaps this view.
func (l *Lane) Close() { _ = unix.Munmap(l.memory) }

// The counts wrap round, so only their differences mean anything.
func split(claims uint64) (published, claimed uint32) { return uint32(claims >> 32), uint32(claims) }
func join(published, claimed uint32) uint64           { return uint64(published)<<32 | uint64(claimed) }

// Publish lets n more tasks be claimed. Their bytes may still be on their way.
func (c *Control) Publish(n int) { c.claims.Add(uint64(n) << 32) }

// Claim takes the next task for the process, and reports whether there was one.
func (c *Control) Claim() bool {
	for {
		old := c.claims.Load()
		published, claimed := split(old)
		if published == claimed {
			return false
		}
		if c.claims.CompareAndSwap(old, join(published, claimed+1)) {
			return true
		}
	}
}

// Withdraw takes back up to most of the last tasks that are unclaimed, and returns how many.
func (c *Control) Withdraw(most int) int {
	for {
		old := c.claims.Load()
		published, claimed := split(old)
		n := min(most, int(published-claimed))
		if c.claims.CompareAndSwap(old, join(published-uint32(n), claimed)) {
			return n
		}
	}
}

// Claims returns a count that changes with each claim, and the number of unclaimed tasks.
func (c *Control) Claims() (claimed uint32, unclaimed int) {
	published, claimed := split(c.claims.Load())
	return claimed, int(published - claimed)
}
