package taskring

import (
	"encoding/binary"
	"sync/atomic"
)

// cursors count the bytes that were ever written to a ring and read from it. Each has a
// cache line of its own, since two processes write them.
type cursors struct {
	written atomic.Uint64
	_       [56]byte
	read    atomic.Uint64
	_       [56]byte
}

// A Ring is a stream of bytes from one writer to one reader. Neither side ever blocks in it.
type Ring struct {
	at      *cursors
	data    []byte // its length is a power of two
	wrapped []byte // the reader's copy of a frame that is not in one piece
}

// Len returns the number of bytes that can be read.
func (r *Ring) Len() int { return int(r.at.written.Load() - r.at.read.Load()) }

// Room returns the number of bytes that can be written.
func (r *Ring) Room() int { return len(r.data) - r.Len() }

func (r *Ring) offset(cursor uint64) int { return int(cursor) & (len(r.data) - 1) }

// Write writes as much of the parts as fits, all at once, and returns how many bytes.
func (r *Ring) Write(parts ...[]byte) int {
	start, room, n := r.at.written.Load(), r.Room(), 0
	for _, part := range parts {
		part = part[:min(len(part), room-n)]
		if k := copy(r.data[r.offset(start+uint64(n)):], part); k < len(part) {
			copy(r.data, part[k:])
		}
		n += len(part)
		if n == room {
			break
		}
	}
	r.at.written.Store(start + uint64(n))
	return n
}

// Unwrite takes back the last n bytes, which the reader must not have been told to read.
func (r *Ring) Unwrite(n int) { r.at.written.Add(-uint64(n)) }

// Peek returns the next readable bytes that lie in one piece. They stay until Skip.
func (r *Ring) Peek() []byte {
	from := r.data[r.offset(r.at.read.Load()):]
	return from[:min(len(from), r.Len())]
}

// Skip frees n bytes that Peek returned.
func (r *Ring) Skip(n int) { r.at.read.Add(uint64(n)) }

// Take appends up to most bytes to dst.
func (r *Ring) Take(dst []byte, most int) []byte {
	n := min(most, r.Len())
	if n == 0 {
		return dst
	}
	from := r.data[r.offset(r.at.read.Load()):]
	k := min(n, len(from))
	dst = append(append(dst, from[:k]...), r.data[:n-k]...)
	r.Skip(n)
	return dst
}

// frameHeader is the size of the length that goes before each frame.
const frameHeader = 4

// WriteFrame writes a message, given in two parts, whole or not at all. It reports whether the
// ring had room.
func (r *Ring) WriteFrame(head, body []byte) bool {
	size := len(head) + len(body)
	if r.Room() < frameHeader+size {
		return false
	}
	var header [frameHeader]byte
	binary.LittleEndian.PutUint32(header[:], uint32(size))
	r.Write(header[:], head, body)
	return true
}

// Frame returns the next message, or nil. It stays in the ring, and valid, until SkipFrame.
func (r *Ring) Frame() []byte {
	if r.Len() < frameHeader {
		return nil
	}
	size := frameHeader + int(binary.LittleEndian.Uint32(r.contiguous(frameHeader)))
	if size > r.Len() { // a task has overwritten the ring
		return nil
	}
	return r.contiguous(size)[frameHeader:]
}

// SkipFrame frees the room of what Frame returned.
func (r *Ring) SkipFrame(frame []byte) { r.Skip(frameHeader + len(frame)) }

// contiguous returns the next n bytes, which it copies only if they wrap round the ring's end.
func (r *Ring) contiguous(n int) []byte {
	first := r.Peek()
	if len(first) >= n {
		return first[:n]
	}
	r.wrapped = append(append(r.wrapped[:0], first...), r.data[:n-len(first)]...)
	return r.wrapped
}
