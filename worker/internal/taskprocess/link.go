package taskprocess

import (
	"errors"
	"slices"
	"syscall"
	"time"

	"github.com/farmrun/farmrun/internal/clock"
	"github.com/farmrun/farmrun/internal/protocol"
	"github.com/farmrun/farmrun/worker/internal/taskring"
)

// A rankLink is the process's end of the memory and the pipes that it shares with its rank.
type rankLink struct {
	*taskring.Memory
	wakeRank, wakeups int
	waits             int // how often the process has had to wait for the rank
}

func (l *rankLink) announce() {
	l.Busy.Store(true)
	l.Ready.Store(true)
	clock.WakeFile(l.wakeRank)
}

// await returns true once done does, and false if the process is dismissed first.
func (l *rankLink) await(done func() bool) bool {
	if done() {
		return true
	}
	l.waits++
	l.Busy.Store(false)
	defer l.Busy.Store(true)
	for {
		if ok, wanted := l.sleep(done, time.Hour); ok || !wanted {
			return ok
		}
	}
}

// sleep wakes the rank and waits up to d to be woken, unless done already. It tells whether
// done then, and whether the process is still wanted.
func (l *rankLink) sleep(done func() bool, d time.Duration) (ok, wanted bool) {
	l.Asleep.Store(true)
	defer l.Asleep.Store(false)
	if done() {
		return true, true
	}
	clock.WakeFile(l.wakeRank)
	if clock.Readable(l.wakeups, d) {
		var b [16]byte
		if n, err := syscall.Read(l.wakeups, b[:]); n <= 0 && !errors.Is(err, syscall.EINTR) {
			return false, false
		}
	}
	return done(), true
}

// readTask appends the task that was just claimed. It returns nil on dismissal.
func (l *rankLink) readTask(entry []byte) []byte {
	ring := &l.Tasks
	if next := ring.Peek(); len(next) >= protocol.TaskHeader && protocol.Size(next) <= len(next) {
		entry = append(entry, next[:protocol.Size(next)]...)
		ring.Skip(len(entry))
		return entry
	}
	for size := protocol.TaskHeader; ; {
		entry = ring.Take(entry, size-len(entry))
		if len(entry) >= protocol.TaskHeader {
			size = protocol.Size(entry)
			entry = ring.Take(slices.Grow(entry, size-len(entry)), size-len(entry))
		}
		if len(entry) == size {
			return entry
		}
		if !l.await(func() bool { return ring.Len() > 0 }) {
			return nil
		}
	}
}

// writeResult returns false on dismissal.
func (l *rankLink) writeResult(result []byte) bool {
	ring := &l.Results
	for {
		result = result[ring.Write(result):]
		if len(result) == 0 {
			return true
		}
		if !l.await(func() bool { return ring.Room() > 0 }) {
			return false
		}
	}
}
