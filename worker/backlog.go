package worker

import (
	"github.com/farmrun/farmrun/internal/protocol"
	"github.com/farmrun/farmrun/worker/internal/taskring"
)

// A backlog holds a slot's tasks that have no result yet, in the order in which they run.
// They stay encoded, one after another, so that they reach the ring in one copy and cost the
// collector nothing.
type backlog struct {
	bytes []byte
	held  int // tasks
	fed   int // the first so many were published to the process
	// Offsets in bytes, in ascending order: of the first task, of the end of what the ring has
	// been given, and of the end of the last task that was published.
	start, written, published int
}

// push adds a batch of tasks, and returns the latest team step among them, or 0.
func (b *backlog) push(batch []byte) (step int, err error) {
	n := 0
	for rest := batch; len(rest) > 0; n++ {
		var task []byte
		task, rest, err = protocol.Split(rest, protocol.TaskHeader)
		if err != nil {
			return 0, err
		}
		step = max(step, protocol.KeyOf(task).Step)
	}
	if cap(b.bytes)-len(b.bytes) < len(batch) {
		b.rewind(len(batch))
	}
	b.bytes = append(b.bytes, batch...)
	b.held += n
	return step, nil
}

// rewind moves the tasks to the start of an array with room for more bytes, and some to spare.
func (b *backlog) rewind(more int) {
	room, size := b.bytes[:0], len(b.bytes)-b.start+more
	if cap(room) < size+min(size, outboxBound)/2 {
		room = make([]byte, 0, size+min(size, outboxBound))
	}
	b.bytes = append(room, b.bytes[b.start:]...)
	b.start, b.written, b.published = 0, b.written-b.start, b.published-b.start
}

// first returns the key of the first task, of which there must be one.
func (b *backlog) first() protocol.Key { return protocol.KeyOf(b.bytes[b.start:]) }

// pop removes the first task, which was fed and has ended. It is valid until the next push.
func (b *backlog) pop() []byte {
	task := b.bytes[b.start:]
	task = task[:protocol.Size(task)]
	b.start += len(task)
	b.held--
	b.fed--
	if b.held == 0 && cap(b.bytes) > 4*outboxBound {
		*b = backlog{} // let go of a large task's memory
	}
	return task
}

// feed writes as much as the ring has room for, and reports whether that was anything. A task
// is published with its first byte, since it may be larger than the ring.
func (b *backlog) feed(memory *taskring.Memory) bool {
	if b.written == len(b.bytes) || memory.Tasks.Room() == 0 {
		return false
	}
	b.written += memory.Tasks.Write(b.bytes[b.written:])
	before := b.fed
	for ; b.published < b.written; b.fed++ {
		b.published += protocol.Size(b.bytes[b.published:])
	}
	memory.Publish(b.fed - before)
	return true
}

// midWrite reports whether the ring lacks the end of a task that was published.
func (b *backlog) midWrite() bool { return b.written < b.published }

// unfeed is for when the process has gone: the next one is fed from the first task on.
func (b *backlog) unfeed() { b.fed, b.written, b.published = 0, b.start, b.start }

// withdraw removes up to most of the last tasks that the process has not claimed, passes each to
// giveBack, and returns how many. Where none was fed, memory may be nil.
func (b *backlog) withdraw(memory *taskring.Memory, most int, giveBack func(protocol.Key)) int {
	n := min(most, b.held-b.fed)
	if n < most && b.fed > 0 {
		n += memory.Withdraw(most - n)
	}
	if n == 0 {
		return 0
	}
	b.held -= n
	end := b.start
	for range b.held {
		end += protocol.Size(b.bytes[end:])
	}
	for rest := b.bytes[end:]; len(rest) > 0; rest = rest[protocol.Size(rest):] {
		giveBack(protocol.KeyOf(rest))
	}
	b.bytes = b.bytes[:end]
	if b.held < b.fed {
		memory.Tasks.Unwrite(b.written - end)
		b.fed, b.written, b.published = b.held, end, end
	}
	return n
}
