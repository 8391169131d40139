package team

import (
	"encoding/binary"
	"errors"
	"fmt"
)

var order = binary.LittleEndian

type kind uint8

const (
	kindBroadcast kind = iota
	kindGather
	kindExchange
	kindClose
)

func (k kind) String() string { return [...]string{"Broadcast", "Gather", "Exchange", "Close"}[k] }

// A call is what all members must agree on: a kind and a root.
type call uint32

func newCall(k kind, root int) call { return call(root)<<2 | call(k) }
func (c call) kind() kind           { return kind(c & 3) }

// deed words the call to follow a member's name.
func (c call) deed() string {
	switch c.kind() {
	case kindClose:
		return "returned"
	case kindExchange:
		return "called Exchange"
	}
	return fmt.Sprintf("called %s with root %d", c.kind(), c>>2)
}

// A letter's first byte says what follows it.
const (
	tagChunk   = 1 + iota // credit:4 call:4 number:8 size:8 sum:8, then data
	tagCredit             // credit:4
	tagReport             // call:4, one or more
	tagCleared            // number:8
	tagFailure            // member:4, then the reason
)

const (
	chunkHead = 33
	maxChunk  = 128 << 10
	maxReason = 2 << 10
)

// A letter is the decoded form; its tag says which fields count.
type letter struct {
	tag    byte
	credit uint32 // handed back to the receiver
	call   call
	number uint64 // of a call, from 1
	size   uint64 // of the whole message
	sum    uint64 // of the whole message, in a broadcast's last chunk
	member uint32
	body   []byte
}

func (l *letter) appendHead(b []byte) []byte {
	b = append(b, l.tag)
	switch l.tag {
	case tagChunk:
		b = order.AppendUint32(b, l.credit)
		b = order.AppendUint32(b, uint32(l.call))
		b = order.AppendUint64(b, l.number)
		b = order.AppendUint64(b, l.size)
		b = order.AppendUint64(b, l.sum)
	case tagCredit:
		b = order.AppendUint32(b, l.credit)
	case tagCleared:
		b = order.AppendUint64(b, l.number)
	case tagFailure:
		b = order.AppendUint32(b, l.member)
	}
	return b
}

// decode allocates nothing: the letter's body is part of b.
func decode(b []byte) (letter, error) {
	if len(b) == 0 {
		return letter{}, errors.New("it is empty")
	}
	l := letter{tag: b[0]}
	switch n := len(b); {
	case l.tag == tagChunk && n >= chunkHead && n <= chunkHead+maxChunk:
		l.credit, l.call = order.Uint32(b[1:]), call(order.Uint32(b[5:]))
		l.number, l.size, l.sum = order.Uint64(b[9:]), order.Uint64(b[17:]), order.Uint64(b[25:])
		l.body = b[chunkHead:]
	case l.tag == tagCredit && n == 5:
		l.credit = order.Uint32(b[1:])
	case l.tag == tagReport && n > 1 && n%4 == 1:
		l.body = b[1:]
	case l.tag == tagCleared && n == 9:
		l.number = order.Uint64(b[1:])
	case l.tag == tagFailure && n >= 5 && n <= 5+maxReason:
		l.member, l.body = order.Uint32(b[1:]), b[5:]
	default:
		return letter{}, fmt.Errorf("no letter has tag %d and %d bytes", l.tag, n)
	}
	return l, nil
}
