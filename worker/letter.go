package worker

import (
	"encoding/binary"

	"github.com/farmrun/farmrun/worker/internal/lane"
)

// A letter is a message between a rank and its task process. It is written to a ring whole,
// after its size.
const letterHeader = 4

// postLetter writes a letter given in two parts, and reports whether the ring had room.
func postLetter(ring *lane.Ring, head, body []byte) bool {
	size := len(head) + len(body)
	if ring.Room() < letterHeader+size {
		return false
	}
	var header [letterHeader]byte
	binary.LittleEndian.PutUint32(header[:], uint32(size))
	ring.Write(header[:], head, body)
	return true
}

// letterSize takes the size of the next letter from a ring, if there is one.
func letterSize(ring *lane.Ring) (size int, ok bool) {
	var room [letterHeader]byte
	header := ring.Take(room[:0], letterHeader)
	if len(header) < letterHeader {
		return 0, false
	}
	return int(binary.LittleEndian.Uint32(header)), true
}
