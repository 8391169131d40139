package master

import "github.com/farmrun/farmrun/internal/protocol"

const (
	blockSize   = 32 << 10
	spareBlocks = 64
)

// An arena holds the encoded open tasks, in blocks that it uses again once all their tasks are
// settled. So a long campaign leaves no more garbage than a short one.
type arena struct {
	current *block
	spare   []*block
}

type block struct {
	bytes []byte
	open  int
}

// keep returns the task's encoding, which is valid until its block is given to release.
func (a *arena) keep(t *protocol.Task) ([]byte, *block) {
	b, size := a.current, protocol.TaskHeader+len(t.Params)
	if size > blockSize {
		return t.Append(nil), nil
	}
	if b == nil || blockSize-len(b.bytes) < size {
		if last := len(a.spare) - 1; last >= 0 {
			b, a.spare = a.spare[last], a.spare[:last]
		} else {
			b = &block{bytes: make([]byte, 0, blockSize)}
		}
		a.current = b
	}
	encoded := t.Append(b.bytes[len(b.bytes):])
	b.bytes, b.open = b.bytes[:len(b.bytes)+size], b.open+1
	return encoded, b
}

func (a *arena) release(b *block) {
	if b == nil {
		return
	}
	if b.open--; b.open > 0 {
		return
	}
	if b.bytes = b.bytes[:0]; b != a.current && len(a.spare) < spareBlocks {
		a.spare = append(a.spare, b)
	}
}
