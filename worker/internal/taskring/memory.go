// Package taskring is the memory that a rank shares with one task process.
//
// The task process claims each task there, and publishes each result there before it claims
// the next. So after a crash the rank knows which task to blame and loses no result, and
// while a task runs the rank can send results on and take unclaimed tasks back.
package taskring

import (
	"bytes"
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	controlSize = 16 << 10
	taskRing    = 512 << 10
	teamRing    = 4 << 20 // more than a team's window, so that messages need not wait in the rank
	// Size is that of the whole memory.
	Size = controlSize + 2*taskRing + 2*teamRing // pages cost nothing until they are used
)

// Control is the words of a Memory. The comments say who writes each.
type Control struct {
	claims atomic.Uint64 // both: tasks published in the high half, tasks claimed in the low
	_      [56]byte
	rings  [4]cursors

	Ready          atomic.Bool   // process: it has started and can take tasks
	Asleep         atomic.Bool   // process sets it before it reads its pipe; the rank clears it and writes
	Busy           atomic.Bool   // process: it is not waiting for the rank, so a timeout may run
	Continued      atomic.Uint32 // process: how often a task has gone on from its checkpoint, with a new timeout
	Printed        atomic.Uint64 // rank: the bytes of output that it has read
	PrintedAtStart atomic.Uint64 // process: Printed when the current task began
	// Unread is set by the process when it has failed a task, and cleared by the rank when
	// it has taken that task's output.
	Unread atomic.Bool

	group atomic.Int64 // process: see Track
	// leftovers holds paths, each ended by NUL. It is written before group is set, and read after
	// the process has ended.
	leftovers [12 << 10]byte
	// setupError is a text that ends with NUL. It is read after the process has ended.
	setupError [2 << 10]byte
}

// SetSetupError records why the process cannot run tasks, through no fault of theirs.
func (c *Control) SetSetupError(err error) { copy(c.setupError[:len(c.setupError)-1], err.Error()) }

// SetupError returns what SetSetupError was given, or "".
func (c *Control) SetupError() string {
	text, _, _ := bytes.Cut(c.setupError[:], []byte{0})
	return string(text)
}

// Track records the process group and the paths that the running attempt leaves if it is killed.
func (c *Control) Track(group int, leftovers []string) {
	paths := strings.Join(leftovers, "\x00") + "\x00\x00"
	if len(paths) > len(c.leftovers) {
		paths = "\x00\x00" // a path cut short would name another folder
	}
	if group != 0 {
		copy(c.leftovers[:], paths)
	}
	c.group.Store(int64(group))
}

// Tracked returns what Track was last given.
func (c *Control) Tracked() (group int, leftovers []string) {
	group = int(c.group.Load())
	if group == 0 {
		return 0, nil
	}
	paths, _, _ := strings.Cut(string(c.leftovers[:]), "\x00\x00")
	return group, strings.FieldsFunc(paths, func(r rune) bool { return r == 0 })
}

var _ [controlSize - unsafe.Sizeof(Control{})]byte

// A Memory is one process's view of the memory.
type Memory struct {
	*Control
	Tasks, Results Ring
	Inbox, Outbox  Ring // the messages to and from the process
	memory         []byte
}

// New returns fresh memory, and the file through which another process can Open it.
func New() (*Memory, *os.File, error) {
	file, err := anonymousFile()
	if err != nil {
		return nil, nil, fmt.Errorf("cannot make shared memory: %w", err)
	}
	var m *Memory
	err = file.Truncate(Size)
	if err == nil {
		m, err = Open(file)
	}
	if err != nil {
		_ = file.Close()
		return nil, nil, fmt.Errorf("cannot make shared memory: %w", err)
	}
	return m, file, nil
}

// Open maps the memory in a file, which may then be closed.
func Open(file *os.File) (*Memory, error) {
	memory, err := unix.Mmap(int(file.Fd()), 0, Size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return nil, fmt.Errorf("cannot map shared memory: %w", err)
	}
	m := &Memory{Control: (*Control)(unsafe.Pointer(&memory[0])), memory: memory}
	rest := memory[controlSize:]
	for i, ring := range []*Ring{&m.Tasks, &m.Results, &m.Inbox, &m.Outbox} {
		n := [...]int{taskRing, taskRing, teamRing, teamRing}[i]
		*ring = Ring{at: &m.rings[i], data: rest[:n:n]}
		rest = rest[n:]
	}
	return m, nil
}

// Close unmaps this view.
func (m *Memory) Close() { _ = unix.Munmap(m.memory) }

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
