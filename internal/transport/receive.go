package transport

import (
	"fmt"
	"slices"
)

// Poll hands each message that has arrived to h, passes on those for other ranks, and
// reports whether any packet came.
func (e *Endpoint) Poll(h Handler) (moved bool, err error) {
	e.handler = h
	e.moved = false
	err = e.link.Poll(e.receive)
	return e.moved, err
}

func (e *Endpoint) receive(packet []byte) error {
	if len(packet) < packetHeader {
		return ErrCorrupt
	}
	sender, seq, ack, size := le.Uint32(packet), le.Uint32(packet[4:]), le.Uint32(packet[8:]), le.Uint32(packet[12:])
	if int64(sender) >= int64(e.Size()) || size < packetHeader || int64(size) > int64(len(packet)) {
		return ErrCorrupt
	}
	e.moved = true
	p, frames := e.peer(int(sender)), packet[packetHeader:size]
	if int32(ack-p.acked) > 0 {
		p.acked = ack
	}
	switch ahead := seq - p.received; {
	case len(frames) == 0:
		return nil
	case ahead >= window:
		return ErrCorrupt
	case ahead > 0: // receives complete in any order
		if p.early == nil {
			p.early = map[uint32][]byte{}
		}
		p.early[seq] = append(newPacket(), frames...)
		return nil
	}
	for wasEarly := false; frames != nil; frames, wasEarly = p.early[p.received] {
		delete(p.early, p.received)
		p.received++
		if err := e.unpack(p.rank, frames); err != nil {
			return fmt.Errorf("from rank %d: %w", sender, err)
		}
		if wasEarly {
			releasePacket(frames)
		}
	}
	if p.owesAck() {
		e.markBusy(p)
	}
	return nil
}

func (e *Endpoint) unpack(sender int, frames []byte) error {
	for len(frames) > 0 {
		if len(frames) < frameHeader {
			return ErrCorrupt
		}
		origin, destination, size := int64(le.Uint32(frames)), int64(le.Uint32(frames[4:])), le.Uint32(frames[8:])
		end := frameHeader + int64(size&^moreFollows)
		if max(origin, destination) >= int64(e.Size()) || end > int64(len(frames)) {
			return ErrCorrupt
		}
		f := frame{int(origin), int(destination), frames[frameHeader:end], size&moreFollows != 0}
		frames = frames[end:]
		if f.destination != e.Rank() {
			f.data = slices.Clone(f.data)
			e.enqueue(f)
		} else if err := e.deliver(path{f.origin, sender}, f); err != nil {
			return err
		}
	}
	return nil
}

func (e *Endpoint) deliver(by path, f frame) error {
	e.handler.Heard(f.origin)
	message, chunked := e.partial[by]
	if !chunked && !f.more {
		return e.handler.Handle(f.origin, f.data)
	}
	if len(message)+len(f.data) > MaxMessage {
		return ErrCorrupt
	}
	if cap(message)-len(message) < len(f.data) {
		message = slices.Grow(message, len(message)+len(f.data))
	}
	message = append(message, f.data...)
	if f.more {
		e.partial[by] = message
		return nil
	}
	delete(e.partial, by)
	return e.handler.Handle(f.origin, message)
}
