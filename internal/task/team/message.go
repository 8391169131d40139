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

// describe says what a member did, to follow a member's name.
func (c call) describe() string {
	switch c.kind() {
	case kindClose:
		return "returned"
	case kindExchange:
		return "called Exchange"
	}
	return fmt.Sprintf("called %s with root %d", c.kind(), c>>2)
}

// A message's first byte says what follows it.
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
	// maxMessage is the size of the largest message.
	maxMessage = chunkHead + maxChunk
)

// A message is the decoded form; its tag says which fields count.
type message struct {
	tag    byte
	credit uint32 // handed back to the receiver
	call   call
	number uint64 // of a call, from 1
	size   uint64 // of the whole block
	sum    uint64 // of the whole block, in a broadcast's last chunk
	member uint32
	body   []byte
}

func (msg *message) appendHead(b []byte) []byte {
	b = append(b, msg.tag)
	switch msg.tag {
	case tagChunk:
		b = order.AppendUint32(b, msg.credit)
		b = order.AppendUint32(b, uint32(msg.call))
		b = order.AppendUint64(b, msg.number)
		b = order.AppendUint64(b, msg.size)
		b = order.AppendUint64(b, msg.sum)
	case tagCredit:
		b = order.AppendUint32(b, msg.credit)
	case tagCleared:
		b = order.AppendUint64(b, msg.number)
	case tagFailure:
		b = order.AppendUint32(b, msg.member)
	}
	return b
}

// decode allocates nothing: the message's body is part of b.
func decode(b []byte) (message, error) {
	if len(b) == 0 {
		return message{}, errors.New("it is empty")
	}
	msg := message{tag: b[0]}
	switch n := len(b); {
	case msg.tag == tagChunk && n >= chunkHead && n <= maxMessage:
		msg.credit, msg.call = order.Uint32(b[1:]), call(order.Uint32(b[5:]))
		msg.number, msg.size, msg.sum = order.Uint64(b[9:]), order.Uint64(b[17:]), order.Uint64(b[25:])
		msg.body = b[chunkHead:]
	case msg.tag == tagCredit && n == 5:
		msg.credit = order.Uint32(b[1:])
	case msg.tag == tagReport && n > 1 && n%4 == 1:
		msg.body = b[1:]
	case msg.tag == tagCleared && n == 9:
		msg.number = order.Uint64(b[1:])
	case msg.tag == tagFailure && n >= 5 && n <= 5+maxReason:
		msg.member, msg.body = order.Uint32(b[1:]), b[5:]
	default:
		return message{}, fmt.Errorf("no message has tag %d and %d bytes", msg.tag, n)
	}
	return msg, nil
}
